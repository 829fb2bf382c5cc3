//! The server, and its table of routes.

use std::net::TcpListener;
use std::time::Duration;

use actix_web::dev::Server;
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, HttpServer, Resource, web};

use super::access::{self, Access};
use super::body::unread;
use super::integrations::v2::routes as v2;
use super::integrations::{cvat, label_studio, roboflow};
use super::routes::{batch, cameras, events, inference, jobs, live, outputs, page, status, swagger, totals, video};
use super::service::Service;
use super::{error, prefix, spec, trace};

/// This is the limit for each HTTP thread. Further clients wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 2048;
/// A proxy must be the one to close an idle connection, or it may send a request just as this side does, and answer 502.
/// ingress-nginx keeps one for 60 seconds.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

/// Builds the server. It runs when awaited; once the service is stopping, it finishes the requests in flight and returns.
pub fn server(listener: TcpListener, service: Service, access: Access) -> std::io::Result<Server> {
    let client_timeout = service.incoming.client_timeout;
    let deadline = service.segmenter.limits.deadline;
    // Connections inherit this: a client that stops taking its reply is dropped, and the reply freed.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&listener).set_tcp_user_timeout(Some(client_timeout + deadline))?;

    let stopping = service.stopping.clone();
    let spec = web::Data::new(spec::spec(!access.keys.is_empty()));
    let service = web::Data::new(service);
    let access = web::Data::new(access);
    let app = move || {
        App::new()
            .app_data(service.clone())
            .app_data(spec.clone())
            .app_data(access.clone())
            .wrap(access.cors())
            .wrap(from_fn(error::as_json))
            .wrap(DefaultHeaders::new().add(("X-Content-Type-Options", "nosniff")))
            .wrap(from_fn(trace::record))
            .wrap(from_fn(prefix::strip))
            .wrap(from_fn(unread::close_if_unread))
            .configure(routes)
            .configure(roboflow::routes)
            .configure(label_studio::routes)
            .configure(if access.cvat { cvat::routes } else { |_: &mut web::ServiceConfig| {} })
    };
    let server = HttpServer::new(app)
        .workers(http_threads(std::thread::available_parallelism()?.get()))
        .max_connections(MAX_CONNECTIONS)
        .keep_alive(KEEP_ALIVE)
        .tcp_nodelay(true)
        // A closed connection drops its handler, and with it the picture's work.
        .h1_allow_half_closed(false)
        .client_request_timeout(client_timeout)
        // So long a refused body is read and discarded, or its sender would see a reset instead of the reason.
        .client_disconnect_timeout(client_timeout)
        // actix's own handlers would miss a signal that comes before the server first runs.
        .shutdown_signal(stopping.cancelled_owned())
        .shutdown_timeout((deadline + client_timeout).as_secs() + 1);
    Ok(server.listen(listener)?.run())
}

/// HTTP threads move bytes and read options, and the pipeline has its own for the work. So half the cores will do.
fn http_threads(cores: usize) -> usize {
    (cores / 2).clamp(cores.min(4), 32)
}

fn routes(app: &mut web::ServiceConfig) {
    let guarded = |resource: Resource| resource.wrap(from_fn(access::require_key));
    app.service(guarded(web::resource("/inference").get(inference::by_file_id).post(inference::by_upload)))
        .service(guarded(web::resource("/inference/batch").post(batch::batch)))
        .service(guarded(web::resource("/video").get(video::by_file_id).post(video::by_upload)))
        // A WebSocket has another place for its key, so its handler checks that.
        .service(web::resource("/live").get(live::open))
        .service(guarded(web::resource("/jobs").get(jobs::list).post(jobs::submit)))
        .service(guarded(readable("/jobs/{id}", jobs::status).delete(jobs::delete)))
        .service(guarded(readable("/cameras", cameras::list)))
        .service(guarded(readable("/cameras/{name}", cameras::state)))
        .service(guarded(readable("/cameras/{name}/snapshot.jpg", cameras::snapshot)))
        .service(guarded(web::resource("/events").get(events::follow)))
        .service(guarded(readable("/cameras/{name}/counts", totals::counts)))
        .service(guarded(readable("/outputs/{name:.*}", outputs::stored)))
        .service(guarded(readable("/models", status::models)))
        .service(guarded(readable("/metrics", status::metrics)))
        .service(readable("/healthz", status::alive))
        .service(readable("/readyz", status::ready))
        .service(readable("/openapi.json", spec::openapi))
        .service(readable("/docs", swagger::asset))
        .service(readable("/docs/{file:.*}", swagger::asset))
        .service(readable("/", page::asset))
        .service(readable("/static/{file}", page::asset))
        .service(guarded(readable("/v2", v2::server)))
        .service(readable("/v2/health/live", v2::live))
        .service(readable("/v2/health/ready", v2::ready));
    for format in inference::FORMATS_WITH_PATHS {
        let resource = web::resource(format!("/inference/{format}")).app_data(format);
        app.service(guarded(resource.get(inference::by_file_id).post(inference::by_upload)));
    }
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
