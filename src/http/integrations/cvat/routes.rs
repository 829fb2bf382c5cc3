//! `/api`: the three routes of nuclio's dashboard that CVAT calls.

use std::sync::Arc;

use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse};
use seggate_vision::error::{Code, Result};
use serde_json::Value;

use super::messages::{self, Invocation};
use crate::formats::masks::editing_tolerance;
use crate::http::body::reply::json_reply;
use crate::http::body::request::RequestBody;
use crate::http::error::ApiError;
use crate::http::integrations::translation::Translation;
use crate::http::service::Service;
use crate::http::trace::Trace;

const FUNCTION_NAME: &str = "x-nuclio-function-name";

pub fn routes(app: &mut web::ServiceConfig) {
    app.service(web::resource("/api/functions").get(functions))
        .service(web::resource("/api/functions/{name}").get(function))
        .service(web::resource("/api/function_invocations").post(invoke));
}

async fn functions(service: Data<Service>) -> Json<Value> {
    let ready = service.segmenter.catalog.models().iter().filter_map(|model| Some((&model.name, model.status().ok()?)));
    Json(ready.map(|(name, profile)| (name, messages::function(name, &profile))).collect())
}

async fn function(name: web::Path<String>, service: Data<Service>) -> Result<Json<Value>, ApiError> {
    Ok(Json(messages::function(&name, &*service.segmenter.catalog.find(Some(&name))?.status()?)))
}

async fn invoke(
    http: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let name = http.headers().get(FUNCTION_NAME).map(|name| String::from_utf8_lossy(name.as_bytes()));
    let name =
        name.ok_or_else(|| Code::BadRequest.because(format!("the header {FUNCTION_NAME} must name the model")))?;
    let model = service.segmenter.catalog.find(Some(&name))?;
    trace.set_model(&model.name);
    let (Invocation { picture, threshold }, memory) =
        RequestBody::open(&http, body, &service)?.parsed(&service.segmenter, Invocation::read).await?;
    let options = model.options(&threshold.iter().map(|threshold| ("conf".into(), threshold.to_string())).collect())?;
    let tolerance = editing_tolerance(&options);
    let runner = service.retrying_runner(options, &trace.id).await?;
    let translation = Translation::to_json(&service, move |found, permit| messages::shapes(found, tolerance, permit));
    let json = Arc::clone(&runner).run_one(Arc::new(memory.attach(picture)), translation).await?;
    trace.set_revision(runner.revision());
    Ok(json_reply(json, &runner.warnings(), &service.outgoing))
}
