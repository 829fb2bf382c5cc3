//! Every error as `{"error": ..., "code": ...}`, under the status that its code calls for.

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::{CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::middleware::Next;
use actix_web::{HttpResponse, ResponseError};
use seggate_vision::error::{Code, Error};

use crate::formats::ErrorBody;

pub fn status(code: Code) -> StatusCode {
    match code {
        Code::BadOption | Code::BadRequest | Code::ModelRefused => StatusCode::BAD_REQUEST,
        Code::Unauthorized => StatusCode::UNAUTHORIZED,
        Code::UrlNotAllowed => StatusCode::FORBIDDEN,
        Code::FileNotFound | Code::ModelNotFound | Code::JobNotFound | Code::CameraNotFound | Code::RouteNotFound => {
            StatusCode::NOT_FOUND
        }
        Code::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        Code::ClientTooSlow => StatusCode::REQUEST_TIMEOUT,
        Code::BodyTooLarge | Code::PictureTooLarge | Code::TooManyTiles | Code::VideoTooLong | Code::MemoryExceeded => {
            StatusCode::PAYLOAD_TOO_LARGE
        }
        Code::UnsupportedPicture | Code::UnsupportedVideo => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        Code::DamagedPicture | Code::DamagedVideo | Code::UrlFailed | Code::StreamFailed | Code::TooManyObjects => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        Code::Overloaded => StatusCode::TOO_MANY_REQUESTS,
        Code::Internal | Code::ModelFailed => StatusCode::INTERNAL_SERVER_ERROR,
        Code::FfmpegMissing => StatusCode::NOT_IMPLEMENTED,
        Code::UnsupportedModel | Code::BadBackendReply => StatusCode::BAD_GATEWAY,
        Code::BackendUnavailable | Code::CameraDown | Code::TooManyOpenFiles | Code::ShuttingDown => {
            StatusCode::SERVICE_UNAVAILABLE
        }
        Code::DeadlineExceeded => StatusCode::GATEWAY_TIMEOUT,
        Code::StorageFailed => StatusCode::INSUFFICIENT_STORAGE,
    }
}

/// An error as a reply.
#[derive(Clone, Debug, thiserror::Error)]
#[error(transparent)]
pub struct ApiError(#[from] pub Error);

impl ResponseError for ApiError {
    fn status_code(&self) -> StatusCode {
        status(self.0.code)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        match self.0.code {
            Code::Overloaded | Code::BackendUnavailable | Code::TooManyOpenFiles | Code::ShuttingDown => {
                response.insert_header((RETRY_AFTER, 1))
            }
            Code::Unauthorized => response.insert_header((WWW_AUTHENTICATE, "Bearer")),
            _ => &mut response,
        }
        .json(ErrorBody::from(&self.0))
    }
}

/// Gives the framework's own errors the same body. Their status and headers stay.
pub async fn as_json(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse> {
    const JSON: HeaderValue = HeaderValue::from_static("application/json");
    let response = next.call(request).await?.map_into_boxed_body();
    let status = response.status();
    if status.as_u16() < 400 || response.headers().get(CONTENT_TYPE) == Some(&JSON) {
        return Ok(response);
    }
    let method = response.request().method();
    let path = response.request().path();
    let error = match status {
        StatusCode::NOT_FOUND => Code::RouteNotFound.because(format!("there is no route {path:?}; /docs lists them")),
        StatusCode::METHOD_NOT_ALLOWED => Code::MethodNotAllowed.because(format!("{path:?} does not take {method}")),
        _ if status.is_client_error() => Code::BadRequest.because(status.to_string()),
        _ => Code::Internal.because(status.to_string()),
    };
    Ok(response.map_body(|head, _| -> BoxBody {
        head.headers.insert(CONTENT_TYPE, JSON);
        ApiError(error).error_response().into_body()
    }))
}
