//! `/roboflow`: the base address for Roboflow's `inference-sdk`.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse};
use serde_json::{Value, json};

use super::access::Access;
use super::inference::{query, take};
use super::json_list::JsonList;
use super::reply_body::json_reply;
use super::request_body::RequestBody;
use super::service::Service;
use super::trace::Trace;
use crate::error::{Error, Result};
use crate::formats::base64;
use crate::formats::roboflow::{self, Request, Source};
use crate::pipeline::Job;
use crate::storage::parse_url;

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

async fn registry(http: HttpRequest, access: Data<Access>, service: Data<Service>) -> Result<Json<Value>> {
    check_key(&http, &access, None)?;
    let entries = service.pipeline.catalog.models().iter().filter_map(|model| {
        model.status().ok().map(|profile| roboflow::registration(&model.name, profile.has_masks()))
    });
    Ok(Json(json!({"models": entries.collect::<Value>()})))
}

/// The client asks for an id that the registry lacks. Nothing is loaded: it is a version, or an error.
async fn add(
    http: HttpRequest,
    body: web::Payload,
    access: Data<Access>,
    service: Data<Service>,
) -> Result<Json<Value>> {
    let (request, _memory) =
        RequestBody::open(&http, body, &service)?.parsed(&service.pipeline, Request::from_body).await?;
    check_key(&http, &access, request.api_key.as_deref())?;
    let (model, version) = roboflow::find(&service.pipeline.catalog, &request.model_id)?;
    let has_masks = model.profile(version).await?.has_masks();
    Ok(Json(json!({"models": [roboflow::registration(&request.model_id, has_masks)]})))
}

async fn infer(
    http: HttpRequest,
    body: web::Payload,
    trace: Trace,
    access: Data<Access>,
    service: Data<Service>,
) -> Result<HttpResponse> {
    let (request, _memory) =
        RequestBody::open(&http, body, &service)?.parsed(&service.pipeline, Request::from_body).await?;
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
) -> Result<HttpResponse> {
    check_key(&http, &access, None)?;
    let (model_id, parameters) = (format!("{}/{}", path.0, path.1), query(&http));
    let parse = move |body: &[u8]| Ok(Request::from_query(model_id, parameters, body));
    let (request, _memory) = RequestBody::open(&http, body, &service)?.parsed(&service.pipeline, parse).await?;
    answer(request, &trace, &service).await
}

fn check_key(http: &HttpRequest, access: &Access, in_body: Option<&str>) -> Result<()> {
    access.check(http.headers(), in_body.or(take(&mut query(http), "api_key")?.as_deref()))
}

async fn answer(request: Request, trace: &Trace, service: &Service) -> Result<HttpResponse> {
    let options = request.options(&service.pipeline.catalog)?;
    trace.set_model(options.model.as_deref().unwrap_or_default());
    let tolerance = request.wants_points().then_some(options.simplify);
    let job = Job::open(&service.pipeline, options)?;
    let mut list = JsonList::new(&service.pipeline)?;
    for picture in request.pictures {
        let file = match picture {
            Source::Base64(text) => service.pipeline.on_worker(move || base64::picture(text.as_bytes())).await?.into(),
            Source::Url(url) => service.download(parse_url(&url)?).await?,
        };
        let translate = move |found: &_, permit: &_| roboflow::reply(found, tolerance, permit);
        let json = service.translated(&job, file, &trace.id, translate).await?;
        if !request.is_list {
            return Ok(json_reply(json, &service.outgoing));
        }
        list.push(&json)?;
    }
    Ok(json_reply(list.finish(), &service.outgoing))
}

/// The client shows only a member called `message`.
async fn errors_with_message(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    let response = next.call(request).await?.map_into_boxed_body();
    let Some(Error { code, message }) = response.response().error().and_then(|error| error.as_error()).cloned() else {
        return Ok(response);
    };
    let body = json!({"error": message, "code": <&str>::from(code), "message": message});
    Ok(response.map_body(|_, _| BoxBody::new(body.to_string())))
}
