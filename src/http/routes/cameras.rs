//! `/cameras`: the state and the latest frame of each camera that the server runs.

use actix_web::web::{Data, Json, Path};
use actix_web::{HttpRequest, HttpResponse};
use seggate_vision::error::Code;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::body::reply::{reply_body, result_head};
use crate::http::error::ApiError;
use crate::http::query::{query, take};
use crate::http::service::Service;
use crate::http::trace::Trace;
use crate::runs::cameras::CameraReport;

#[derive(Serialize, ToSchema)]
pub struct CameraList {
    /// In the order of the TOML file.
    cameras: Vec<CameraReport>,
}

/// List the cameras of the TOML file
#[utoipa::path(get, path = "/cameras", tag = "cameras", operation_id = "list_cameras",
    responses((status = OK, description = "Every camera", body = CameraList)),
)]
pub async fn list(service: Data<Service>) -> Json<CameraList> {
    Json(CameraList { cameras: service.cameras.all.iter().map(|camera| camera.report()).collect() })
}

/// A camera's state, today's counts, and who is inside each zone
#[utoipa::path(get, path = "/cameras/{name}", tag = "cameras", operation_id = "camera", params(("name" = String, Path)),
    responses((status = OK, description = "The camera", body = CameraReport)),
)]
pub async fn state(name: Path<String>, service: Data<Service>) -> Result<Json<CameraReport>, ApiError> {
    Ok(Json(service.cameras.find(&name)?.report()))
}

/// A camera's latest frame, drawn with its render
#[utoipa::path(get, path = "/cameras/{name}/snapshot.jpg", tag = "cameras",
    params(
        ("name" = String, Path),
        ("figures" = Option<bool>, Query, nullable = false, description = "`false` leaves the lines and zones undrawn; what is hidden stays hidden"),
    ),
    responses((status = OK, description = "The frame", content(
        // Generated clients know only the second.
        (inline(Jpeg) = "image/jpeg"), (inline(Jpeg) = "application/octet-stream"),
    ))),
)]
pub async fn snapshot(
    request: HttpRequest,
    name: Path<String>,
    trace: Trace,
    service: Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let camera = service.cameras.find(&name)?;
    // Other parameters are let through, since viewers add one to defeat caches.
    let with_figures = take(&mut query(&request), "figures")?.map_or(Ok(true), |text| text.parse());
    let with_figures = with_figures.map_err(|_| Code::BadOption.because("figures must be true or false"))?;
    let (jpeg, revision) = camera.snapshot(with_figures).await?;
    trace.set_revision(Some(revision));
    Ok(result_head("image/jpeg", &[]).body(reply_body(jpeg.into(), &service.outgoing)))
}

#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes the reply in OpenAPI")]
struct Jpeg(Vec<u8>);
