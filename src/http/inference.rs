//! `/inference`: a picture in, the result out.

use std::time::Instant;

use actix_web::{HttpRequest, HttpResponse, web};

use super::report::Report;
use super::upload::{self, Form, PictureFile};
use crate::error::{Code, Result};
use crate::pipeline::{Format, Options, Outcome, Pipeline, Rendered, Source};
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
        (Report = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"),
    ))),
)]
pub async fn by_file_id(request: HttpRequest, pipeline: web::Data<Pipeline>) -> Result<HttpResponse> {
    let started = Instant::now();
    let (mut file_ids, pairs): (Vec<_>, Vec<_>) = query(&request).partition(|(name, _)| name == "file_id");
    let file_id = file_ids.pop().map_or(DEFAULT_FILE_ID.into(), |(_, value)| value);
    if !file_ids.is_empty() {
        return Err(Code::BadOption.because("file_id is given twice; send one request for each picture"));
    }
    let options = pipeline.defaults.with(pairs)?;
    answer(pipeline, Source::Input(Name::new(&file_id)?), options, file_id, started).await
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
        (Report = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"),
    ))),
)]
pub async fn by_upload(
    request: HttpRequest,
    body: web::Payload,
    pipeline: web::Data<Pipeline>,
) -> Result<HttpResponse> {
    let started = Instant::now();
    let upload = upload::read(&request, body, &pipeline.limits).await?;
    let options = pipeline.defaults.with(query(&request).chain(upload.fields))?;
    let file_id = upload.file_name.unwrap_or_else(|| "upload".into());
    answer(pipeline, Source::Upload(upload.picture), options, file_id, started).await
}

fn query(request: &HttpRequest) -> impl Iterator<Item = (String, String)> {
    url::form_urlencoded::parse(request.query_string().as_bytes()).into_owned()
}

async fn answer(
    pipeline: web::Data<Pipeline>,
    source: Source,
    options: Options,
    file_id: String,
    started: Instant,
) -> Result<HttpResponse> {
    let format = options.format;
    let outcome = pipeline.run(source, options).await?;
    // With masks or an inline picture, the JSON is megabytes long.
    let (media_type, body) = web::block(move || body(outcome, format, file_id, started)).await??;
    Ok(HttpResponse::Ok().content_type(media_type).insert_header(("Cache-Control", "no-store")).body(body))
}

fn body(outcome: Outcome, format: Format, file_id: String, started: Instant) -> Result<(&'static str, Vec<u8>)> {
    match (format, outcome) {
        (Format::Png, Outcome { picture: Rendered::Encoded(file), .. }) => Ok(("image/png", file)),
        (Format::Jpeg, Outcome { picture: Rendered::Encoded(file), .. }) => Ok(("image/jpeg", file)),
        (_, outcome) => {
            let json = serde_json::to_vec(&Report::new(outcome, file_id, started.elapsed()));
            Ok(("application/json", json.map_err(|cause| Code::Internal.because(cause.to_string()))?))
        }
    }
}
