//! An uploaded video or raster on its way to a temporary file. ffmpeg must be able to seek in it, and it may be gigabytes long.

use actix_multipart::{Field, Multipart};
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use seggate_engine::pipeline::{Reservation, busy};
use seggate_vision::error::{Code, Error, Result};

use super::form::{FormReader, MAX_FIELD_BYTES, Upload, UploadedPicture};
use super::pace::{PacedBody, announced_length, unreadable};
use super::request::RequestBody;
use super::{multipart, placeholders, upload};
use crate::http::service::Service;
use crate::runs::check_length;
use crate::storage::Spooled;

const FILE_FIELDS: [&str; 3] = ["file", "video", "image"];

pub struct LargeUpload {
    /// It has the file's name, or `upload`.
    pub file: Option<(String, Spooled)>,
    pub fields: Vec<(String, String)>,
}

/// The upload is counted in `disk` as it arrives.
pub async fn read(
    request: &HttpRequest,
    payload: web::Payload,
    service: &Service,
    disk: &mut Reservation,
) -> Result<LargeUpload> {
    if request.content_type().eq_ignore_ascii_case("application/json") {
        return read_json(request, payload, service, disk).await;
    }
    check_length(announced_length(request), service.max_video_bytes)?;
    let body = within_limits(payload, service, disk);
    if multipart::is_multipart(request) {
        return multipart::parse(request, body, read_form).await;
    }
    let copy = Spooled::of(body).await?;
    let is_file = !placeholders::AS_BODY.iter().any(|placeholder| copy.equals(placeholder));
    Ok(LargeUpload { file: is_file.then(|| ("upload".into(), copy)), fields: Vec::new() })
}

/// JSON is parsed in memory, so it has the limits of a picture.
async fn read_json(
    request: &HttpRequest,
    payload: web::Payload,
    service: &Service,
    disk: &mut Reservation,
) -> Result<LargeUpload> {
    let Upload { mut pictures, fields } =
        upload::read(request, RequestBody::open(request, payload, service)?, &service.segmenter).await?;
    let Some(UploadedPicture { file_id, file }) = pictures.pop() else { return Ok(LargeUpload { file: None, fields }) };
    if !pictures.is_empty() {
        return Err(misplaced());
    }
    admit(file.as_ref().map_or(0, Bytes::len) as u64, service, disk)?;
    Ok(LargeUpload { file: Some((file_id, Spooled::of(stream::iter([file])).await?)), fields })
}

/// Fails if a file may not reach this length, or the temporary folder has no room for it now.
pub fn admit(bytes: u64, service: &Service, disk: &mut Reservation) -> Result<()> {
    check_length(bytes, service.max_video_bytes)?;
    disk.grow_to(bytes).map_err(|_| busy("other uploads fill its room for videos (--max-videos)"))
}

/// The body must keep the pace that a picture's must. It holds nothing but its own bytes on the disk, so it may take as
/// long as that allows.
fn within_limits(
    payload: web::Payload,
    service: &Service,
    disk: &mut Reservation,
) -> impl Stream<Item = Result<Bytes>> {
    stream::try_unfold((PacedBody::new(payload, service.incoming.client_timeout), disk), async |(mut body, disk)| {
        let chunk = body.chunk().await?;
        admit(body.received, service, disk)?;
        Ok(chunk.map(|chunk| (chunk, (body, disk))))
    })
}

async fn read_form(mut parts: Multipart) -> Result<LargeUpload> {
    let mut options = FormReader::default();
    let mut video = None;
    while let Some(field) = parts.try_next().await.map_err(unreadable)? {
        match multipart::names(&field) {
            (name, None) if !FILE_FIELDS.contains(&name.as_str()) => options.add_field(name, text_of(field).await?)?,
            (name, file_name) if FILE_FIELDS.contains(&name.as_str()) && video.is_none() => {
                let copy = Spooled::of(field.map_err(unreadable)).await?;
                if file_name.is_some() || !copy.equals(placeholders::IN_FIELD) {
                    video = Some((file_name.unwrap_or("upload".into()), copy));
                }
            }
            _ => return Err(misplaced()),
        }
    }
    Ok(LargeUpload { file: video, fields: options.finish(Bytes::from).fields })
}

fn misplaced() -> Error {
    Code::BadRequest.because("the form must have one video, in the field \"file\"; with curl, use -F file=@clip.mp4")
}

/// It stops just past the limit, at which the form then refuses it.
async fn text_of(mut field: Field) -> Result<String> {
    let mut bytes = Vec::new();
    while bytes.len() <= MAX_FIELD_BYTES
        && let Some(chunk) = field.try_next().await.map_err(unreadable)?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
