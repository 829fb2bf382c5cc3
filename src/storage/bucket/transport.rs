//! The HTTP client under object_store. A call fails when no bytes move, however long it takes while they do.
//!
//! object_store's own client has a limit on the whole call, and its limit on reads runs during an upload too.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpRequestBody, HttpResponse, HttpResponseBody,
    HttpService,
};
use object_store::{ClientConfigKey, ClientOptions, HeaderMap};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::odd_keys::without_odd_keys;

/// An upload's progress is noted after each piece of this length.
const PIECE_BYTES: usize = 16 << 10;
/// Objects are read by ranges, and listed by pages, so no reply comes near this.
const MAX_REPLY_BYTES: usize = 64 << 20;

tokio::task_local! {
    /// Headers for the completion of an upload in parts, to which object_store can add none.
    pub static COMPLETION_HEADERS: HeaderMap;
}

#[derive(Debug)]
pub struct Connector;

#[derive(Debug)]
struct Transport {
    client: reqwest::Client,
    longest_stall: Duration,
}

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let transport = Transport::new(options);
        transport.map(HttpClient::new).map_err(|why| object_store::Error::Generic { store: "S3", source: why.into() })
    }
}

impl Transport {
    fn new(options: &ClientOptions) -> anyhow::Result<Self> {
        let value = |key| options.get_config_value(&key);
        let is_on = |key| value(key).is_some_and(|text| is_true(&text));
        let duration = |key| humantime::parse_duration(&value(key).unwrap_or_default());
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("seggate/", env!("CARGO_PKG_VERSION")))
            .http1_only()
            .https_only(!is_on(ClientConfigKey::AllowHttp))
            .tls_danger_accept_invalid_certs(is_on(ClientConfigKey::AllowInvalidCertificates))
            .connect_timeout(duration(ClientConfigKey::ConnectTimeout)?);
        if let Some(proxy) = value(ClientConfigKey::ProxyUrl) {
            let excluded = value(ClientConfigKey::ProxyExcludes).and_then(|list| reqwest::NoProxy::from_string(&list));
            builder = builder.proxy(reqwest::Proxy::all(proxy)?.no_proxy(excluded));
        }
        if let Some(pem) = value(ClientConfigKey::ProxyCaCertificate) {
            builder = builder.tls_certs_merge([reqwest::Certificate::from_pem(pem.as_bytes())?]);
        }
        Ok(Self { client: builder.build()?, longest_stall: duration(ClientConfigKey::Timeout)? })
    }

    /// Ends with the head of the reply.
    async fn send(&self, request: HttpRequest) -> Result<reqwest::Response, HttpError> {
        let (mut head, body) = request.into_parts();
        if head.uri.query().is_some_and(|query| query.starts_with("uploadId=")) {
            head.headers.extend(COMPLETION_HEADERS.try_with(HeaderMap::clone).unwrap_or_default());
        }
        let progress = Arc::new(Notify::new());
        let request = self.client.request(head.method, head.uri.to_string()).headers(head.headers);
        let mut reply = std::pin::pin!(request.body(watched(body, Arc::clone(&progress))).send());
        loop {
            tokio::select! {
                biased;
                reply = &mut reply => return reply.map_err(failed),
                moved = timeout(self.longest_stall, progress.notified()) => moved.map_err(|_| stalled())?,
            }
        }
    }

    async fn receive(&self, reply: &mut reqwest::Response) -> Result<Vec<u8>, HttpError> {
        let mut body = Vec::with_capacity(reply.content_length().unwrap_or(0).min(MAX_REPLY_BYTES as u64) as usize);
        while let Some(piece) =
            timeout(self.longest_stall, reply.chunk()).await.map_err(|_| stalled())?.map_err(failed)?
        {
            if body.len() + piece.len() > MAX_REPLY_BYTES {
                return Err(HttpError::new(HttpErrorKind::Decode, io::Error::other("its reply is too long")));
            }
            body.extend_from_slice(&piece);
        }
        Ok(body)
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.split('&').any(|pair| pair == "list-type=2"));
        let mut reply = self.send(request).await?;
        let mut body = self.receive(&mut reply).await?;
        if is_listing {
            body = without_odd_keys(&String::from_utf8_lossy(&body)).into();
        }
        let mut response = HttpResponse::new(body.into());
        *response.status_mut() = reply.status();
        // object_store refuses an object whose metadata is not ASCII, as a download's file name may be.
        let readable = reply.headers().iter().filter(|(_, value)| value.to_str().is_ok());
        response.headers_mut().extend(readable.map(|(name, value)| (name.clone(), value.clone())));
        Ok(response)
    }
}

/// Whether object_store takes a variable's value for true.
pub fn is_true(value: &str) -> bool {
    ["1", "true", "on", "yes", "y"].iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// The same body, which tells `progress` of each piece that the connection takes.
fn watched(body: HttpRequestBody, progress: Arc<Notify>) -> reqwest::Body {
    // Only an object's bytes are long, and object_store has stated their length in a header.
    if let Some(short) = body.as_bytes() {
        return short.clone().into();
    }
    let pieces = HttpResponseBody::new(body).bytes_stream().map_ok(|mut rest| {
        let next = move || (!rest.is_empty()).then(|| rest.split_to(rest.len().min(PIECE_BYTES)));
        stream::iter(std::iter::from_fn(next)).map(Ok::<_, HttpError>)
    });
    reqwest::Body::wrap_stream(pieces.try_flatten().inspect(move |_| progress.notify_one()))
}

fn stalled() -> HttpError {
    HttpError::new(HttpErrorKind::Timeout, io::Error::from(ErrorKind::TimedOut))
}

fn failed(cause: reqwest::Error) -> HttpError {
    let kind = match &cause {
        cause if cause.is_builder() => HttpErrorKind::InvalidRequest,
        cause if cause.is_connect() => HttpErrorKind::Connect,
        _ => HttpErrorKind::Interrupted,
    };
    HttpError::new(kind, cause.without_url())
}
