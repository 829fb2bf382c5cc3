//! `/inference/batch`: several pictures in, a result or an error for each.

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::RwLock;
use utoipa::ToSchema;

use super::form::UploadedPicture;
use super::inference::{InferenceRequest, query};
use super::json_list::JsonList;
use super::reply_body::json_reply;
use super::request_body::RequestBody;
use super::service::Service;
use super::trace::Trace;
use super::upload::{self, PictureFile};
use crate::error::{Code, Error, Result};
use crate::formats::{ErrorBody, Report};
use crate::options::Format;
use crate::pipeline::{Input, Job};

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
    let inference = InferenceRequest::new(service.clone(), trace, [query(&request), upload.fields].concat())?;
    if inference.options.format != Format::Json {
        return Err(Code::BadOption.because("a batch is answered in JSON; give format=json, or use /inference"));
    }
    if upload.pictures.is_empty() {
        return Err(Code::BadRequest.because("there are no pictures; send \"file\" parts, or JSON with \"images\""));
    }
    let batch =
        Batch { job: Job::open(&service.pipeline, inference.options.clone())?, inference, turn: RwLock::new(None) };
    let results = stream::iter(upload.pictures).map(|picture| batch.result(picture));
    let mut results = results.buffered(service.pipeline.limits.share_of_running());
    let mut list = JsonList::new(&service.pipeline)?;
    while let Some(result) = results.next().await {
        list.push_or_error(result)?;
    }
    Ok(json_reply(list.finish_as_results(), &service.outgoing))
}

struct Batch {
    inference: InferenceRequest,
    job: Job,
    /// Pictures that run together share this, and one that runs alone has it to itself. It holds the refusal of a
    /// picture that was turned away even then, which the rest need not wait for.
    turn: RwLock<Option<Error>>,
}

impl Batch {
    /// A picture that is turned away may have waited for its own batch's memory, so it is tried again alone.
    async fn result(&self, picture: UploadedPicture) -> Result<Bytes> {
        let file = picture.file?;
        let attempt = async |refusal: Option<Error>| match refusal {
            Some(refusal) => Err(refusal),
            None => Ok(self
                .inference
                .reply(&self.job, Input::Bytes(file.clone()), picture.file_id.clone(), None)
                .await?
                .body),
        };
        let is_refusal = |error: &Error| error.code == Code::Overloaded;

        let together = self.turn.read().await;
        let result = attempt(together.clone()).await;
        drop(together);
        if !result.as_ref().is_err_and(is_refusal) {
            return result;
        }
        let mut alone = self.turn.write().await;
        let result = attempt(alone.clone()).await;
        *alone = result.clone().err().filter(is_refusal);
        result
    }
}
