//! Gives each request an id, one line in the log, and its place in the metrics.

use std::cell::OnceCell;
use std::future::{Ready, ready};
use std::rc::Rc;
use std::time::Instant;

use actix_web::body::MessageBody;
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{HeaderName, HeaderValue};
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, web};
use seggate_vision::error::{Code, Error};

use super::error::ApiError;
use super::prefix;
use super::service::Service;

pub const REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
pub const REVISION: HeaderName = HeaderName::from_static("x-seggate-revision");
pub const VIDEO_DURATION: HeaderName = HeaderName::from_static("x-video-duration");
/// What proxies log for a client that left before its answer.
const CLIENT_GONE: u16 = 499;
const POLLED_ROUTES: [&str; 8] = [
    "/cameras",
    "/cameras/{name}/snapshot.jpg",
    "/healthz",
    "/readyz",
    "/v2/health/live",
    "/v2/health/ready",
    "/metrics",
    "/models",
];

/// A handler's view of its request's record.
#[derive(Clone)]
pub struct Trace {
    pub id: String,
    pub started: Instant,
    /// What a link to the gateway must start with; empty unless a proxy offers it under a path.
    pub prefix: String,
    model: Rc<OnceCell<String>>,
    revision: Rc<OnceCell<String>>,
}

impl Trace {
    /// `name` becomes a label, so it is one of the served models' and never a client's text.
    pub fn set_model(&self, name: &str) {
        self.model.get_or_init(|| name.to_owned());
    }

    /// Names the model's revision that has answered, if one has, in the reply's head.
    pub fn set_revision(&self, revision: Option<String>) {
        _ = revision.map(|revision| self.revision.set(revision));
    }
}

impl FromRequest for Trace {
    type Error = ApiError;
    type Future = Ready<Result<Self, ApiError>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        ready(
            request
                .extensions()
                .get()
                .cloned()
                .ok_or_else(|| Code::Internal.because("the request has no trace").into()),
        )
    }
}

pub async fn record(
    service: web::Data<Service>,
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let is_plain = |id: &&str| {
        (1..=128).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte))
    };
    let given = request.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()).filter(is_plain);
    let id = given.map_or_else(|| uuid::Uuid::new_v4().simple().to_string(), str::to_owned);
    let prefix = service.prefix.clone().or_else(|| prefix::forwarded(request.headers())).unwrap_or_default();
    let trace = Trace { id, started: Instant::now(), prefix, model: Rc::default(), revision: Rc::default() };
    request.extensions_mut().insert(trace.clone());
    // The route's pattern, never the path or the query: they hold unguessable names and signed URLs.
    let route = request.match_pattern().map_or("other".into(), |pattern| pattern.replace(":.*", ""));
    let mut log =
        RequestLog { service, trace, method: request.method().to_string(), route, status: CLIENT_GONE, error: None };

    let mut response = next.call(request).await?;
    log.status = response.status().as_u16();
    log.error = response.response().error().and_then(|error| error.as_error()).map(|ApiError(error)| error.clone());
    if let Ok(id) = HeaderValue::from_str(&log.trace.id) {
        response.headers_mut().insert(REQUEST_ID, id);
    }
    if let Some(Ok(revision)) = log.trace.revision.get().map(|revision| HeaderValue::from_str(revision)) {
        response.headers_mut().insert(REVISION, revision);
    }
    Ok(response)
}

/// It is written when it is dropped, which also happens when the client leaves.
struct RequestLog {
    service: web::Data<Service>,
    trace: Trace,
    method: String,
    route: String,
    status: u16,
    error: Option<Error>,
}

impl Drop for RequestLog {
    fn drop(&mut self) {
        let Self { service, trace, method, route, status, error } = &*self;
        let model = trace.model.get().map(String::as_str);
        let elapsed = trace.started.elapsed();
        service.metrics.observe_request(route, model, *status, error.as_ref().map(|error| error.code), elapsed);

        let (code, error) = error.as_ref().map(|error| (<&str>::from(error.code), error.message.as_str())).unzip();
        let request_id = &trace.id;
        let ms = elapsed.as_micros() as f64 / 1e3;
        match status {
            _ if POLLED_ROUTES.contains(&route.as_str()) => {
                tracing::debug!(request_id, method, route, status, ms, code, "request")
            }
            500.. => tracing::warn!(request_id, method, route, model, status, ms, code, error, "request"),
            // A client's mistake is explained to the client, in words that may repeat its own.
            _ => tracing::info!(request_id, method, route, model, status, ms, code, "request"),
        }
    }
}
