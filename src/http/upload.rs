//! Reads a POST's body: a multipart form, or the picture itself.

use actix_multipart::{Multipart, MultipartError};
use actix_web::error::PayloadError;
use actix_web::http::header::ContentLength;
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt};
use utoipa::ToSchema;

use crate::error::{Code, Error, Result};
use crate::pipeline::Limits;

const PICTURE_FIELDS: [&str; 2] = ["file", "image"];
const MAX_FIELDS: usize = 100;
const MAX_FIELD_BYTES: usize = 64 << 10;

/// A JPEG, PNG, WebP, TIFF, BMP or GIF file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct PictureFile(Vec<u8>);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct Form {
    #[schema(inline)]
    file: PictureFile,
}

#[derive(Default)]
pub struct Upload {
    pub picture: Bytes,
    pub file_name: Option<String>,
    /// The form's other fields.
    pub fields: Vec<(String, String)>,
}

pub async fn read(request: &HttpRequest, body: web::Payload, limits: &Limits) -> Result<Upload> {
    let max_bytes = limits.body_bytes;
    if request.get_header::<ContentLength>().is_some_and(|length| length.0 as u64 > max_bytes) {
        return Err(limits.body_too_large());
    }
    let mut received = 0;
    let body = body.map(move |chunk| {
        received += chunk.as_ref().map_or(0, Bytes::len) as u64;
        if received > max_bytes { Err(PayloadError::Overflow) } else { chunk }
    });
    let explain = |cause: MultipartError| match cause {
        MultipartError::Payload(PayloadError::Overflow) => limits.body_too_large(),
        cause => Code::BadRequest.because(format!("the body cannot be read: {cause}")),
    };
    if request.content_type().eq_ignore_ascii_case("multipart/form-data") {
        read_form(Multipart::new(request.headers(), body), explain).await
    } else {
        Ok(Upload { picture: gather(body).await.map_err(|cause| explain(cause.into()))?, ..Upload::default() })
    }
}

async fn read_form(mut form: Multipart, explain: impl Fn(MultipartError) -> Error) -> Result<Upload> {
    let refuse = |why: String| Err(Code::BadRequest.because(why));
    let (mut picture, mut fields) = (None, Vec::new());
    while let Some(field) = form.try_next().await.map_err(&explain)? {
        let name = field.name().unwrap_or_default().to_owned();
        let file_name = field.content_disposition().and_then(|header| header.get_filename()).map(str::to_owned);
        let bytes = gather(field).await.map_err(&explain)?;
        if PICTURE_FIELDS.contains(&name.as_str()) {
            if picture.replace((bytes, file_name)).is_some() {
                return refuse("the form has two pictures; send one request for each".into());
            }
        } else if file_name.is_some() && std::str::from_utf8(&bytes).is_err() {
            return refuse(format!("the picture belongs in the form field \"file\", not {name:?}"));
        } else if bytes.len() > MAX_FIELD_BYTES || fields.len() == MAX_FIELDS {
            return refuse(format!("a form takes {MAX_FIELDS} options of {MAX_FIELD_BYTES} bytes at most"));
        } else {
            fields.push((name, String::from_utf8_lossy(&bytes).into_owned()));
        }
    }
    match picture {
        Some((picture, file_name)) => Ok(Upload { picture, file_name, fields }),
        None => refuse("the form has no field \"file\"; with curl, use -F file=@picture.jpg".into()),
    }
}

async fn gather<E>(chunks: impl Stream<Item = Result<Bytes, E>>) -> Result<Bytes, E> {
    Ok(chunks.try_collect::<BytesMut>().await?.freeze())
}
