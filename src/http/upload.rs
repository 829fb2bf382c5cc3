//! Reads a POST's body: a multipart form, JSON, or the picture itself.

use actix_multipart::{Field, Multipart};
use actix_web::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, ContentDisposition, HeaderMap, HeaderValue};
use actix_web::{HttpMessage, HttpRequest};
use bytes::Bytes;
use encoding_rs::Encoding;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use utoipa::ToSchema;

use super::form::{Form, Upload, UploadedPicture};
use super::json_upload;
use super::request_body::{RequestBody, unreadable};
use crate::error::{Code, Result};
use crate::pipeline::Pipeline;

const PICTURE_FIELDS: [&str; 2] = ["file", "image"];

/// A JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP or GIF file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct PictureFile(Vec<u8>);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
#[schema(as = Form)]
pub struct PictureForm {
    #[schema(inline)]
    file: PictureFile,
}

/// Options may stand beside `image`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct PictureJson {
    /// The picture file as base64, or as a data URL.
    image: String,
}

pub async fn read(request: &HttpRequest, body: RequestBody, pipeline: &Pipeline) -> Result<Upload> {
    if request.content_type().eq_ignore_ascii_case("multipart/form-data") {
        return read_multipart(request, body).await;
    }
    let bytes = body.read_whole().await?;
    let Some(json) = json_upload::object_in(&bytes).map(|json| bytes.slice_ref(json)) else {
        return Ok(Upload { pictures: vec![UploadedPicture::new(None, Ok(bytes))], fields: Vec::new() });
    };
    // A string is unescaped, and then copied without its line breaks, before it is decoded.
    let scratch = pipeline.reserve_scratch(3 * json.len() as u64)?;
    pipeline.on_worker(move || Ok(json_upload::read(&json)?.finish(|files| scratch.attach(files)))).await
}

async fn read_multipart(request: &HttpRequest, mut body: RequestBody) -> Result<Upload> {
    // The parser wants to own its input, so the body stays here, with its limits, and feeds it through a channel.
    let (sender, mut receiver) = mpsc::channel(1);
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
    let form = tokio::select! {
        biased;
        Err(refusal) = feed(&mut body, sender) => return Err(refusal),
        form = read_form(Multipart::new(&as_mixed(request), chunks.map(Ok))) => form?,
    };
    Ok(form.finish(|files| body.keep(files)))
}

async fn feed(body: &mut RequestBody, parser: mpsc::Sender<Bytes>) -> Result<()> {
    while let Some(chunk) = body.chunk().await? {
        _ = parser.send(chunk).await;
    }
    Ok(())
}

async fn read_form(mut parts: Multipart) -> Result<Form> {
    let mut form = Form::default();
    while let Some(field) = parts.try_next().await.map_err(unreadable)? {
        let (name, file_name) = names(&field);
        let bytes = gather(field).await?;
        if PICTURE_FIELDS.contains(&name.as_str()) {
            form.add_picture(file_name, Ok(bytes))?;
        } else if file_name.is_some() && std::str::from_utf8(&bytes).is_err() {
            return Err(
                Code::BadRequest.because(format!("the picture belongs in the form field \"file\", not {name:?}"))
            );
        } else {
            form.add_field(name, String::from_utf8_lossy(&bytes).into_owned())?;
        }
    }
    Ok(form)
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
    // A file name that cannot be parsed is dropped, with all that follows it.
    let parse_before = |text: &str, parameter: &str| parse(text.split_once(parameter)?.0);
    let parsed = header.and_then(|text| {
        parse(&text).or_else(|| parse_before(&text, "; filename*")).or_else(|| parse_before(&text, "; filename"))
    });
    let Some(parsed) = parsed else { return Default::default() };
    (parsed.get_name().unwrap_or_default().to_owned(), file_name(&parsed))
}

/// .NET puts a name that is not ASCII in `filename*`, and only a MIME-encoded form of it in `filename`.
fn file_name(disposition: &ContentDisposition) -> Option<String> {
    let extended = disposition.get_filename_ext().filter(|name| !name.value.is_empty()).and_then(|name| {
        let encoding = Encoding::for_label(name.charset.to_string().as_bytes())?;
        encoding.decode_without_bom_handling_and_without_replacement(&name.value)
    });
    extended.as_deref().or(disposition.get_filename()).map(str::to_owned)
}

async fn gather(mut field: Field) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.try_next().await.map_err(unreadable)? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
