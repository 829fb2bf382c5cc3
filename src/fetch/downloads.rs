//! Fetches the file that `url=` names. A URL may hold a token, so messages give only its host.

use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use reqwest::dns::{Name, Resolve, Resolving};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{Client, Response, StatusCode, redirect};
use seggate_vision::error::{Code, Error, Result};
use tokio::time::timeout;
use url::{Origin, Position, Url};

use super::url_rules::{Reach, UrlRules};
use crate::storage::Spooled;

const MAX_REDIRECTS: usize = 5;
const PACE_BYTES: usize = 64 << 10;
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct Downloads {
    rules: UrlRules,
    timeout: Duration,
    /// The clients for [`Reach::Private`] and [`Reach::Public`]; `None` while nothing is allowed.
    clients: Option<(Client, Client)>,
}

/// An `Authorization` header, which is sent to this origin and to no other.
pub struct Credential {
    pub origin: Origin,
    pub header: HeaderValue,
}

pub fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|why| Code::BadOption.because(format!("url must be like https://host/a.jpg: {why}")))
}

impl Downloads {
    pub fn new(rules: UrlRules, timeout: Duration) -> anyhow::Result<Self> {
        let client = |reach: Reach| {
            // A proxy would make the connection out of the resolver's sight.
            let builder = Client::builder().no_proxy().dns_resolver(reach).redirect(redirect::Policy::none());
            builder.pool_max_idle_per_host(0).user_agent(concat!("seggate/", env!("CARGO_PKG_VERSION"))).build()
        };
        let clients =
            if rules.allow_nothing() { None } else { Some((client(Reach::Private)?, client(Reach::Public)?)) };
        Ok(Self { rules, timeout, clients })
    }

    /// `admit` is told each length that the file is about to reach, and may refuse it.
    pub async fn fetch(
        &self,
        url: Url,
        credential: Option<&Credential>,
        mut admit: impl FnMut(u64) -> Result<()>,
    ) -> Result<Vec<u8>> {
        let download = async {
            let mut response = self.open_file(url, credential).await?;
            let mut file = Vec::new();
            admit(response.content_length().unwrap_or(0))?;
            while let Some(chunk) = response.chunk().await.map_err(explain)? {
                admit((file.len() + chunk.len()) as u64)?;
                file.extend_from_slice(&chunk);
            }
            Ok(file)
        };
        let late = |_| Code::UrlFailed.because(format!("the download took over {:?} (--url-timeout)", self.timeout));
        timeout(self.timeout, download).await.map_err(late)?
    }

    /// Refuses an address that the rules do not allow, as far as can be told without a connection.
    pub fn check(&self, url: &Url) -> Result<()> {
        self.client_for(url).map(drop)
    }

    /// As [`Self::fetch`], for a file that may be gigabytes long. The time limit holds for each 64 KiB of it.
    pub async fn fetch_to_disk(&self, url: Url, mut admit: impl FnMut(u64) -> Result<()>) -> Result<Spooled> {
        let late =
            |_| Code::UrlFailed.because(format!("the download has stalled for {:?} (--url-timeout)", self.timeout));
        let response = timeout(self.timeout, self.open_file(url, None)).await.map_err(late)??;
        admit(response.content_length().unwrap_or(0))?;
        let pieces = stream::try_unfold(response, |mut response| async move {
            let piece = timeout(self.timeout, next_piece(&mut response)).await.map_err(late)??;
            Ok((!piece.is_empty()).then_some((piece, response)))
        });
        let mut received = 0;
        let admitted = move |piece: Result<Vec<u8>>| {
            received += piece.as_ref().map_or(0, Vec::len) as u64;
            admit(received).and(piece).map(Bytes::from)
        };
        Spooled::of(pieces.map(admitted)).await
    }

    /// Whether the address answers with a camera's endless series of pictures. Only the reply's head is read.
    pub async fn is_mjpeg_stream(&self, url: Url) -> bool {
        matches!(timeout(self.timeout, self.follow(url, None)).await, Ok(Ok(response)) if is_endless(&response))
    }

    /// Posts a little JSON, and gives the start of the answer. It follows no redirect.
    pub(super) async fn post(&self, url: Url, json: String) -> Result<(StatusCode, Vec<u8>)> {
        let request = self.client_for(&url)?.post(url).header(CONTENT_TYPE, "application/json").body(json);
        let mut response = request.timeout(self.timeout).send().await.map_err(explain)?;
        let mut body = Vec::new();
        while body.len() < MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await.map_err(explain)?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status(), body))
    }

    fn client_for(&self, url: &Url) -> Result<&Client> {
        match (&self.clients, self.rules.reach(url)) {
            (Some((private, _)), Some(Reach::Private)) => Ok(private),
            (Some((_, public)), Some(Reach::Public)) => Ok(public),
            _ => Err(not_allowed(&origin_of(url))),
        }
    }

    async fn open_file(&self, url: Url, credential: Option<&Credential>) -> Result<Response> {
        let response = self.follow(url, credential).await?;
        if is_endless(&response) {
            let why = "the address is a camera's MJPEG stream and no file; `seggate predict --streams-file` reads it";
            return Err(Code::UrlFailed.because(why));
        }
        Ok(response)
    }

    /// Follows redirects itself, so that each step meets the rules anew.
    async fn follow(&self, mut url: Url, credential: Option<&Credential>) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self.client_for(&url)?.get(url.clone());
            if let Some(credential) = credential.filter(|credential| credential.origin == url.origin()) {
                request = request.header(AUTHORIZATION, &credential.header);
            }
            let response = request.send().await.map_err(explain)?;
            let status = response.status();
            let location = response.headers().get(LOCATION);
            match location.and_then(|location| url.join(&String::from_utf8_lossy(location.as_bytes())).ok()) {
                Some(next) if status.is_redirection() => url = next,
                _ if status.is_success() => return Ok(response),
                _ => return Err(Code::UrlFailed.because(format!("{} answered {status}", origin_of(&url)))),
            }
        }
        Err(Code::UrlFailed.because(format!("the URL redirects more than {MAX_REDIRECTS} times")))
    }
}

/// The addresses checked here are the very ones connected to, so a name cannot change in between.
impl Resolve for Reach {
    fn resolve(&self, name: Name) -> Resolving {
        let reach = *self;
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| reach.includes(address.ip())).collect();
            if allowed.is_empty() {
                return Err(not_allowed(&format!("the address of {}", name.as_str())).into());
            }
            Ok(Box::new(allowed.into_iter()) as _)
        })
    }
}

fn is_endless(response: &Response) -> bool {
    let content_type = response.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().to_ascii_lowercase().starts_with(b"multipart/x-mixed-replace"))
}

/// The next piece of the body, which is shorter than [`PACE_BYTES`] only at the end.
async fn next_piece(response: &mut Response) -> Result<Vec<u8>> {
    let mut piece = Vec::new();
    while piece.len() < PACE_BYTES
        && let Some(chunk) = response.chunk().await.map_err(explain)?
    {
        piece.extend_from_slice(&chunk);
    }
    Ok(piece)
}

/// An address as it may be shown. The password and the query are left out, because the query may be a signature.
pub fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

fn origin_of(url: &Url) -> String {
    format!("{}://{}", url.scheme(), url.authority().rsplit('@').next().unwrap_or_default())
}

fn not_allowed(what: &str) -> Error {
    Code::UrlNotAllowed.because(format!("fetching from {what} is not allowed (--allow-url-host, --allow-public-urls)"))
}

fn explain(cause: reqwest::Error) -> Error {
    let cause = anyhow::Error::from(cause.without_url());
    let own = cause.root_cause().downcast_ref::<Error>().cloned();
    let error =
        own.unwrap_or_else(|| Code::UrlFailed.because(format!("the URL cannot be fetched: {}", cause.root_cause())));
    match cause.root_cause().downcast_ref() {
        Some(io_error) => error.unless_out_of_files(io_error),
        None => error,
    }
}
