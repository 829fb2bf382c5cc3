//! `/inference`: a picture in, the result out.

use std::time::Instant;

use actix_web::{HttpRequest, HttpResponse, web};

use super::document::{Document, JSON, Json, to_json};
use super::report::Report;
use super::upload::{self, Form, PictureFile};
use crate::error::{Code, Result};
use crate::pipeline::{Folders, Options, Outcome, Pipeline, Source};
use crate::storage::Name;

const DEFAULT_FILE_ID: &str = "test.png";

/// Segment a picture from the inputs folder
///
/// Writes `<stem>-seg.png` and `<stem>-seg.txt` at the same relative place under the outputs folder.
#[utoipa::path(
    get,
    path = "/inference",
    tag = "inference",
    params(("file_id" = Option<String>, Query, nullable = false, example = "test.png",
        description = "A path under the inputs folder; by default test.png")),
    responses((status = OK, description = "The result, in the `format` asked for", content(
        (Json = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"), (String = "text/plain"),
    ))),
)]
pub async fn by_file_id(
    request: HttpRequest,
    pipeline: web::Data<Pipeline>,
    folders: web::Data<Folders>,
) -> Result<HttpResponse> {
    let started = Instant::now();
    let (mut file_ids, pairs): (Vec<_>, Vec<_>) = query(&request).partition(|(name, _)| name == "file_id");
    let file_id = file_ids.pop().map_or(DEFAULT_FILE_ID.into(), |(_, value)| value);
    if !file_ids.is_empty() {
        return Err(Code::BadOption.because("file_id is given twice; send one request for each picture"));
    }
    let options = pipeline.defaults.with(pairs)?;
    let name = Name::new(&file_id)?;
    let file = {
        let (folders, name) = (folders.clone(), name.clone());
        web::block(move || folders.inputs.open(&name)).await??
    };
    Asked { started, options, file_id, input: Some(name) }.answer(Source::File(file), pipeline, folders).await
}

/// Segment an uploaded picture
///
/// Send it in the multipart field `file` (or `image`), or as the whole body. Options may also be form fields.
/// The result picture gets an unguessable name under `/outputs/uploads/`, and expires.
#[utoipa::path(
    post,
    path = "/inference",
    tag = "inference",
    request_body(content((Form = "multipart/form-data"), (PictureFile = "application/octet-stream"))),
    responses((status = OK, description = "The result, in the `format` asked for", content(
        (Json = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"), (String = "text/plain"),
    ))),
)]
pub async fn by_upload(
    request: HttpRequest,
    body: web::Payload,
    pipeline: web::Data<Pipeline>,
    folders: web::Data<Folders>,
) -> Result<HttpResponse> {
    let started = Instant::now();
    let upload = upload::read(&request, body, &pipeline.limits).await?;
    let options = pipeline.defaults.with(query(&request).chain(upload.fields))?;
    let file_id = upload.file_name.unwrap_or_else(|| "upload".into());
    Asked { started, options, file_id, input: None }.answer(Source::Memory(upload.picture), pipeline, folders).await
}

fn query(request: &HttpRequest) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(request.query_string().as_bytes()).into_owned()
}

/// A request, less its picture.
struct Asked {
    started: Instant,
    options: Options,
    file_id: String,
    /// The picture's name under the inputs folder, if it is from there.
    input: Option<Name>,
}

impl Asked {
    async fn answer(
        self,
        source: Source,
        pipeline: web::Data<Pipeline>,
        folders: web::Data<Folders>,
    ) -> Result<HttpResponse> {
        let outcome = pipeline.run(source, &self.options).await?;
        // Files block, and with masks or an inline picture the JSON is megabytes long.
        let Document { media_type, bytes } = web::block(move || self.document(outcome, &folders)).await??;
        Ok(HttpResponse::Ok().content_type(media_type).insert_header(("Cache-Control", "no-store")).body(bytes))
    }

    fn document(self, mut outcome: Outcome, folders: &Folders) -> Result<Document> {
        if let Some(document) = Document::take(&mut outcome, &self.options, &self.file_id)? {
            return Ok(document);
        }
        if self.options.stores() {
            folders.store(self.input.as_ref(), &mut outcome)?;
        }
        let report = Report::new(outcome, self.options.masks, self.file_id, self.started.elapsed());
        Ok(Document { media_type: JSON, bytes: to_json(&report)? })
    }
}
