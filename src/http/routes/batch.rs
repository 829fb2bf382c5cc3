//! `/inference/batch`: several pictures in, a result or an error for each.

use actix_web::{HttpRequest, HttpResponse, web};
use futures_util::stream;
use utoipa::ToSchema;

use super::answer::InferenceRequest;
use crate::error::{Code, Result};
use crate::formats::{ErrorBody, Report};
use crate::http::body::form::UploadedPicture;
use crate::http::body::json_list::{JsonList, OnFailure};
use crate::http::body::reply::json_reply;
use crate::http::body::request::RequestBody;
use crate::http::body::upload::{self, PictureFile};
use crate::http::query::query;
use crate::http::service::Service;
use crate::http::source::{Origin, RequestPicture};
use crate::http::trace::Trace;
use crate::options::Format;

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
struct BatchForm {
    #[schema(inline)]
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

/// Segment up to 64 uploaded pictures
///
/// Send them as several `file` parts, or as the list `images` in JSON. The options hold for all of them.
/// A picture that fails gets an error in its place, and the others are still answered.
#[utoipa::path(
    post,
    path = "/inference/batch",
    tag = "inference",
    request_body(content((BatchForm = "multipart/form-data"), (BatchJson = "application/json"))),
    responses((status = OK, description = "A report or an error for each picture", body = BatchReply)),
)]
pub async fn batch(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse> {
    let upload = upload::read(&request, RequestBody::open(&request, body, &service)?, &service.pipeline).await?;
    let inference = InferenceRequest::new(&service, &trace, [query(&request), upload.fields].concat())?;
    if inference.options.format != Format::Json {
        return Err(Code::BadOption.because("a batch is answered in JSON; give format=json, or use /inference"));
    }
    if upload.pictures.is_empty() {
        return Err(Code::BadRequest.because("there are no pictures; send \"file\" parts, or JSON with \"images\""));
    }
    let pictures = upload.pictures.into_iter().map(|UploadedPicture { file_id, file }| RequestPicture {
        service: service.clone(),
        file_id,
        origin: file.map(Origin::Upload),
    });
    let runner = service.retrying_runner(inference.options.clone(), &trace.id).await?;
    let mut list = JsonList::new(&service.pipeline, OnFailure::ListError)?;
    runner.run_all(stream::iter(pictures), inference, &mut list).await?;
    Ok(json_reply(list.finish_as_results(), &[], &service.outgoing))
}
