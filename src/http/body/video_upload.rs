//! An uploaded video on its way to a temporary file. ffmpeg must be able to seek in it, and it may be gigabytes long.

use std::pin::pin;

use actix_multipart::{Field, Multipart};
use actix_web::{HttpRequest, web};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::form::{FormReader, MAX_FIELD_BYTES};
use super::multipart;
use super::pace::{PacedBody, announced_length, unreadable};
use crate::error::{Code, Error, Result};
use crate::http::service::Service;
use crate::pipeline::{MIB, Reservation, busy};
use crate::storage::Spooled;

const VIDEO_FIELDS: [&str; 2] = ["file", "video"];

pub struct VideoUpload {
    pub file: Spooled,
    /// The file's name, or `upload`.
    pub file_id: String,
    pub fields: Vec<(String, String)>,
}

/// The upload is counted in `disk` as it arrives.
pub async fn read(
    request: &HttpRequest,
    payload: web::Payload,
    service: &Service,
    disk: &mut Reservation,
) -> Result<VideoUpload> {
    check_size(announced_length(request), service)?;
    let body = within_limits(payload, service, disk);
    if multipart::is_multipart(request) {
        return multipart::parse(request, body, read_form).await;
    }
    Ok(VideoUpload { file: spool(body).await?, file_id: "upload".into(), fields: Vec::new() })
}

fn check_size(bytes: u64, service: &Service) -> Result<()> {
    if bytes <= service.max_video_bytes {
        return Ok(());
    }
    let limit = service.max_video_bytes / MIB;
    Err(Code::BodyTooLarge.because(format!("the video is over the limit of {limit} MiB (--max-video-mib)")))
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
        check_size(body.received, service)?;
        disk.grow_to(body.received).map_err(|_| busy("other uploads fill its room for videos (--max-videos)"))?;
        Ok(chunk.map(|chunk| (chunk, (body, disk))))
    })
}

async fn read_form(mut parts: Multipart) -> Result<VideoUpload> {
    let mut options = FormReader::default();
    let mut video = None;
    while let Some(field) = parts.try_next().await.map_err(unreadable)? {
        match multipart::names(&field) {
            (name, None) if !VIDEO_FIELDS.contains(&name.as_str()) => options.add_field(name, text_of(field).await?)?,
            (name, file_name) if VIDEO_FIELDS.contains(&name.as_str()) && video.is_none() => {
                video = Some((spool(field.map_err(unreadable)).await?, file_name));
            }
            _ => return Err(misplaced()),
        }
    }
    let (file, file_name) = video.ok_or_else(misplaced)?;
    Ok(VideoUpload { file, file_id: file_name.unwrap_or("upload".into()), fields: options.finish(Bytes::from).fields })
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

async fn spool(chunks: impl Stream<Item = Result<Bytes>>) -> Result<Spooled> {
    let failed = |cause: std::io::Error| {
        let why = format!("the video cannot be written to the temporary folder (TMPDIR): {}", cause.kind());
        Code::StorageFailed.because(why).unless_out_of_files(&cause)
    };
    let (file, spooled) = web::block(Spooled::create).await?.map_err(failed)?;
    let mut file = BufWriter::with_capacity(MIB as usize, tokio::fs::File::from_std(file));
    let mut chunks = pin!(chunks);
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await.map_err(failed)?;
    }
    file.flush().await.map_err(failed)?;
    Ok(spooled)
}
