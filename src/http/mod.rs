//! Routes, wire types, and the one table from errors to statuses.

mod access;
mod coco;
mod docs;
mod document;
mod error;
mod inference;
mod metrics;
mod outputs;
mod page;
mod report;
mod status;
mod trace;
mod upload;
mod v2;

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::Server;
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpServer, Resource, web};

pub use self::access::Access;
pub use self::coco::CocoResult;
pub use self::document::{Document, to_json};
pub use self::error::ErrorBody;
pub use self::metrics::Metrics;
pub use self::report::Report;
use crate::pipeline::{Folders, Pipeline};
use crate::storage::Downloads;

/// These threads only move bytes; the pipeline has its own for the work.
const MAX_HTTP_THREADS: usize = 4;
/// For each of those threads. Further clients wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 2048;

/// What the handlers share.
pub struct Service {
    pub pipeline: Arc<Pipeline>,
    pub folders: Arc<Folders>,
    pub downloads: Downloads,
    pub access: Access,
    pub metrics: Metrics,
    pub client_timeout: Duration,
}

/// Builds the server. It runs when awaited; on SIGTERM it finishes the requests in flight and returns.
pub fn server(listener: TcpListener, service: Service) -> std::io::Result<Server> {
    let (client_timeout, deadline) = (service.client_timeout, service.pipeline.limits.deadline);
    // Connections inherit this: a client that stops taking its reply is dropped, and the reply freed.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&listener).set_tcp_user_timeout(Some(client_timeout + deadline))?;

    let spec = web::Data::new(docs::spec(&service.pipeline.defaults, !service.access.keys.is_empty()));
    let service = web::Data::new(service);
    let app = move || {
        App::new()
            .app_data(service.clone())
            .app_data(spec.clone())
            .wrap(service.access.cors())
            .wrap(from_fn(error::as_json))
            .wrap(DefaultHeaders::new().add(("X-Content-Type-Options", "nosniff")))
            .wrap(from_fn(trace::record))
            .configure(routes)
    };
    let server = HttpServer::new(app)
        .workers(std::thread::available_parallelism()?.get().min(MAX_HTTP_THREADS))
        .max_connections(MAX_CONNECTIONS)
        .tcp_nodelay(true)
        // A closed connection drops its handler, and with it the picture's work.
        .h1_allow_half_closed(false)
        .client_request_timeout(client_timeout)
        // So long a refused body is read and discarded, or its sender would see a reset instead of the reason.
        .client_disconnect_timeout(client_timeout)
        .shutdown_timeout((deadline + client_timeout).as_secs() + 1);
    Ok(server.listen(listener)?.run())
}

fn routes(app: &mut web::ServiceConfig) {
    let guarded = |resource: Resource| resource.wrap(from_fn(access::require_key));
    app.service(guarded(web::resource("/inference").get(inference::by_file_id).post(inference::by_upload)))
        .service(guarded(readable("/outputs/{name:.*}", outputs::stored)))
        .service(guarded(readable("/models", status::models)))
        .service(guarded(readable("/metrics", metrics::scrape)))
        .service(readable("/healthz", status::alive))
        .service(readable("/readyz", status::ready))
        .service(readable("/openapi.json", docs::openapi))
        .service(readable("/docs", docs::swagger_ui))
        .service(readable("/docs/{file:.*}", docs::swagger_ui))
        .service(readable("/", page::asset))
        .service(readable("/static/{file}", page::asset))
        .service(guarded(readable("/v2", v2::server)))
        .service(readable("/v2/health/live", v2::live))
        .service(readable("/v2/health/ready", v2::ready));
    for model in v2::MODEL_PATHS {
        app.service(guarded(readable(model, v2::metadata)))
            .service(guarded(readable(&format!("{model}/ready"), v2::model_ready)))
            .service(guarded(readable(&format!("{model}/config"), v2::config)))
            .service(guarded(readable(&format!("{model}/stats"), v2::stats)))
            .service(guarded(web::resource(format!("{model}/infer")).post(v2::infer)));
    }
}

/// A route for GET and HEAD.
fn readable<F, Args>(path: &str, handler: F) -> Resource
where
    F: actix_web::Handler<Args, Output: actix_web::Responder + 'static>,
    Args: actix_web::FromRequest + 'static,
{
    web::resource(path).get(handler.clone()).head(handler)
}
