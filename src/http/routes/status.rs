//! `/models`, `/healthz`, `/readyz` and `/metrics`. They answer from memory, and never wait for a backend.

use actix_web::HttpResponse;
use actix_web::web::{Data, Json};
use seggate_engine::models::{Model, demo_note};
use seggate_engine::options::{Options, SETTINGS, Setting};
use seggate_vision::class_colour;
use seggate_vision::error::{Code, Error, Result};
use serde::Serialize;
use utoipa::ToSchema;

use crate::formats::Dimensions;
use crate::http::error::ApiError;
use crate::http::service::Service;

#[derive(Serialize, ToSchema)]
pub struct Models {
    /// The first is the default.
    models: Vec<ModelInfo>,
    limits: UploadLimits,
}

/// In bytes.
#[derive(Serialize, ToSchema)]
struct UploadLimits {
    picture: u64,
    video: u64,
}

#[derive(Serialize, ToSchema)]
struct ModelInfo {
    name: String,
    versions: Vec<String>,
    /// It changes with the weights and the class names, and each reply names its own. It is null until the model is ready.
    #[schema(required)]
    revision: Option<String>,
    ready: bool,
    /// Null until the model is ready.
    #[schema(required, example = "yolov5-seg")]
    layout: Option<String>,
    #[schema(required)]
    input_size: Option<Dimensions>,
    /// By class id.
    class_names: Vec<String>,
    /// The overlay's colour for each class, as `#rrggbb`.
    class_colors: Vec<String>,
    /// The engine or protocol that runs it.
    runs_on: String,
    /// Whether this is the built-in demo.
    demo: bool,
    /// Why it is not ready, why its replaced file has not taken over, or what to know about the demo.
    #[schema(required)]
    note: Option<String>,
    /// What it takes for each request option that has a default.
    #[schema(value_type = Object)]
    defaults: serde_json::Value,
    /// The same for a request whose `render` is `blur`, `pixelate` or `fill`.
    #[schema(value_type = Object)]
    hiding_defaults: serde_json::Value,
}

impl From<&Model> for ModelInfo {
    fn from(model: &Model) -> Self {
        let status = model.status();
        let profile = status.as_ref().ok();

        Self {
            name: model.name.clone(),
            versions: profile.map(|profile| profile.description.versions.clone()).unwrap_or_default(),
            revision: profile.map(|profile| profile.revision.clone()),
            ready: profile.is_some(),
            layout: profile.map(|profile| profile.head.name()),
            input_size: profile.map(|profile| profile.input.size.into()),
            class_names: profile.map(|profile| profile.names.to_vec()).unwrap_or_default(),
            class_colors: (0..profile.map_or(0, |profile| profile.names.len())).map(css_colour).collect(),
            runs_on: model.runs_on(),
            demo: model.is_demo,
            note: note(model, status.err()),
            defaults: by_name(&model.defaults.serving),
            hiding_defaults: by_name(&model.defaults.hiding_on_server()),
        }
    }
}

fn note(model: &Model, unready: Option<Error>) -> Option<String> {
    let notes = [unready.map(|why| why.message), model.refusal(), model.is_demo.then(demo_note)];
    notes.into_iter().flatten().reduce(|first, next| format!("{first}; {next}"))
}

fn by_name(defaults: &Options) -> serde_json::Value {
    let default = |setting: &Setting| Some((setting.name, (setting.schema)(defaults).get("default")?.clone()));
    SETTINGS.iter().filter_map(default).collect()
}

fn css_colour(class_id: usize) -> String {
    let [red, green, blue] = class_colour(class_id);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

#[derive(Serialize, ToSchema)]
pub struct Health {
    #[schema(example = "ok")]
    status: &'static str,
}

/// List the models on offer
#[utoipa::path(get, path = "/models", tag = "status", responses((status = OK, description = "Every model", body = Models)))]
pub async fn models(service: Data<Service>) -> Json<Models> {
    let models = service.segmenter.catalog.models().iter().map(|model| model.as_ref().into()).collect();
    let limits = UploadLimits { picture: service.segmenter.limits.body_bytes, video: service.max_video_bytes };
    Json(Models { models, limits })
}

/// Whether the gateway is alive
#[utoipa::path(get, path = "/healthz", tag = "status", responses((status = OK, description = "It is", body = Health)))]
pub async fn alive() -> Json<Health> {
    Json(Health { status: "ok" })
}

/// Whether a model can serve
///
/// One ready model is enough, so that a missing one does not take the others out of service.
#[utoipa::path(get, path = "/readyz", tag = "status", responses((status = OK, description = "One can", body = Health)))]
pub async fn ready(service: Data<Service>) -> Result<Json<Health>, ApiError> {
    let reasons = service.segmenter.catalog.readiness().map(|(_, readiness)| readiness.err().map(|why| why.message));
    match reasons.collect::<Option<Vec<String>>>() {
        Some(reasons) => Err(Code::BackendUnavailable.because(reasons.join("; ")).into()),
        None => Ok(Json(Health { status: "ok" })),
    }
}

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "status", operation_id = "scrape", responses(
    (status = OK, description = "In the OpenMetrics text format", content(
        // Generated clients know only the second.
        (String = "application/openmetrics-text"), (String = "text/plain"),
    )),
))]
pub async fn metrics(service: Data<Service>) -> Result<HttpResponse, ApiError> {
    service.metrics.observe_cameras(&service.cameras);
    let text = service.metrics.text(&service.segmenter, &service.jobs)?;
    Ok(HttpResponse::Ok().content_type("application/openmetrics-text; version=1.0.0; charset=utf-8").body(text))
}
