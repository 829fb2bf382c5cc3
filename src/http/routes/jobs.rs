//! `/jobs`: submit a video or a large picture, and come back for its results.

use actix_web::{HttpRequest, HttpResponse, web};
use seggate_vision::error::{Code, Result};
use seggate_vision::warning::Warning;
use serde::Serialize;
use serde_json::{Map, Value};
use utoipa::ToSchema;
use uuid::Uuid;

use super::outputs;
use super::video::{VideoFile, VideoForm};
use crate::formats::{CountsReport, WarningSchema};
use crate::http::error::ApiError;
use crate::http::large_file::LargeFile;
use crate::http::service::Service;
use crate::http::trace::Trace;
use crate::runs::jobs::{Record, State, Work};
use crate::storage::{RelativePath, ResultStore};

#[derive(Serialize, ToSchema)]
#[schema(as = Job)]
struct Status {
    id: String,
    state: State,
    /// In frames, or in a raster's rows of tiles.
    done: u64,
    /// It is null until it is known. A video's is an estimate until the job is done.
    #[schema(required)]
    total: Option<u64>,
    #[serde(flatten)]
    #[schema(inline, value_type = Outcome)]
    outcome: Map<String, Value>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the reply in OpenAPI")]
struct Outcome {
    /// A JSON line for each frame or for the picture; with `format=mot`, that text.
    lines_url: Option<String>,
    /// The result video or picture.
    overlay_url: Option<String>,
    /// The GeoJSON, or the labels that `format` asks for.
    result_url: Option<String>,
    /// These two place a georeferenced overlay on the map, if they are saved beside it as `.pgw` and `.png.aux.xml`.
    world_file_url: Option<String>,
    aux_xml_url: Option<String>,
    counts_url: Option<String>,
    events_url: Option<String>,
    tracks_url: Option<String>,
    counts: Option<CountsReport>,
    frames: Option<u64>,
    /// How many objects a raster's GeoJSON has.
    features: Option<u64>,
    #[schema(value_type = Option<Vec<WarningSchema>>)]
    warnings: Option<Vec<Warning>>,
    /// Why it has failed.
    error: Option<String>,
    code: Option<String>,
}

/// Submit a video or a large picture
///
/// It takes what `/video` and `/inference` take, and answers once the file has arrived. A TIFF of any size is read by
/// windows. The job gives way to ordinary requests, and its results expire as those of uploads do.
#[utoipa::path(
    post,
    path = "/jobs",
    tag = "jobs",
    operation_id = "submit_job",
    params(
        ("file_id" = Option<String>, Query, nullable = false, description = "A path under the inputs folder, in place of an upload"),
        ("url" = Option<String>, Query, nullable = false, description = "A file to fetch instead, if the operator allows its host"),
    ),
    request_body(content((Option<VideoForm> = "multipart/form-data"), (Option<VideoFile> = "application/octet-stream"))),
    responses((status = ACCEPTED, description = "The job, whose address is in `Location`", body = Status)),
)]
pub async fn submit(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    service.jobs.check_room()?;
    let (file, pairs) = LargeFile::posted(&request, body, &service).await?;
    let options = service.segmenter.catalog.options(pairs)?;
    trace.set_model(&service.segmenter.catalog.find(options.model.as_deref())?.name);
    let start = |progress| {
        let (tools, store) = (service.tools.clone(), ResultStore::expiring(&service.folders.expiring));
        let work = Work { tools, options, request_id: trace.id.clone(), store, progress };
        let source = file.into_source(service.clone().into_inner(), None);
        async { work.run(source.await?).await }
    };
    let id = service.jobs.submit(start).await?;
    let location = format!("{}/jobs/{}", trace.prefix, id.simple());
    Ok(HttpResponse::Accepted().insert_header(("Location", location)).json(Status::new(id, Record::default(), &trace)))
}

/// A job's state, and then its results
///
/// Any gateway that shares the outputs store answers.
#[utoipa::path(
    get,
    path = "/jobs/{id}",
    tag = "jobs",
    operation_id = "get_job",
    params(("id" = String, Path)),
    responses((status = OK, description = "The job", body = Status)),
)]
pub async fn status(
    id: web::Path<String>,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let id = parse_id(&id)?;
    let record = service.jobs.record(id).await?;
    Ok(HttpResponse::Ok().insert_header(("Cache-Control", "no-store")).json(Status::new(id, record, &trace)))
}

/// Stop a job, and remove its results
#[utoipa::path(
    delete,
    path = "/jobs/{id}",
    tag = "jobs",
    operation_id = "delete_job",
    params(("id" = String, Path)),
    responses((status = NO_CONTENT, description = "It is gone")),
)]
pub async fn delete(id: web::Path<String>, service: web::Data<Service>) -> Result<HttpResponse, ApiError> {
    service.jobs.delete(parse_id(&id)?).await?;
    Ok(HttpResponse::NoContent().finish())
}

fn parse_id(text: &str) -> Result<Uuid> {
    Uuid::try_parse(text).map_err(|_| Code::JobNotFound.because("there is no such job; POST /jobs gives its id"))
}

impl Status {
    fn new(id: Uuid, Record { state, done, total, files, facts }: Record, trace: &Trace) -> Self {
        let address = |(field, name): (String, String)| {
            Some((field, outputs::url(&trace.prefix, &RelativePath::new(name).ok()?).into()))
        };
        let addresses = files.into_iter().filter(|_| state == State::Done).filter_map(address);
        Self { id: id.simple().to_string(), state, done, total, outcome: addresses.chain(facts).collect() }
    }
}
