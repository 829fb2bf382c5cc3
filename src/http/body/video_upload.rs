//! An uploaded video on its way to a temporary file. ffmpeg must be able to seek in it, and it may be gigabytes long.

use std::pin::pin;

use actix_multipart::{Field, Multipart};
use actix_web::{HttpRequest, web};
use bytes::Bytes;
use futures_util::{Stream, TryStreamExt, stream};
use tempfile::{NamedTempFile, TempPath};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::form::{FormReader, MAX_FIELD_BYTES};
use super::multipart;
use super::pace::{PacedBody, announced_length, unreadable};
use crate::error::{Code, Error, Result};
use crate::http::service::Service;
use crate::pipeline::MIB;

const VIDEO_FIELDS: [&str; 2] = ["file", "video"];

pub struct VideoUpload {
    /// The file is deleted with this.
    pub file: TempPath,
    /// The file's name, or `upload`.
    pub file_id: String,
    pub fields: Vec<(String, String)>,
}

pub async fn read(request: &HttpRequest, payload: web::Payload, service: &Service) -> Result<VideoUpload> {
    check_size(announced_length(request), service)?;
    let body = within_limits(payload, service);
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

/// The body must keep the pace that a picture's must. It holds no memory, so it may take as long as that allows.
fn within_limits(payload: web::Payload, service: &Service) -> impl Stream<Item = Result<Bytes>> {
    stream::try_unfold(PacedBody::new(payload, service.incoming.client_timeout), async |mut body| {
        let chunk = body.chunk().await?;
        check_size(body.received, service)?;
        Ok(chunk.map(|chunk| (chunk, body)))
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

async fn spool(chunks: impl Stream<Item = Result<Bytes>>) -> Result<TempPath> {
    let failed = |cause: std::io::Error| {
        let why = format!("the video cannot be written to the temporary folder (TMPDIR): {}", cause.kind());
        Code::StorageFailed.because(why).unless_out_of_files(&cause)
    };
    let (file, path) = web::block(|| NamedTempFile::with_prefix("seggate-")).await?.map_err(failed)?.into_parts();
    let mut file = BufWriter::with_capacity(MIB as usize, tokio::fs::File::from_std(file));
    let mut chunks = pin!(chunks);
    while let Some(chunk) = chunks.try_next().await? {
        file.write_all(&chunk).await.map_err(failed)?;
    }
    file.flush().await.map_err(failed)?;
    Ok(path)
}
