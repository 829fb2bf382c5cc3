//! `/inference`: a picture in, the result out.

use std::time::Instant;

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use url::{Position, Url};

use super::Service;
use super::document::{Document, JSON, Json, pieces, to_json};
use super::report::Report;
use super::trace::Trace;
use super::upload::{self, Form, PictureFile};
use crate::error::{Code, Result};
use crate::pipeline::{Folders, Options, Outcome, Source};
use crate::storage::Name;

const DEFAULT_FILE_ID: &str = "test.png";

type Pairs = Vec<(String, String)>;

/// Segment a picture from the inputs folder
///
/// Writes `<stem>-seg.png` and `<stem>-seg.txt` at the same relative place under the outputs folder.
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
    let (file_id, url) = (take(&mut pairs, "file_id")?, take_url(&mut pairs)?);
    let asked = Asked::new(service, trace, pairs)?;
    match (file_id, url) {
        (Some(_), Some(_)) => Err(Code::BadOption.because("give either file_id or url, not both")),
        (None, Some(url)) => asked.fetch(&url).await,
        (file_id, None) => {
            let file_id = file_id.unwrap_or(DEFAULT_FILE_ID.into());
            let name = Name::new(&file_id)?;
            let (inputs, wanted) = (asked.service.folders.inputs.clone(), name.clone());
            let file = web::block(move || inputs.open(&wanted)).await??;
            asked.answer(Source::File(file), file_id, Some(name)).await
        }
    }
}

/// Segment an uploaded picture
///
/// Send it in the multipart field `file` (or `image`), or as the whole body. Options may also be form fields.
/// The result picture gets an unguessable name under `/outputs/uploads/`, and expires.
#[utoipa::path(
    post,
    path = "/inference",
    tag = "inference",
    params(("url" = Option<String>, Query, nullable = false, description = "A picture to fetch instead, if the operator allows its host")),
    request_body(content((Form = "multipart/form-data"), (PictureFile = "application/octet-stream"))),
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
    let upload = upload::read(&request, body, &service).await?;
    let mut pairs = [query(&request), upload.fields].concat();
    let url = take_url(&mut pairs)?;
    let asked = Asked::new(service, trace, pairs)?;
    match (upload.picture, url) {
        (Some(picture), None) => {
            asked.answer(Source::Memory(picture), upload.file_name.unwrap_or("upload".into()), None).await
        }
        (picture, Some(url)) if picture.as_ref().is_none_or(Bytes::is_empty) => asked.fetch(&url).await,
        (_, Some(_)) => Err(Code::BadOption.because("send either a picture or a url, not both")),
        (None, None) => {
            Err(Code::BadRequest.because("the form has no field \"file\"; with curl, use -F file=@picture.jpg"))
        }
    }
}

fn query(request: &HttpRequest) -> Pairs {
    url::form_urlencoded::parse(request.query_string().as_bytes()).into_owned().collect()
}

/// Removes a parameter that says where the picture is, and so is none of the pipeline's options.
fn take(pairs: &mut Pairs, wanted: &str) -> Result<Option<String>> {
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

/// A request, less its picture.
struct Asked {
    service: web::Data<Service>,
    trace: Trace,
    options: Options,
}

impl Asked {
    fn new(service: web::Data<Service>, trace: Trace, pairs: Pairs) -> Result<Self> {
        let options = service.pipeline.options(pairs)?;
        trace.set_model(&service.pipeline.catalog.find(options.model.as_deref())?.name);
        Ok(Self { service, trace, options })
    }

    async fn fetch(self, url: &str) -> Result<HttpResponse> {
        let url = Url::parse(url)
            .map_err(|why| Code::BadOption.because(format!("url must be like https://host/a.jpg: {why}")))?;
        // Without the password and the query, which may be a signature.
        let file_id = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
        let (limits, mut hold) = (self.service.pipeline.limits, self.service.pipeline.admission.growing_hold());
        let file = self
            .service
            .downloads
            .fetch(url, |length| limits.check_body(length).and_then(|()| hold.grow_to(length)))
            .await?;
        self.answer(Source::Memory(hold.around(file)), file_id, None).await
    }

    /// `input` is the picture's name under the inputs folder, if it is from there.
    async fn answer(self, source: Source, file_id: String, input: Option<Name>) -> Result<HttpResponse> {
        let Self { service, trace, options } = self;
        let (outcome, memory) = service.pipeline.run(source, &options, &trace.id).await?;
        service.metrics.observe_stages(&outcome);
        let stages =
            outcome.timings.by_name().map(|(stage, time)| format!("{stage};dur={:.1}", time.as_secs_f64() * 1e3));

        // Files block, and with masks or an inline picture the JSON is megabytes long.
        let started = trace.started;
        let write = move || {
            let document = document(outcome, &options, file_id, input, &service.folders, started);
            document.map(|Document { media_type, bytes }| (media_type, memory.around(bytes)))
        };
        let (media_type, body) = web::block(write).await??;
        Ok(HttpResponse::Ok()
            .content_type(media_type)
            .insert_header(("Cache-Control", "no-store"))
            .insert_header(("Server-Timing", stages.join(", ")))
            .body(pieces(body)))
    }
}

fn document(
    mut outcome: Outcome,
    options: &Options,
    file_id: String,
    input: Option<Name>,
    folders: &Folders,
    started: Instant,
) -> Result<Document> {
    if let Some(document) = Document::take(&mut outcome, options, &file_id)? {
        return Ok(document);
    }
    if options.stores() {
        folders.store(input.as_ref(), &mut outcome)?;
    }
    Ok(Document {
        media_type: JSON,
        bytes: to_json(&Report::new(&mut outcome, options.masks, file_id, started.elapsed()))?,
    })
}
