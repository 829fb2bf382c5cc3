//! HTTP to one server, for the REST and TorchServe backends.

use std::convert::Infallible;

use bytes::Bytes;
use reqwest::header::{CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderMap};
use reqwest::{Certificate, Client, Identity, Method, RequestBuilder, StatusCode, redirect};
use seggate_vision::error::{Code, Result};
use url::Url;

use super::peer::Peer;
use super::settings::CONNECT_TIMEOUT;
use crate::backend::interface::{Call, MAX_REPLY_BYTES, ModelId};

#[derive(Clone)]
pub struct Http {
    pub peer: Peer,
    base: Url,
    client: Client,
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    /// An error's message: the Open Inference Protocol's, TorchServe's, or whatever a proxy sent.
    pub fn message(&self) -> String {
        let json: serde_json::Value = serde_json::from_slice(&self.body).unwrap_or_default();
        match ["error", "message"].iter().find_map(|key| json[key].as_str()) {
            Some(message) => message.to_owned(),
            None => format!("{} {}", self.status, String::from_utf8_lossy(&self.body)).trim().to_owned(),
        }
    }
}

impl Http {
    pub fn new(peer: Peer) -> anyhow::Result<Self> {
        // The URL's host is only the name for TLS: each replica has a client that is tied to its address.
        let name = if peer.address.is_tls { peer.tls_name() } else { &peer.address.host };
        let base = Url::parse(&format!("{}://{name}:{}{}/", peer.scheme(), peer.socket.port(), peer.address.prefix))?;
        let mut builder = Client::builder()
            // Over HTTP/2, a Host header that differs from the address is a bad request.
            .http1_only()
            .no_proxy()
            .resolve(base.host_str().unwrap_or(name), peer.socket)
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        builder = match peer.tls().map(|tls| &tls.ca) {
            Some(Some(ca)) => builder.tls_certs_only(Certificate::from_pem_bundle(ca.as_bytes())?),
            Some(None) => builder,
            // Plain HTTP must work on a system that has no certificates.
            None => builder.tls_certs_only([]),
        };
        if let Some(identity) = peer.tls().and_then(|tls| tls.identity.as_ref()) {
            builder = builder.identity(Identity::from_pem(identity.as_bytes())?);
        }
        Ok(Self { client: builder.build()?, base, peer })
    }

    /// Each of `path` is one segment, whatever characters it has.
    pub fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = self.client.request(method, url).header(HOST, self.peer.authority());
        request.headers(self.peer.authorization().into_iter().collect())
    }

    /// The pieces are sent as they are, not copied together.
    pub fn post(&self, path: &[&str], media_type: &str, pieces: Vec<Bytes>, call: &Call) -> RequestBuilder {
        let length: usize = pieces.iter().map(Bytes::len).sum();
        let frames = pieces.into_iter().map(|piece| Ok::<_, Infallible>(http_body::Frame::data(piece)));
        self.request(Method::POST, path)
            .header(CONTENT_TYPE, media_type)
            .header(CONTENT_LENGTH, length)
            .body(reqwest::Body::wrap(http_body_util::StreamBody::new(futures_util::stream::iter(frames))))
            .timeout(call.deadline - tokio::time::Instant::now())
    }

    /// Gives the answer, whatever its status.
    pub async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        self.send_within(request, MAX_REPLY_BYTES).await
    }

    /// As [`Self::send`], for an answer of at most `limit` bytes.
    pub async fn send_within(&self, request: RequestBuilder, limit: usize) -> Result<Answer> {
        let explain = |cause: reqwest::Error| {
            if cause.is_timeout() && !cause.is_connect() {
                return Code::DeadlineExceeded.because(format!("the backend at {} took too long", self.peer));
            }
            self.peer.unreachable(anyhow::Error::from(cause.without_url()).root_cause())
        };
        let mut response = request.send().await.map_err(explain)?;
        let mut body = Vec::with_capacity(response.content_length().unwrap_or(0).min(limit as u64) as usize);
        while let Some(chunk) = response.chunk().await.map_err(explain)? {
            if body.len() + chunk.len() > limit {
                return Err(self.peer.reply_too_long(limit));
            }
            body.extend_from_slice(&chunk);
        }
        Ok(Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body: body.into() })
    }

    /// Gives a successful answer, and turns any other into an error about `model`.
    pub async fn fetch(&self, model: &ModelId, request: RequestBuilder) -> Result<Answer> {
        self.successful(model, self.send(request).await?)
    }

    pub fn successful(&self, model: &ModelId, answer: Answer) -> Result<Answer> {
        if answer.status.is_success() {
            return Ok(answer);
        }
        Err(self.peer.refusal(model, answer.status.as_u16(), &answer.message()))
    }

    /// The model's version, if it has one that is safe in a path: it may be a client's text.
    pub fn version<'a>(&self, model: &'a ModelId) -> Result<Option<&'a str>> {
        let is_plain = |version: &str| {
            version.starts_with(char::is_alphanumeric)
                && version.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c))
        };
        match model.version.as_deref() {
            Some(odd) if !is_plain(odd) => Err(self.peer.refusal(model, 404, &format!("there is no version {odd:?}"))),
            version => Ok(version),
        }
    }
}
