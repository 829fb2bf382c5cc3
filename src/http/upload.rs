//! Reads a POST's body: a multipart form, or the picture itself.

use actix_multipart::{Field, Multipart};
use actix_web::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, ContentDisposition, HeaderMap, HeaderValue};
use actix_web::{HttpMessage, HttpRequest};
use bytes::Bytes;
use encoding_rs::Encoding;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use utoipa::ToSchema;

use super::request_body::{RequestBody, unreadable};
use crate::error::{Code, Result};

const PICTURE_FIELDS: [&str; 2] = ["file", "image"];
const MAX_FIELDS: usize = 100;
const MAX_FIELD_BYTES: usize = 64 << 10;

/// A JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP or GIF file.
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
    /// This is `None` for a form without a picture.
    pub picture: Option<Bytes>,
    pub file_name: Option<String>,
    /// The form's other fields.
    pub fields: Vec<(String, String)>,
}

pub async fn read(request: &HttpRequest, mut body: RequestBody) -> Result<Upload> {
    if !request.content_type().eq_ignore_ascii_case("multipart/form-data") {
        return Ok(Upload { picture: Some(body.read_whole().await?), ..Upload::default() });
    }
    // The parser wants to own its input, so the body stays here, with its limits, and feeds it through a channel.
    let (sender, mut receiver) = mpsc::channel(1);
    let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
    let (picture, upload) = tokio::select! {
        biased;
        Err(refusal) = feed(&mut body, sender) => return Err(refusal),
        form = read_form(Multipart::new(&as_mixed(request), chunks.map(Ok))) => form?,
    };
    Ok(Upload { picture: picture.map(|picture| body.keep(picture)), ..upload })
}

async fn feed(body: &mut RequestBody, parser: mpsc::Sender<Bytes>) -> Result<()> {
    while let Some(chunk) = body.chunk().await? {
        _ = parser.send(chunk).await;
    }
    Ok(())
}

/// Gives the picture's bytes apart from the rest.
async fn read_form(mut form: Multipart) -> Result<(Option<Vec<u8>>, Upload)> {
    let refuse = |why: String| Err(Code::BadRequest.because(why));
    let mut picture = None;
    let mut upload = Upload::default();
    while let Some(field) = form.try_next().await.map_err(unreadable)? {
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
