//! Routes, wire types, and the one table from errors to statuses.

mod coco;
mod docs;
mod document;
mod error;
mod inference;
mod outputs;
mod page;
mod report;
mod status;
mod upload;

use std::net::TcpListener;
use std::sync::Arc;

use actix_web::dev::Server;
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpServer, Resource, web};

pub use self::coco::CocoResult;
pub use self::document::{Document, to_json};
pub use self::error::ErrorBody;
pub use self::report::Report;
use crate::pipeline::{Folders, Pipeline};

/// These threads only move bytes; the pipeline has its own for the work.
const MAX_HTTP_THREADS: usize = 4;

/// Builds the server. It runs when awaited, until a signal stops it.
pub fn server(listener: TcpListener, pipeline: Arc<Pipeline>, folders: Arc<Folders>) -> std::io::Result<Server> {
    let spec = web::Data::new(docs::spec(&pipeline.defaults));
    let app = move || {
        App::new()
            .app_data(web::Data::from(Arc::clone(&pipeline)))
            .app_data(web::Data::from(Arc::clone(&folders)))
            .app_data(spec.clone())
            .wrap(from_fn(error::as_json))
            .wrap(DefaultHeaders::new().add(("X-Content-Type-Options", "nosniff")))
            .configure(routes)
    };
    let threads = std::thread::available_parallelism()?.get().min(MAX_HTTP_THREADS);
    Ok(HttpServer::new(app).workers(threads).tcp_nodelay(true).listen(listener)?.run())
}

fn routes(app: &mut web::ServiceConfig) {
    app.service(web::resource("/inference").get(inference::by_file_id).post(inference::by_upload))
        .service(readable("/outputs/{name:.*}", outputs::stored))
        .service(readable("/models", status::models))
        .service(readable("/healthz", status::alive))
        .service(readable("/readyz", status::ready))
        .service(readable("/openapi.json", docs::openapi))
        .service(readable("/docs", docs::swagger_ui))
        .service(readable("/docs/{file:.*}", docs::swagger_ui))
        .service(readable("/", page::asset))
        .service(readable("/static/{file}", page::asset));
}

/// A route for GET and HEAD.
fn readable<F, Args>(path: &str, handler: F) -> Resource
where
    F: actix_web::Handler<Args, Output: actix_web::Responder + 'static>,
    Args: actix_web::FromRequest + 'static,
{
    web::resource(path).get(handler.clone()).head(handler)
}
