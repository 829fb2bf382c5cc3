//! `/label-studio/MODEL`: the address of an ML backend for Label Studio.

use std::sync::Arc;
use std::time::Duration;

use actix_web::middleware::from_fn;
use actix_web::web::{self, Data, Json};
use actix_web::{HttpRequest, HttpResponse, Resource};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::access::require_key;
use super::json_list::JsonList;
use super::reply_body::json_reply;
use super::request_body::RequestBody;
use super::service::Service;
use super::trace::Trace;
use crate::error::{Code, Result};
use crate::formats::base64;
use crate::formats::label_studio::{self, PredictRequest, Task};
use crate::options::Options;
use crate::pipeline::Job;
use crate::storage::parse_url;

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

async fn health(name: web::Path<String>, service: Data<Service>) -> Result<Json<Value>> {
    service.pipeline.catalog.find(Some(&name))?.status().map(|_| Json(json!({"status": "UP"})))
}

/// Its body has an address and a token, but anybody could have sent those. The operator's are used instead.
async fn setup(name: web::Path<String>, service: Data<Service>) -> Result<Json<Value>> {
    let profile = service.pipeline.catalog.find(Some(&name))?.status()?;
    Ok(Json(json!({"model_version": label_studio::model_version(&name, &profile)})))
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
) -> Result<HttpResponse> {
    let model = service.pipeline.catalog.find(Some(&name))?;
    trace.set_model(&model.name);
    let profile = model.status()?;
    let read = move |json: &[u8]| PredictRequest::read(json, &profile.names);
    let request = RequestBody::open(&http, body, &service)?.parsed(&service.pipeline, read).await;
    let (PredictRequest { config, tasks }, _memory) =
        request.inspect_err(|error| tracing::warn!("Label Studio: {error}"))?;

    let defaults = Arc::new(Options { model: Some(model.name.clone()), ..model.defaults.clone() });
    let job = Job::open(&service.pipeline, defaults.with_thresholds_down_to(config.lowest_threshold(defaults.conf)))?;
    let config = Arc::new(config);
    let run = async |task: Task| {
        if trace.started.elapsed() > LAST_START {
            return Err(Code::DeadlineExceeded.because("there was no time left for this task; ask again"));
        }
        let (config, defaults) = (Arc::clone(&config), Arc::clone(&defaults));
        let translate = move |found: &_, permit: &_| label_studio::prediction(found, &config, &defaults, permit);
        service.translated(&job, picture_of(task, &service).await?, &trace.id, translate).await
    };

    let count = tasks.len();
    let mut results = stream::iter(tasks).map(&run).buffered(service.pipeline.limits.share_of_running());
    let mut list = JsonList::new(&service.pipeline)?;
    let mut failures = Vec::new();
    while let Some(result) = results.next().await {
        failures.extend(result.as_ref().err().cloned());
        list.push_or_error(result)?;
    }
    if let Some(first) = failures.first() {
        tracing::warn!(
            "Label Studio: {} of {count} tasks have no prediction; the first because {first}",
            failures.len()
        );
        if failures.len() == count {
            return Err(first.clone());
        }
    }
    Ok(json_reply(list.finish_as_results(), &service.outgoing))
}

async fn picture_of(Task { id, picture }: Task, service: &Service) -> Result<Bytes> {
    let picture = picture.ok_or_else(|| Code::BadRequest.because("the task's data names no picture"))?;
    if picture.starts_with("data:") {
        return Ok(service.pipeline.on_worker(move || base64::picture(picture.as_bytes())).await?.into());
    }
    let Some(url) = service.label_studio.locate(id, &picture)? else {
        return service.download(parse_url(&picture)?).await;
    };
    let mut intake = service.pipeline.intake();
    let file = service.label_studio.fetch(url, |length| intake.grow_to(length)).await?;
    Ok(intake.finish(file))
}
