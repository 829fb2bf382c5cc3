//! `/inference`: a picture in, the result out.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use serde::Serialize;
use url::Position;
use utoipa::ToSchema;

use super::form::{Upload, UploadedPicture};
use super::outputs;
use super::reply_body::reply_body;
use super::request_body::RequestBody;
use super::service::Service;
use super::trace::{Trace, WARNING};
use super::upload::{self, PictureFile, PictureForm, PictureJson};
use crate::error::{Code, Result};
use crate::formats::{self, CocoResult, Document, JSON, Report, ResultFile, ResultWriter, Written, to_json};
use crate::options::{Format, Options};
use crate::pipeline::{Input, Job, Timings};
use crate::storage::{RelativePath, ResultPair, parse_url};

const DEFAULT_FILE_ID: &str = "test.png";
/// `/inference/FORMAT` is the same as `/inference?format=FORMAT`.
pub const FORMATS_WITH_PATHS: [Format; 3] = [Format::Png, Format::Jpeg, Format::Yolo];

type Pairs = Vec<(String, String)>;

/// The report, or with `format=coco` a list of results.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the reply in OpenAPI")]
enum Json {
    Report(Box<Report>),
    Coco(Vec<CocoResult>),
}

/// Segment a picture from the inputs folder
///
/// Writes `<stem>-seg.png` and `<stem>-seg.txt` at the same relative place under the outputs folder.
/// With a `render` that redacts, `overlay_url` leads to a copy that no other request can replace.
#[utoipa::path(
    get,
    path = "/inference",
    tag = "inference",
    params(
        ("file_id" = Option<String>, Query, nullable = false, description = "A path under the inputs folder; by default test.png"),
        ("url" = Option<String>, Query, nullable = false, description = "A picture to fetch instead, if the operator allows its host"),
    ),
    responses((status = OK, description = "The result, in the `format` asked for", content(
        (Json = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"), (String = "text/plain"),
    ))),
)]
pub async fn by_file_id(request: HttpRequest, trace: Trace, service: web::Data<Service>) -> Result<HttpResponse> {
    let mut pairs = query(&request);
    let file_id = take(&mut pairs, "file_id")?;
    let url = take_url(&mut pairs)?;
    let inference = InferenceRequest::new(service, trace, pairs)?;
    match (file_id, url) {
        (Some(_), Some(_)) => Err(Code::BadOption.because("give either file_id or url, not both")),
        (None, Some(url)) => inference.fetch(&url).await,
        (file_id, None) => {
            let file_id = file_id.unwrap_or(DEFAULT_FILE_ID.into());
            let name = RelativePath::new(&file_id)?;
            let inputs = inference.service.folders.inputs.clone();
            let wanted = name.clone();
            let file = web::block(move || inputs.open(&wanted)).await??;
            inference.answer(Input::File(file), file_id, Some(name)).await
        }
    }
}

/// Segment an uploaded picture
///
/// Send it in the multipart field `file` (or `image`), as the whole body, or as base64 in JSON.
/// Options may also be form fields, or members of the JSON.
/// The result picture gets an unguessable name under `/outputs/uploads/`, and expires.
#[utoipa::path(
    post,
    path = "/inference",
    tag = "inference",
    params(("url" = Option<String>, Query, nullable = false, description = "A picture to fetch instead, if the operator allows its host")),
    request_body(content(
        (PictureForm = "multipart/form-data"), (PictureFile = "application/octet-stream"), (PictureJson = "application/json"),
    )),
    responses((status = OK, description = "The result, in the `format` asked for", content(
        (Json = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"), (String = "text/plain"),
    ))),
)]
pub async fn by_upload(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse> {
    let Upload { mut pictures, fields } =
        upload::read(&request, RequestBody::open(&request, body, &service)?, &service.pipeline).await?;
    if pictures.len() > 1 {
        return Err(Code::BadRequest.because("the request has two pictures or more; send them to /inference/batch"));
    }
    let mut pairs = [query(&request), fields].concat();
    let url = take_url(&mut pairs)?;
    let inference = InferenceRequest::new(service, trace, pairs)?;
    let is_blank = |picture: &UploadedPicture| picture.file.as_ref().is_ok_and(Bytes::is_empty);
    match (pictures.pop(), url) {
        (Some(picture), None) => inference.answer(Input::Bytes(picture.file?), picture.file_id, None).await,
        (picture, Some(url)) if picture.as_ref().is_none_or(is_blank) => inference.fetch(&url).await,
        (_, Some(_)) => Err(Code::BadOption.because("send either a picture or a url, not both")),
        (None, None) => Err(Code::BadRequest
            .because("the form has no field \"file\", or the JSON no \"image\"; with curl, use -F file=@picture.jpg")),
    }
}

pub(super) fn query(request: &HttpRequest) -> Pairs {
    let by_path = request.app_data::<Format>().map(|format| ("format".into(), format.to_string()));
    url::form_urlencoded::parse(request.query_string().as_bytes()).into_owned().chain(by_path).collect()
}

/// Removes a parameter that says where the picture is, and so is none of the pipeline's options.
pub(super) fn take(pairs: &mut Pairs, wanted: &str) -> Result<Option<String>> {
    let mut values = pairs.extract_if(.., |(name, _)| name == wanted).map(|(_, value)| value);
    match (values.next(), values.next()) {
        (value, None) => Ok(value),
        _ => Err(Code::BadOption.because(format!("{wanted} is given twice; send one request for each picture"))),
    }
}

/// An empty one, as a form sends for a blank field, counts as none.
fn take_url(pairs: &mut Pairs) -> Result<Option<String>> {
    Ok(take(pairs, "url")?.filter(|url| !url.is_empty()))
}

/// The answer for one picture.
pub(super) struct Reply {
    media_type: &'static str,
    pub body: Bytes,
    timings: Timings,
    /// The codes of the warnings that the body has no place for.
    warnings: Vec<&'static str>,
}

/// A request, less its pictures.
pub(super) struct InferenceRequest {
    service: web::Data<Service>,
    trace: Trace,
    pub options: Options,
}

impl InferenceRequest {
    pub fn new(service: web::Data<Service>, trace: Trace, pairs: Pairs) -> Result<Self> {
        let catalog = &service.pipeline.catalog;
        let options = catalog.options(pairs)?;
        formats::check_for_pictures(&options)?;
        trace.set_model(&catalog.find(options.model.as_deref())?.name);
        Ok(Self { service, trace, options })
    }

    async fn fetch(self, url: &str) -> Result<HttpResponse> {
        let url = parse_url(url)?;
        // The password and the query are left out, because the query may be a signature.
        let file_id = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
        let file = self.service.download(url).await?;
        self.answer(Input::Bytes(file), file_id, None).await
    }

    async fn answer(self, input: Input, file_id: String, path: Option<RelativePath>) -> Result<HttpResponse> {
        let job = Job::open(&self.service.pipeline, self.options.clone())?;
        let Reply { media_type, body, timings, warnings } = self.reply(&job, input, file_id, path).await?;
        let stages = timings.by_name().map(|(stage, time)| format!("{stage};dur={:.1}", time.as_secs_f64() * 1e3));
        let mut response = HttpResponse::Ok();
        response.content_type(media_type);
        response.insert_header(("Cache-Control", "no-store"));
        response.insert_header(("Server-Timing", stages.join(", ")));
        for code in warnings {
            response.append_header((WARNING, code));
        }
        Ok(response.body(reply_body(body, &self.service.outgoing)))
    }

    /// `path` is the picture's place under the inputs folder, if it is from there.
    pub async fn reply(&self, job: &Job, input: Input, file_id: String, path: Option<RelativePath>) -> Result<Reply> {
        let outcome = job.run(input, formats::needs(&self.options), &self.trace.id).await?;
        let found = Arc::clone(&outcome.segmentation);
        let writer = ResultWriter { options: self.options.clone(), fonts: Arc::clone(&self.service.fonts), file_id };
        let Written { report, file, timings, permit } = writer.write(outcome).await?;
        self.service.metrics.observe_picture(&found, timings);

        let overlay_url = match file {
            Some(ResultFile::Document(Document { media_type, bytes })) => {
                let warnings = report.warnings().iter().map(|warning| warning.code).collect();
                return Ok(Reply { media_type, body: permit.attach(bytes), timings, warnings });
            }
            Some(ResultFile::Pair(pair)) => Some(self.store(pair, path).await?),
            None => None,
        };
        let report = report.finish(overlay_url, self.trace.started.elapsed());
        // A short report takes less time to write than to hand to a worker.
        let json =
            if report.is_large() { permit.on_worker(move |_| to_json(&report)).await? } else { to_json(&report)? };
        Ok(Reply { media_type: JSON, body: permit.attach(json), timings, warnings: Vec::new() })
    }

    /// Gives the URL of the stored picture.
    async fn store(&self, pair: ResultPair, input: Option<RelativePath>) -> Result<String> {
        let folders = Arc::clone(&self.service.folders);
        let is_private = self.options.render.redacts();
        let stored = web::block(move || folders.store(input.as_ref(), &pair, is_private)).await??;
        Ok(outputs::url(&self.trace.prefix, &stored))
    }
}
