//! Reads a POST's body: a multipart form, JSON, or the picture itself.

use actix_multipart::{Field, Multipart};
use actix_web::HttpRequest;
use futures_util::{TryStreamExt, stream};
use seggate_engine::pipeline::Segmenter;
use seggate_vision::error::{Code, Result};
use utoipa::ToSchema;

use super::form::{FormReader, Upload, UploadedPicture};
use super::pace::unreadable;
use super::request::RequestBody;
use super::{json_upload, multipart, placeholders};

const PICTURE_FIELDS: [&str; 2] = ["file", "image"];

/// A JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP or GIF file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct PictureFile(Vec<u8>);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct Form {
    #[schema(inline, required = false)]
    file: PictureFile,
}

/// Options may stand beside `image`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct PictureJson {
    /// The picture file as base64, or as a data URL.
    image: String,
}

pub async fn read(request: &HttpRequest, body: RequestBody, segmenter: &Segmenter) -> Result<Upload> {
    if multipart::is_multipart(request) {
        return read_multipart(request, body).await;
    }
    let bytes = body.read_whole().await?;
    if placeholders::AS_BODY.contains(&&*bytes) {
        return Ok(Upload::default());
    }
    let Some(json) = json_upload::object_in(&bytes).map(|json| bytes.slice_ref(json)) else {
        return Ok(Upload { pictures: vec![UploadedPicture::new(None, Ok(bytes))], fields: Vec::new() });
    };
    // A string is unescaped, and then copied without its line breaks, before it is decoded.
    let scratch = segmenter.reserve_scratch(3 * json.len() as u64)?;
    segmenter.on_worker(move || Ok(json_upload::read(&json)?.finish(|files| scratch.attach(files)))).await
}

async fn read_multipart(request: &HttpRequest, mut body: RequestBody) -> Result<Upload> {
    let chunks = stream::try_unfold(&mut body, |body| async { Ok(body.chunk().await?.map(|chunk| (chunk, body))) });
    let form = multipart::parse(request, chunks, read_form).await?;
    Ok(form.finish(|files| body.keep(files)))
}

async fn read_form(mut parts: Multipart) -> Result<FormReader> {
    let mut form = FormReader::default();
    while let Some(field) = parts.try_next().await.map_err(unreadable)? {
        let (name, file_name) = multipart::names(&field);
        let bytes = gather(field).await?;
        if PICTURE_FIELDS.contains(&name.as_str()) {
            if file_name.is_some() || bytes != placeholders::IN_FIELD {
                form.add_picture(file_name, Ok(bytes))?;
            }
            continue;
        }
        let text = String::from_utf8(bytes).map_err(|_| {
            Code::BadRequest.because(format!(
                "the picture belongs in the form field \"file\", not {name:?}, and an option must be UTF-8 text"
            ))
        })?;
        form.add_field(name, text)?;
    }
    Ok(form)
}

async fn gather(mut field: Field) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = field.try_next().await.map_err(unreadable)? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
