//! The Open Inference Protocol under `/v2`, with its binary extension.

use std::sync::Arc;

use actix_web::http::header::CONTENT_ENCODING;
use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use seggate_engine::backend::message::{self, Body, ClientRequest, JSON_LENGTH, RawOutputs};
use seggate_engine::backend::{Description, Reply, TritonDocument};
use seggate_engine::models::{Model, Passthrough};
use seggate_engine::pipeline::{Permit, RetryPolicy, Runner, pass_through};
use seggate_vision::error::{Code, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::messages;
use crate::formats::JSON;
use crate::http::body::reply::reply_body;
use crate::http::body::request::RequestBody;
use crate::http::error::ApiError;
use crate::http::integrations::translation::Translation;
use crate::http::routes::status;
use crate::http::service::Service;
use crate::http::trace::Trace;

/// A model's routes lie under each of these.
pub const MODEL_PATHS: [&str; 2] = ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"];

#[derive(Deserialize)]
pub struct ModelPath {
    name: String,
    version: Option<String>,
}

enum ServedModel {
    Segmentation(Arc<Model>),
    Passthrough(Arc<Passthrough>),
}

impl ModelPath {
    fn find(&self, service: &Service, trace: &Trace) -> Result<ServedModel> {
        let catalog = &service.segmenter.catalog;
        let served = match catalog.passthrough(&self.name) {
            Some(model) => ServedModel::Passthrough(Arc::clone(model)),
            None => ServedModel::Segmentation(Arc::clone(catalog.find(Some(&self.name))?)),
        };
        trace.set_model(&self.name);
        Ok(served)
    }

    async fn describe(&self, service: &Service, trace: &Trace) -> Result<Description> {
        match self.find(service, trace)? {
            ServedModel::Passthrough(model) => model.describe(self.version.as_deref()).await,
            ServedModel::Segmentation(model) => Ok(messages::describe(&*model.profile(self.version.as_deref()).await?)),
        }
    }
}

pub async fn server() -> web::Json<Value> {
    let extensions = ["binary_tensor_data", "model_configuration", "statistics"];
    web::Json(json!({"name": "seggate", "version": env!("CARGO_PKG_VERSION"), "extensions": extensions}))
}

pub async fn live() -> web::Json<Value> {
    web::Json(json!({"live": true}))
}

pub async fn ready(service: web::Data<Service>) -> Result<web::Json<Value>, ApiError> {
    status::ready(service).await.map(|_| web::Json(json!({"ready": true})))
}

pub async fn metadata(
    model: web::Path<ModelPath>,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<web::Json<Value>, ApiError> {
    Ok(web::Json(message::write_description(&model.name, &model.describe(&service, &trace).await?)))
}

pub async fn model_ready(
    model: web::Path<ModelPath>,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<web::Json<Value>, ApiError> {
    model.describe(&service, &trace).await?;
    Ok(web::Json(json!({"name": model.name, "ready": true})))
}

pub async fn config(
    model: web::Path<ModelPath>,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<web::Json<Value>, ApiError> {
    Ok(web::Json(match model.find(&service, &trace)? {
        ServedModel::Passthrough(passed) => {
            passed.triton_json(model.version.as_deref(), TritonDocument::Config).await?
        }
        ServedModel::Segmentation(_) => messages::config(&model.name, &model.describe(&service, &trace).await?),
    }))
}

pub async fn stats(
    model: web::Path<ModelPath>,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<web::Json<Value>, ApiError> {
    match model.find(&service, &trace)? {
        ServedModel::Passthrough(passed) => {
            Ok(web::Json(passed.triton_json(model.version.as_deref(), TritonDocument::Stats).await?))
        }
        ServedModel::Segmentation(_) => {
            Err(Code::RouteNotFound.because("a segmentation model's statistics are in /metrics").into())
        }
    }
}

pub async fn infer(
    model: web::Path<ModelPath>,
    http: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let served = model.find(&service, &trace)?;
    let mut request = read_request(&http, body, &service).await?;
    let ModelPath { name, version } = model.into_inner();
    let envelope = Envelope { name, id: request.id.clone(), raw_outputs: request.raw_outputs.clone() };
    let ReplyBody { json_length, bytes } = match served {
        ServedModel::Segmentation(model) => segment(&service, &model, version, request, envelope, &trace).await?,
        ServedModel::Passthrough(model) => {
            request.id.get_or_insert(trace.id);
            let (reply, permit) = pass_through(&service.segmenter, model, version.as_deref(), request).await?;
            permit.on_worker(move |permit| envelope.write(&reply, permit)).await?
        }
    };
    let mut response = HttpResponse::Ok();
    match json_length {
        Some(length) => response.content_type("application/octet-stream").insert_header((JSON_LENGTH, length)),
        None => response.content_type(JSON),
    };
    Ok(response.body(reply_body(bytes, &service.outgoing)))
}

async fn read_request(http: &HttpRequest, body: web::Payload, service: &Service) -> Result<ClientRequest> {
    if http.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Code::BadRequest.because("a compressed body cannot be read; send it as it is"));
    }
    let bytes = RequestBody::open(http, body, service)?.read_whole().await?;
    let json_length = http.headers().get(JSON_LENGTH).map(|length| length.as_bytes());
    let refuse = |why| Code::BadRequest.because(format!("the inference request cannot be read: {why}"));
    let body = Body::split(bytes, json_length).map_err(refuse)?;
    // At worst `0,` becomes eight bytes.
    let scratch = service.segmenter.reserve_scratch(4 * body.json.len() as u64)?;
    let read = move || {
        let _until_read = scratch;
        message::read_request(&body).map_err(refuse)
    };
    service.segmenter.on_worker(read).await
}

async fn segment(
    service: &web::Data<Service>,
    model: &Model,
    version: Option<String>,
    request: ClientRequest,
    envelope: Envelope,
    trace: &Trace,
) -> Result<ReplyBody> {
    let options = messages::options(model, version, request.parameters)?;
    let revision = model.revision(options.version.as_deref()).await?;
    let selection = messages::Selection::new(request.outputs, &revision.profile)?;
    let picture = messages::picture(&service.segmenter, request.inputs).await?;
    let translation = Translation {
        service: service.clone(),
        needs: selection.needs(),
        translate: Box::new(move |found, permit| envelope.write(&selection.reply(found, permit)?, permit)),
    };
    let runner = Runner::open(&service.segmenter, options, RetryPolicy::never(), &trace.id)?;
    runner.keep(revision);
    let reply = Arc::clone(&runner).run_one(Arc::new(picture), translation.into()).await;
    reply.inspect(|_| trace.set_revision(runner.revision()))
}

/// What a reply repeats of its request, and how the request wants it written.
struct Envelope {
    name: String,
    id: Option<String>,
    raw_outputs: RawOutputs,
}

struct ReplyBody {
    /// The length of the JSON, if raw tensors follow it.
    json_length: Option<usize>,
    bytes: Bytes,
}

impl Envelope {
    fn write(&self, reply: &Reply, permit: &Permit) -> Result<ReplyBody> {
        let body = message::write_reply(&self.name, self.id.as_deref(), reply, &self.raw_outputs)?;
        let json_length = (!body.raw.is_empty()).then_some(body.json.len());
        Ok(ReplyBody { json_length, bytes: permit.attach(body.into_bytes()) })
    }
}
