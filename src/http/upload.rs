//! Reads a POST's body: a multipart form, or the picture itself.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use actix_multipart::{Field, Multipart, MultipartError};
use actix_web::error::PayloadError;
use actix_web::http::header::{
    CONTENT_DISPOSITION, CONTENT_TYPE, ContentDisposition, ContentLength, HeaderMap, HeaderValue,
};
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt};
use tokio::time::{Instant, timeout_at};
use utoipa::ToSchema;

use super::Service;
use crate::error::{Code, Error, Result};
use crate::pipeline::{Hold, Limits};

const PICTURE_FIELDS: [&str; 2] = ["file", "image"];
const MAX_FIELDS: usize = 100;
const MAX_FIELD_BYTES: usize = 64 << 10;
/// A client has `--client-timeout` for each so many bytes, so a large file on a slow link still gets through.
const PACE_BYTES: u64 = 64 << 10;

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
    /// `None` for a form without one.
    pub picture: Option<Bytes>,
    pub file_name: Option<String>,
    /// The form's other fields.
    pub fields: Vec<(String, String)>,
}

pub async fn read(request: &HttpRequest, body: web::Payload, service: &Service) -> Result<Upload> {
    if !request.content_type().eq_ignore_ascii_case("multipart/form-data") {
        return Ok(Upload { picture: Some(whole(request, body, service).await?), ..Upload::default() });
    }
    let (body, count) = open(request, body, service)?;
    let (picture, upload) = read_form(Multipart::new(&as_mixed(request), body)).await?;
    Ok(Upload { picture: picture.map(count), ..upload })
}

/// The body as it is.
pub async fn whole(request: &HttpRequest, body: web::Payload, service: &Service) -> Result<Bytes> {
    let (body, count) = open(request, body, service)?;
    gather(body.err_into()).await.map(count)
}

trait Chunks: Stream<Item = Result<Bytes, PayloadError>> {}
impl<T: Stream<Item = Result<Bytes, PayloadError>>> Chunks for T {}

/// The body, and what moves its memory over to the part of it that is kept.
fn open(
    request: &HttpRequest,
    body: web::Payload,
    service: &Service,
) -> Result<(impl Chunks + use<>, impl FnOnce(Vec<u8>) -> Bytes + use<>)> {
    let limits = service.pipeline.limits;
    limits.check_body(request.get_header::<ContentLength>().map_or(0, |length| length.0 as u64))?;
    let hold = Rc::new(RefCell::new(Some(service.pipeline.admission.growing_hold())));
    let body = metered(body, limits, service.client_timeout, Rc::clone(&hold));
    Ok((body, move |kept: Vec<u8>| match hold.take() {
        Some(hold) => hold.around(kept),
        None => kept.into(),
    }))
}

/// The body, for as long as it keeps to the limits on size, memory and pace.
fn metered(body: web::Payload, limits: Limits, timeout: Duration, hold: Rc<RefCell<Option<Hold>>>) -> impl Chunks {
    let refuse = |error: Error| PayloadError::Io(std::io::Error::other(error));
    let too_slow = move |_| {
        let pace = format!("{} KiB in {timeout:?}", PACE_BYTES >> 10);
        refuse(Code::ClientTooSlow.because(format!("the body came slower than {pace} (--client-timeout)")))
    };
    futures_util::stream::try_unfold(
        (body, hold, 0, Instant::now() + timeout),
        move |(mut body, hold, before, due)| async move {
            let Some(chunk) = timeout_at(due, body.try_next()).await.map_err(too_slow)?? else { return Ok(None) };
            let received = before + chunk.len() as u64;
            limits.check_body(received).map_err(refuse)?;
            hold.borrow_mut().iter_mut().try_for_each(|hold| hold.grow_to(received)).map_err(refuse)?;
            let due = if received / PACE_BYTES > before / PACE_BYTES { Instant::now() + timeout } else { due };
            Ok(Some((chunk, (body, hold, received, due))))
        },
    )
    .fuse()
}

async fn read_form(mut form: Multipart) -> Result<(Option<Vec<u8>>, Upload)> {
    let refuse = |why: String| Err(Code::BadRequest.because(why));
    let (mut picture, mut upload) = (None, Upload::default());
    while let Some(field) = form.try_next().await.map_err(explain)? {
        let (name, file_name) = names(&field);
        let bytes = gather(field).await?;
        if PICTURE_FIELDS.contains(&name.as_str()) {
            if picture.replace(bytes).is_some() {
                return refuse("the form has two pictures; send one request for each".into());
            }
            upload.file_name = file_name;
        } else if file_name.is_some() && std::str::from_utf8(&bytes).is_err() {
            return refuse(format!("the picture belongs in the form field \"file\", not {name:?}"));
        } else if bytes.len() > MAX_FIELD_BYTES || upload.fields.len() == MAX_FIELDS {
            return refuse(format!("a form takes {MAX_FIELDS} options of {MAX_FIELD_BYTES} bytes at most"));
        } else {
            upload.fields.push((name, String::from_utf8_lossy(&bytes).into_owned()));
        }
    }
    Ok((picture, upload))
}

/// As `form-data`, the parser would refuse a picture for its file name alone; as `mixed`, it leaves names to us.
fn as_mixed(request: &HttpRequest) -> HeaderMap {
    let given = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split_once(';'));
    let mixed = given.and_then(|(_, boundary)| HeaderValue::from_str(&format!("multipart/mixed;{boundary}")).ok());
    mixed.map(|value| (CONTENT_TYPE, value)).into_iter().collect()
}

/// The field's name and its file's. Windows programs send the second in their own code page.
fn names(field: &Field) -> (String, Option<String>) {
    let header = field.headers().get(CONTENT_DISPOSITION).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let parse = |text: &str| ContentDisposition::from_raw(&HeaderValue::from_str(text).ok()?).ok();
    let parsed = header.and_then(|text| parse(&text).or_else(|| parse(text.split_once("; filename")?.0)));
    let text = |part: fn(&ContentDisposition) -> Option<&str>| parsed.as_ref().and_then(part).map(str::to_owned);
    (text(ContentDisposition::get_name).unwrap_or_default(), text(ContentDisposition::get_filename))
}

async fn gather(chunks: impl Stream<Item = Result<Bytes, MultipartError>>) -> Result<Vec<u8>> {
    let append = async |mut bytes: Vec<u8>, chunk: Bytes| {
        bytes.extend_from_slice(&chunk);
        Ok(bytes)
    };
    chunks.try_fold(Vec::new(), append).await.map_err(explain)
}

fn explain(cause: MultipartError) -> Error {
    if let MultipartError::Payload(PayloadError::Io(wrapped)) = &cause
        && let Some(refusal) = wrapped.get_ref().and_then(|inner| inner.downcast_ref::<Error>())
    {
        return refusal.clone();
    }
    Code::BadRequest.because(format!("the body cannot be read: {cause}"))
}
