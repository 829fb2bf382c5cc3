//! The Open Inference Protocol under `/v2`, with its binary extension.

mod segmentation;

use std::sync::Arc;

use actix_web::http::header::CONTENT_ENCODING;
use actix_web::{HttpRequest, HttpResponse, web};
use serde::Deserialize;
use serde_json::{Value, json};

use super::document::{JSON, pieces};
use super::trace::Trace;
use super::{Service, status, upload};
use crate::backend::message::{self, Body, JSON_LENGTH};
use crate::backend::{Description, Topic};
use crate::error::{Code, Result};
use crate::pipeline::{Model, Passthrough};

/// A model's routes lie under each of these.
pub const MODEL_PATHS: [&str; 2] = ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"];

#[derive(Deserialize)]
pub struct Named {
    name: String,
    version: Option<String>,
}

enum Served {
    Segmentation(Arc<Model>),
    Passthrough(Arc<Passthrough>),
}

impl Named {
    fn find(&self, service: &Service, trace: &Trace) -> Result<Served> {
        let catalog = &service.pipeline.catalog;
        let served = match catalog.passthrough(&self.name) {
            Some(model) => Served::Passthrough(Arc::clone(model)),
            None => Served::Segmentation(Arc::clone(catalog.find(Some(&self.name))?)),
        };
        trace.set_model(&self.name);
        Ok(served)
    }

    async fn describe(&self, service: &Service, trace: &Trace) -> Result<Description> {
        match self.find(service, trace)? {
            Served::Passthrough(model) => model.describe(self.version.as_deref()).await,
            Served::Segmentation(model) => Ok(segmentation::describe(&*model.profile(self.version.as_deref()).await?)),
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

pub async fn ready(service: web::Data<Service>) -> Result<web::Json<Value>> {
    status::ready(service).await.map(|_| web::Json(json!({"ready": true})))
}

pub async fn metadata(model: web::Path<Named>, trace: Trace, service: web::Data<Service>) -> Result<web::Json<Value>> {
    Ok(web::Json(message::write_description(&model.name, &model.describe(&service, &trace).await?)))
}

pub async fn model_ready(
    model: web::Path<Named>,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<web::Json<Value>> {
    model.describe(&service, &trace).await.map(|_| web::Json(json!({"name": model.name, "ready": true})))
}

pub async fn config(model: web::Path<Named>, trace: Trace, service: web::Data<Service>) -> Result<web::Json<Value>> {
    match model.find(&service, &trace)? {
        Served::Passthrough(passed) => passed.report(model.version.as_deref(), Topic::Config).await,
        Served::Segmentation(_) => Ok(segmentation::config(&model.name, &model.describe(&service, &trace).await?)),
    }
    .map(web::Json)
}

pub async fn stats(model: web::Path<Named>, trace: Trace, service: web::Data<Service>) -> Result<web::Json<Value>> {
    match model.find(&service, &trace)? {
        Served::Passthrough(passed) => passed.report(model.version.as_deref(), Topic::Stats).await.map(web::Json),
        Served::Segmentation(_) => {
            Err(Code::RouteNotFound.because("a segmentation model's statistics are in /metrics"))
        }
    }
}

pub async fn infer(
    model: web::Path<Named>,
    http: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse> {
    let served = model.find(&service, &trace)?;
    if http.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Code::BadRequest.because("a compressed body cannot be read; send it as it is"));
    }
    let (bytes, json_length) = (upload::whole(&http, body, &service).await?, http.headers().get(JSON_LENGTH).cloned());

    let refuse = |why| Code::BadRequest.because(format!("the inference request cannot be read: {why}"));
    let body = Body::split(bytes, json_length.as_ref().map(|length| length.as_bytes())).map_err(refuse)?;
    // At worst `0,` becomes eight bytes.
    let mut parsing = service.pipeline.admission.growing_hold();
    parsing.grow_to(4 * body.json.len() as u64)?;
    let read = move || {
        let _until_read = parsing;
        message::read_request(&body)
    };
    let mut request = web::block(read).await?.map_err(refuse)?;

    let (id, raw_outputs) = (request.id.clone(), std::mem::take(&mut request.raw_outputs));
    let Named { name, version } = model.into_inner();
    let (reply, memory) = match served {
        Served::Passthrough(model) => {
            request.id.get_or_insert(trace.id);
            service.pipeline.pass(&model, version.as_deref(), request).await?
        }
        Served::Segmentation(model) => segmentation::infer(&service, &model, version, request, &trace.id).await?,
    };
    let write = move || {
        let body = message::write_reply(&name, id.as_deref(), &reply, &raw_outputs)?;
        let json_length = (!body.raw.is_empty()).then_some(body.json.len());
        Ok::<_, crate::error::Error>((json_length, memory.around(body.pieces().concat())))
    };
    let (json_length, body) = web::block(write).await??;
    let mut response = HttpResponse::Ok();
    match json_length {
        Some(length) => response.content_type("application/octet-stream").insert_header((JSON_LENGTH, length)),
        None => response.content_type(JSON),
    };
    Ok(response.body(pieces(body)))
}
