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
use crate::http::access::Access;
use crate::http::error::ApiError;
use crate::http::large_file::LargeFile;
use crate::http::query::{query, take};
use crate::http::service::Service;
use crate::http::trace::Trace;
use crate::runs::jobs::{Order, Owner, Record, State};
use crate::storage::RelativePath;

const PAGE_LENGTH: usize = 100;

#[derive(Serialize, ToSchema)]
struct JobList {
    jobs: Vec<Status>,
}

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
    /// The revision of the model that has done the job.
    revision: Option<String>,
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
/// windows. The job shares the model with ordinary requests, and outlives the gateway that has accepted it.
#[utoipa::path(
    post,
    path = "/jobs",
    tag = "jobs",
    operation_id = "submit_job",
    params(
        ("file_id" = Option<String>, Query, nullable = false, description = "A path under the inputs folder, in place of an upload"),
        ("url" = Option<String>, Query, nullable = false, description = "A file to fetch instead, if the operator allows its host"),
    ),
    request_body(content((VideoForm = "multipart/form-data"), (VideoFile = "application/octet-stream"))),
    responses((status = ACCEPTED, description = "The job, whose address is in `Location`", body = Status)),
)]
pub async fn submit(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
    access: web::Data<Access>,
) -> Result<HttpResponse, ApiError> {
    service.jobs.check_queue()?;
    let (file, pairs) = LargeFile::posted(&request, body, &service).await?;
    let catalog = &service.segmenter.catalog;
    file.check_kind(&catalog.options(pairs.clone())?, &service).await?;
    let (input, upload, disk) = file.into_parts()?;
    let order = Order::new(catalog, pairs, input, owner(&request, &access), trace.id.clone()).await?;
    trace.set_model(&catalog.find(order.options(catalog)?.model.as_deref())?.name);
    let id = service.jobs.submit(order, upload, disk).await?;
    let location = format!("{}/jobs/{}", trace.prefix, id.simple());
    Ok(HttpResponse::Accepted().insert_header(("Location", location)).json(Status::new(id, Record::default(), &trace)))
}

/// The caller's jobs, newest first
///
/// It gives up to 100 of the jobs that were submitted with the same API key. A gateway with no keys lists none.
#[utoipa::path(
    get,
    path = "/jobs",
    tag = "jobs",
    operation_id = "list_jobs",
    params(("after" = Option<String>, Query, nullable = false, description = "The last id of the page before")),
    responses((status = OK, description = "The jobs", body = JobList)),
)]
pub async fn list(
    request: HttpRequest,
    trace: Trace,
    service: web::Data<Service>,
    access: web::Data<Access>,
) -> Result<HttpResponse, ApiError> {
    let is_off =
        || Code::RouteNotFound.because("jobs are listed only with --api-keys, since an id is otherwise a secret");
    let owner = owner(&request, &access).ok_or_else(is_off)?;
    let after = take(&mut query(&request), "after")?.as_deref().map(parse_id).transpose()?;
    let jobs = service.jobs.list(&owner, after, PAGE_LENGTH).await?;
    let jobs = jobs.into_iter().map(|(id, record)| Status::new(id, record, &trace)).collect();
    Ok(HttpResponse::Ok().insert_header(("Cache-Control", "no-store")).json(JobList { jobs }))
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

pub(super) fn owner(request: &HttpRequest, access: &Access) -> Option<Owner> {
    access.key_in(request.headers(), None).map(Owner::of_key)
}

pub(super) fn parse_id(text: &str) -> Result<Uuid> {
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
