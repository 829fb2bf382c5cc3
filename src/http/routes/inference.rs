//! `/inference`: a picture in, the result out.

use std::sync::Arc;

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use seggate_engine::options::Format;
use seggate_engine::pipeline::{RetryPolicy, Runner};
use seggate_vision::error::{Code, Result};
use serde::Serialize;
use utoipa::ToSchema;

use super::answer::{Answer, InferenceRequest};
use crate::formats::{CocoResult, Report};
use crate::http::body::form::{Upload, UploadedPicture};
use crate::http::body::reply::{reply_body, result_head};
use crate::http::body::request::RequestBody;
use crate::http::body::upload::{self, Form, PictureFile, PictureJson};
use crate::http::error::ApiError;
use crate::http::query::{Pairs, query, take};
use crate::http::service::Service;
use crate::http::source::{Origin, RequestPicture};
use crate::http::trace::Trace;
use crate::storage::RelativePath;

const DEFAULT_FILE_ID: &str = "test.png";
const NO_PICTURE: &str =
    "the form has no field \"file\", or the JSON no \"image\"; with curl, use -F file=@picture.jpg";
/// `/inference/FORMAT` is the same as `/inference?format=FORMAT`.
pub const FORMATS_WITH_PATHS: [Format; 3] = [Format::Png, Format::Jpeg, Format::Yolo];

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
        (Json = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"), (String = "text/plain"), (Object = "application/geo+json"),
    ))),
)]
pub async fn by_file_id(
    request: HttpRequest,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let mut pairs = query(&request);
    let file_id = take(&mut pairs, "file_id")?;
    let url = take_url(&mut pairs)?;
    let inference = InferenceRequest::new(&service, &trace, pairs)?;
    let picture = match (file_id, url) {
        (Some(_), Some(_)) => return Err(Code::BadOption.because("give either file_id or url, not both").into()),
        (None, Some(url)) => RequestPicture::at_url(service, &url),
        (file_id, None) => {
            let file_id = file_id.unwrap_or(DEFAULT_FILE_ID.into());
            RequestPicture { service, origin: RelativePath::new(&file_id).map(Origin::Input), file_id }
        }
    };
    answer(inference, picture, &trace).await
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
        (Form = "multipart/form-data"), (PictureFile = "application/octet-stream"), (PictureJson = "application/json"),
    )),
    responses((status = OK, description = "The result, in the `format` asked for", content(
        (Json = "application/json"), (PictureFile = "image/png"), (PictureFile = "image/jpeg"), (String = "text/plain"), (Object = "application/geo+json"),
    ))),
)]
pub async fn by_upload(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let Upload { mut pictures, fields } =
        upload::read(&request, RequestBody::open(&request, body, &service)?, &service.segmenter).await?;
    if pictures.len() > 1 {
        return Err(Code::BadRequest
            .because("the request has two pictures or more; send them to /inference/batch")
            .into());
    }
    let mut pairs = [query(&request), fields].concat();
    let url = take_url(&mut pairs)?;
    let inference = InferenceRequest::new(&service, &trace, pairs)?;
    let is_blank = |picture: &UploadedPicture| picture.file.as_ref().is_ok_and(Bytes::is_empty);
    let picture = match (pictures.pop(), url) {
        (Some(UploadedPicture { file_id, file }), None) => {
            RequestPicture { service, file_id, origin: file.map(Origin::Upload) }
        }
        (picture, Some(url)) if picture.as_ref().is_none_or(is_blank) => RequestPicture::at_url(service, &url),
        (_, Some(_)) => return Err(Code::BadOption.because("send either a picture or a url, not both").into()),
        (None, None) => return Err(Code::BadRequest.because(NO_PICTURE).into()),
    };
    answer(inference, picture, &trace).await
}

/// An empty one, as a form sends for a blank field, counts as none.
fn take_url(pairs: &mut Pairs) -> Result<Option<String>> {
    Ok(take(pairs, "url")?.filter(|url| !url.is_empty()))
}

async fn answer(
    inference: Arc<InferenceRequest>,
    picture: RequestPicture,
    trace: &Trace,
) -> Result<HttpResponse, ApiError> {
    let (service, input) = (picture.service.clone(), picture.input());
    let run = async {
        let runner = Runner::open(&service.segmenter, inference.options.clone(), RetryPolicy::never(), &trace.id)?;
        let answer = Arc::clone(&runner).run_one(picture.into(), Arc::clone(&inference)).await;
        answer.inspect(|_| trace.set_revision(runner.revision()))
    };
    let answered = run.await;
    if let (Err(_), Some(input)) = (&answered, &input) {
        inference.withdraw_earlier(input).await;
    }
    let Answer { media_type, body, timings, warnings } = answered?;
    let stages = timings.by_name().map(|(stage, time)| format!("{stage};dur={:.1}", time.as_secs_f64() * 1e3));
    let mut head = result_head(media_type, &warnings);
    Ok(head.insert_header(("Server-Timing", stages.join(", "))).body(reply_body(body, &service.outgoing)))
}
