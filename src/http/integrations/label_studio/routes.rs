//! `/label-studio/MODEL`: the address of an ML backend for Label Studio.

use std::time::Duration;

use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse, Resource};
use futures_util::stream;
use seggate_engine::options::Layer;
use seggate_vision::error::{Code, Result};
use serde_json::{Value, json};

use super::prediction::{model_version, prediction};
use super::request::{PredictRequest, Task};
use crate::fetch::parse_url;
use crate::http::access::require_key;
use crate::http::body::json_list::{JsonList, OnFailure};
use crate::http::body::reply::json_reply;
use crate::http::body::request::RequestBody;
use crate::http::error::ApiError;
use crate::http::integrations::translation::Translation;
use crate::http::service::Service;
use crate::http::source::{Origin, RequestPicture};
use crate::http::trace::Trace;

/// Label Studio gives up after 100 seconds, and loses every task of the call. So no task starts after this.
const LAST_START: Duration = Duration::from_secs(80);

pub fn routes(app: &mut web::ServiceConfig) {
    let guarded = |resource: Resource| resource.wrap(from_fn(require_key));
    app.service(
        web::scope("/label-studio/{model}")
            .service(guarded(web::resource("/health").get(health)))
            .service(guarded(web::resource("/setup").post(setup)))
            .service(guarded(web::resource("/predict").post(predict)))
            .service(guarded(web::resource("/versions").to(ignore)))
            // Label Studio sends its webhooks with no credentials.
            .service(web::resource("/webhook").post(ignore)),
    );
}

async fn health(name: web::Path<String>, service: Data<Service>) -> Result<Json<Value>, ApiError> {
    service.segmenter.catalog.find(Some(&name))?.status()?;
    Ok(Json(json!({"status": "UP"})))
}

/// Its body has an address and a token, but anybody could have sent those. The operator's are used instead.
async fn setup(name: web::Path<String>, service: Data<Service>) -> Result<Json<Value>, ApiError> {
    let profile = service.segmenter.catalog.find(Some(&name))?.status()?;
    Ok(Json(json!({"model_version": model_version(&name, &profile)})))
}

async fn ignore() -> Json<Value> {
    Json(json!({}))
}

/// A task that fails gets an error in its place, for which Label Studio stores nothing. It shows no error either, so
/// each is logged here.
async fn predict(
    name: web::Path<String>,
    http: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let model = service.segmenter.catalog.find(Some(&name))?;
    trace.set_model(&model.name);
    let revision = model.latest()?;
    let profile = std::sync::Arc::clone(&revision.profile);
    let read = move |json: &[u8]| PredictRequest::read(json, &profile.names);
    let request = RequestBody::open(&http, body, &service)?.parsed(&service.segmenter, read).await;
    let (PredictRequest { config, tasks }, _memory) =
        request.inspect_err(|error| tracing::warn!("Label Studio: {error}"))?;

    let defaults = model.options(&Layer::default())?;
    let options = defaults.with_thresholds_down_to(config.lowest_threshold(defaults.conf));
    let runner = service.retrying_runner(options, &trace.id).await?;
    runner.keep(revision);
    let translation =
        Translation::to_json(&service, move |found, permit| prediction(found, &config, &defaults, permit));

    let count = tasks.len();
    let pictures = tasks.into_iter().map(|task| RequestPicture {
        service: service.clone(),
        file_id: String::new(),
        origin: origin_of(task, &trace, &service),
    });
    let mut list = JsonList::new(&service.segmenter, OnFailure::ListError)?;
    runner.run_all(stream::iter(pictures), translation, &mut list).await?;
    if let Some(first) = list.first_failure.take() {
        let failures = list.failures;
        tracing::warn!("Label Studio: {failures} of {count} tasks have no prediction; the first because {first}");
        if failures == count {
            return Err(first.into());
        }
    }
    trace.set_revision(runner.revision());
    Ok(json_reply(list.finish_as_results(), &runner.warnings(), &service.outgoing))
}

/// This is called as the task starts.
fn origin_of(Task { id, picture }: Task, trace: &Trace, service: &Service) -> Result<Origin> {
    if trace.started.elapsed() > LAST_START {
        return Err(Code::DeadlineExceeded.because("there was no time left for this task; ask again"));
    }
    let picture = picture.ok_or_else(|| Code::BadRequest.because("the task's data names no picture"))?;
    if picture.starts_with("data:") {
        return Ok(Origin::Base64(picture.into()));
    }
    match service.label_studio.locate(id, &picture)? {
        Some(url) => Ok(Origin::LabelStudio(url)),
        None => parse_url(&picture).map(Origin::Url),
    }
}
