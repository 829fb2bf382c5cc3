//! `/api`: the three routes of nuclio's dashboard that CVAT calls.

use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse};
use serde_json::Value;

use super::reply_body::json_reply;
use super::request_body::RequestBody;
use super::service::Service;
use super::trace::Trace;
use crate::error::{Code, Result};
use crate::formats::cvat::{self, Invocation};
use crate::formats::editing_tolerance;
use crate::options::Options;
use crate::pipeline::Job;

const FUNCTION_NAME: &str = "x-nuclio-function-name";

pub fn routes(app: &mut web::ServiceConfig) {
    app.service(web::resource("/api/functions").get(functions))
        .service(web::resource("/api/functions/{name}").get(function))
        .service(web::resource("/api/function_invocations").post(invoke));
}

async fn functions(service: Data<Service>) -> Json<Value> {
    let ready = service.pipeline.catalog.models().iter().filter_map(|model| Some((&model.name, model.status().ok()?)));
    Json(ready.map(|(name, profile)| (name, cvat::function(name, &profile))).collect())
}

async fn function(name: web::Path<String>, service: Data<Service>) -> Result<Json<Value>> {
    Ok(Json(cvat::function(&name, &*service.pipeline.catalog.find(Some(&name))?.status()?)))
}

async fn invoke(http: HttpRequest, body: web::Payload, trace: Trace, service: Data<Service>) -> Result<HttpResponse> {
    let name = http.headers().get(FUNCTION_NAME).map(|name| String::from_utf8_lossy(name.as_bytes()));
    let name =
        name.ok_or_else(|| Code::BadRequest.because(format!("the header {FUNCTION_NAME} must name the model")))?;
    let model = service.pipeline.catalog.find(Some(&name))?;
    trace.set_model(&model.name);
    let (Invocation { picture, threshold }, memory) =
        RequestBody::open(&http, body, &service)?.parsed(&service.pipeline, Invocation::read).await?;
    let options = model.defaults.with(threshold.map(|threshold| ("conf".into(), threshold.to_string())))?;
    let tolerance = editing_tolerance(&options);
    let job = Job::open(&service.pipeline, Options { model: Some(model.name.clone()), ..options })?;
    let translate = move |found: &_, permit: &_| cvat::shapes(found, tolerance, permit);
    Ok(json_reply(service.translated(&job, memory.attach(picture), &trace.id, translate).await?, &service.outgoing))
}
