//! Who may call: API keys, and the origins of other sites' pages.

use actix_cors::Cors;
use actix_web::body::MessageBody;
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::header::{AUTHORIZATION, HeaderMap, RETRY_AFTER};
use actix_web::middleware::{Condition, Next};
use actix_web::web;
use subtle::ConstantTimeEq;

use super::trace::{REQUEST_ID, VIDEO_DURATION, WARNING};
use crate::backend::message::JSON_LENGTH;
use crate::error::Code;

/// It has no `Debug`, so that keys cannot reach a log.
pub struct Access {
    /// With no keys, everybody is let in.
    pub keys: Vec<String>,
    /// Each is like `https://app.example`, or `*`. With none, CORS is off.
    pub origins: Vec<String>,
}

impl Access {
    fn admits(&self, headers: &HeaderMap) -> bool {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let bearer = text(AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
        let is_known = |given: &str| self.keys.iter().any(|key| key.as_bytes().ct_eq(given.as_bytes()).into());
        self.keys.is_empty() || bearer.into_iter().chain(text("x-api-key")).any(is_known)
    }

    pub(super) fn cors(&self) -> Condition<Cors> {
        let origins = self.origins.clone();
        let cors = Cors::default()
            .allowed_origin_fn(move |origin, _| origins.iter().any(|allowed| allowed == "*" || allowed == origin))
            .allowed_methods(["GET", "HEAD", "POST"])
            .allow_any_header()
            .expose_headers([
                REQUEST_ID.as_str(),
                WARNING.as_str(),
                VIDEO_DURATION.as_str(),
                RETRY_AFTER.as_str(),
                "server-timing",
                JSON_LENGTH,
            ])
            .max_age(600);
        Condition::new(!self.origins.is_empty(), cors)
    }
}

pub async fn require_key(
    access: web::Data<Access>,
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    if access.admits(request.headers()) {
        return Ok(next.call(request).await?.map_into_boxed_body());
    }
    let advice = "a valid API key is needed; send it as `Authorization: Bearer KEY` or `X-API-Key: KEY`";
    Ok(request.error_response(Code::Unauthorized.because(advice)))
}
