//! `/inference/batch`: several pictures in, a result or an error for each.

use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::stream;
use seggate_engine::options::Format;
use seggate_vision::error::{Code, Result};
use utoipa::ToSchema;

use super::answer::InferenceRequest;
use crate::formats::{ErrorBody, Report};
use crate::http::body::form::{MAX_PICTURES, UploadedPicture};
use crate::http::body::json_list::{JsonList, OnFailure};
use crate::http::body::reply::json_reply;
use crate::http::body::request::RequestBody;
use crate::http::body::upload::{self, PictureFile};
use crate::http::error::ApiError;
use crate::http::query::query;
use crate::http::service::Service;
use crate::http::source::{Origin, RequestPicture};
use crate::http::trace::Trace;

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
struct BatchForm {
    #[schema(inline, required = false)]
    file: Vec<PictureFile>,
}

/// Options may stand beside `images`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
struct BatchJson {
    /// Each picture file as base64, or as a data URL.
    images: Vec<String>,
}

#[derive(serde::Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the reply in OpenAPI")]
enum BatchResult {
    Report(Box<Report>),
    Error(ErrorBody),
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the reply in OpenAPI")]
struct BatchReply {
    /// In the order of the pictures.
    results: Vec<BatchResult>,
}

/// Segment up to 64 pictures
///
/// Send them as several `file` parts, or as the list `images` in JSON. The options hold for all of them.
/// A picture that fails gets an error in its place, and the others are still answered.
#[utoipa::path(
    post,
    path = "/inference/batch",
    tag = "inference",
    params(("url" = Option<Vec<String>>, Query, nullable = false, description = "Pictures to fetch, after those that are sent, if the operator allows their hosts")),
    request_body(content((BatchForm = "multipart/form-data"), (BatchJson = "application/json"))),
    responses((status = OK, description = "A report or an error for each picture", body = BatchReply)),
)]
pub async fn batch(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let upload = upload::read(&request, RequestBody::open(&request, body, &service)?, &service.segmenter).await?;
    let mut pairs = [query(&request), upload.fields].concat();
    let urls: Vec<String> =
        pairs.extract_if(.., |(name, _)| name == "url").map(|(_, url)| url).filter(|url| !url.is_empty()).collect();
    let inference = InferenceRequest::new(&service, &trace, pairs)?;
    if inference.options.format != Format::Json {
        return Err(Code::BadOption.because("a batch is answered in JSON; give format=json, or use /inference").into());
    }
    // A POST with no body has one empty picture.
    let is_wanted =
        |picture: &UploadedPicture| urls.is_empty() || !picture.file.as_ref().is_ok_and(|file| file.is_empty());
    let uploaded = upload.pictures.into_iter().filter(is_wanted).map(|UploadedPicture { file_id, file }| {
        RequestPicture { service: service.clone(), file_id, origin: file.map(Origin::Upload) }
    });
    let pictures: Vec<_> =
        uploaded.chain(urls.iter().map(|url| RequestPicture::at_url(service.clone(), url))).collect();
    if pictures.is_empty() {
        return Err(Code::BadRequest
            .because("there are no pictures; send \"file\" parts, JSON with \"images\", or url")
            .into());
    }
    if pictures.len() > MAX_PICTURES {
        return Err(Code::BadRequest.because(format!("a request takes {MAX_PICTURES} pictures at most")).into());
    }
    let runner = service.retrying_runner(inference.options.clone(), &trace.id).await?;
    let mut list = JsonList::new(&service.segmenter, OnFailure::ListError)?;
    runner.run_all(stream::iter(pictures), inference, &mut list).await?;
    trace.set_revision(runner.revision());
    Ok(json_reply(list.finish_as_results(), &[], &service.outgoing))
}
