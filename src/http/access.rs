//! Who may call: API keys, and the origins of other sites' pages.

use actix_cors::Cors;
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, HeaderMap, ORIGIN, RETRY_AFTER};
use actix_web::middleware::{Condition, Next};
use actix_web::{HttpRequest, web};
use seggate_engine::backend::message::JSON_LENGTH;
use seggate_vision::error::{Code, Result};
use subtle::ConstantTimeEq;
use url::Url;

use super::body::base64;
use super::body::reply::WARNING;
use super::error::ApiError;
use super::trace::{REQUEST_ID, REVISION, VIDEO_DURATION};

/// It has no `Debug`, so that keys cannot reach a log.
pub struct Access {
    /// With no keys, everybody is let in.
    pub keys: Vec<String>,
    /// Each is like `https://app.example`, or `*`. With none, CORS is off.
    pub origins: Vec<String>,
    /// Whether the routes for CVAT are there. They ask for no key.
    pub cvat: bool,
}

impl Access {
    /// `other` is a key from where another tool's client puts it.
    pub(super) fn check(&self, headers: &HeaderMap, other: Option<&str>) -> Result<()> {
        if self.keys.is_empty() || self.key_in(headers, other).is_some() {
            return Ok(());
        }
        Err(Code::Unauthorized.because(
            "a valid API key is needed; send it as `Authorization: Bearer KEY`, as `X-API-Key: KEY`, or as Basic's password",
        ))
    }

    /// The valid key that a request carries.
    pub(super) fn key_in(&self, headers: &HeaderMap, other: Option<&str>) -> Option<&str> {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let authorization = |wanted: &str| {
            let (scheme, value) = text(AUTHORIZATION.as_str())?.split_once(' ')?;
            scheme.eq_ignore_ascii_case(wanted).then(|| value.trim())
        };
        let login = authorization("basic").and_then(|login| String::from_utf8(base64::decode(login.as_bytes())?).ok());
        let password = login.as_deref().and_then(|login| Some(login.split_once(':')?.1));
        let known = |given: &str| self.keys.iter().find(|key| key.as_bytes().ct_eq(given.as_bytes()).into());
        [authorization("bearer"), text("x-api-key"), password, other]
            .into_iter()
            .flatten()
            .find_map(known)
            .map(|key| &**key)
    }

    /// A browser lets any site's page open a WebSocket, whatever CORS says. So the server must refuse those pages.
    pub(super) fn check_origin(&self, request: &HttpRequest) -> Result<()> {
        let Some(origin) = request.headers().get(ORIGIN) else { return Ok(()) };
        let is_own = |page: Url| {
            let own = Url::parse(&format!("{}://{}", page.scheme(), request.connection_info().host()));
            own.is_ok_and(|own| own.origin() == page.origin())
        };
        let page = origin.to_str().ok().and_then(|origin| Url::parse(origin).ok());
        if page.is_some_and(is_own) || is_listed(&self.origins, origin.as_bytes()) {
            return Ok(());
        }
        let advice =
            "allow it with --cors-origin, or if it is the gateway's own, have the proxy pass the Host header on";
        Err(Code::BadRequest.because(format!("the request comes from a page of another origin; {advice}")))
    }

    pub(super) fn cors(&self) -> Condition<Cors> {
        let origins = self.origins.clone();
        let cors = Cors::default()
            .allowed_origin_fn(move |origin, _| is_listed(&origins, origin.as_bytes()))
            .allowed_methods(["GET", "HEAD", "POST", "DELETE"])
            .allow_any_header()
            .expose_headers([
                REQUEST_ID.as_str(),
                REVISION.as_str(),
                WARNING,
                VIDEO_DURATION.as_str(),
                RETRY_AFTER.as_str(),
                "server-timing",
                "location",
                JSON_LENGTH,
            ])
            .max_age(600);
        Condition::new(!self.origins.is_empty(), cors)
    }
}

fn is_listed(origins: &[String], origin: &[u8]) -> bool {
    origins.iter().any(|allowed| allowed == "*" || allowed.as_bytes() == origin)
}

pub async fn require_key(
    access: web::Data<Access>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    match access.check(request.headers(), None) {
        Ok(()) => Ok(next.call(request).await?.map_into_boxed_body()),
        Err(refusal) => Ok(request.error_response(ApiError(refusal))),
    }
}
