//! `/roboflow`: the base address for Roboflow's `inference-sdk`.

use std::sync::Arc;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse};
use futures_util::stream;
use seggate_vision::error::{Error, Result};
use serde_json::{Value, json};

use super::messages::{self, Image, Request};
use crate::fetch::parse_url;
use crate::http::access::Access;
use crate::http::body::json_list::{JsonList, OnFailure};
use crate::http::body::reply::json_reply;
use crate::http::body::request::RequestBody;
use crate::http::error::ApiError;
use crate::http::integrations::translation::Translation;
use crate::http::query::{query, take};
use crate::http::service::Service;
use crate::http::source::{Origin, RequestPicture};
use crate::http::trace::Trace;

/// The client may put its key in the query or the body, so each handler checks it.
pub fn routes(app: &mut web::ServiceConfig) {
    app.service(
        web::scope("/roboflow")
            .wrap(from_fn(errors_with_message))
            .service(web::resource("/info").get(info))
            .service(web::resource("/model/registry").get(registry))
            .service(web::resource("/model/add").post(add))
            .service(web::resource("/infer/instance_segmentation").post(infer))
            .service(web::resource("/infer/object_detection").post(infer))
            .service(web::resource("/{model}/{version}").post(infer_by_path)),
    );
}

async fn info() -> Json<Value> {
    Json(json!({"name": "seggate", "version": env!("CARGO_PKG_VERSION"), "uuid": uuid::Uuid::nil().to_string()}))
}

async fn registry(http: HttpRequest, access: Data<Access>, service: Data<Service>) -> Result<Json<Value>, ApiError> {
    check_key(&http, &access, None)?;
    let entries = service.segmenter.catalog.models().iter().filter_map(|model| {
        model.status().ok().map(|profile| messages::registration(&model.name, profile.has_masks()))
    });
    Ok(Json(json!({"models": entries.collect::<Value>()})))
}

/// The client asks for an id that the registry lacks. Nothing is loaded: it is a version, or an error.
async fn add(
    http: HttpRequest,
    body: web::Payload,
    access: Data<Access>,
    service: Data<Service>,
) -> Result<Json<Value>, ApiError> {
    let (request, _memory) =
        RequestBody::open(&http, body, &service)?.parsed(&service.segmenter, Request::from_body).await?;
    check_key(&http, &access, request.api_key.as_deref())?;
    let (model, version) = messages::find(&service.segmenter.catalog, &request.model_id)?;
    let has_masks = model.profile(version).await?.has_masks();
    Ok(Json(json!({"models": [messages::registration(&request.model_id, has_masks)]})))
}

async fn infer(
    http: HttpRequest,
    body: web::Payload,
    trace: Trace,
    access: Data<Access>,
    service: Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let (request, _memory) =
        RequestBody::open(&http, body, &service)?.parsed(&service.segmenter, Request::from_body).await?;
    check_key(&http, &access, request.api_key.as_deref())?;
    answer(request, &trace, &service).await
}

async fn infer_by_path(
    http: HttpRequest,
    body: web::Payload,
    path: web::Path<(String, String)>,
    trace: Trace,
    access: Data<Access>,
    service: Data<Service>,
) -> Result<HttpResponse, ApiError> {
    check_key(&http, &access, None)?;
    let (model_id, parameters) = (format!("{}/{}", path.0, path.1), query(&http));
    let parse = move |body: &[u8]| Ok(Request::from_query(model_id, parameters, body));
    let (request, _memory) = RequestBody::open(&http, body, &service)?.parsed(&service.segmenter, parse).await?;
    answer(request, &trace, &service).await
}

fn check_key(http: &HttpRequest, access: &Access, in_body: Option<&str>) -> Result<()> {
    access.check(http.headers(), in_body.or(take(&mut query(http), "api_key")?.as_deref()))
}

async fn answer(request: Request, trace: &Trace, service: &Data<Service>) -> Result<HttpResponse, ApiError> {
    let options = request.options(&service.segmenter.catalog)?;
    trace.set_model(options.model.as_deref().unwrap_or_default());
    let tolerance = request.wants_points().then_some(options.simplify);
    let runner = service.retrying_runner(options, &trace.id).await?;
    let translation = Translation::to_json(service, move |found, permit| messages::reply(found, tolerance, permit));
    let mut pictures = request.pictures.into_iter().map(|image| {
        let origin = match image {
            Image::Base64(text) => Ok(Origin::Base64(text.into())),
            Image::Url(url) => parse_url(&url).map(Origin::Url),
        };
        RequestPicture { service: service.clone(), file_id: String::new(), origin }
    });
    let json = if !request.is_list
        && let Some(picture) = pictures.next()
    {
        Arc::clone(&runner).run_one(picture.into(), translation).await?
    } else {
        let mut list = JsonList::new(&service.segmenter, OnFailure::FailAll)?;
        runner.run_all(stream::iter(pictures), translation, &mut list).await?;
        list.finish()
    };
    trace.set_revision(runner.revision());
    Ok(json_reply(json, &runner.warnings(), &service.outgoing))
}

/// The client shows only a member called `message`.
async fn errors_with_message(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let response = next.call(request).await?.map_into_boxed_body();
    let Some(ApiError(Error { code, message })) =
        response.response().error().and_then(|error| error.as_error()).cloned()
    else {
        return Ok(response);
    };
    let body = json!({"error": message, "code": <&str>::from(code), "message": message});
    Ok(response.map_body(|_, _| BoxBody::new(body.to_string())))
}
