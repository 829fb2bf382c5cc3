//! The formats other than the JSON report. The server answers with them, and `seggate predict` saves them.

use std::convert::Infallible;

use actix_web::body::{MessageBody, SizedStream};
use bytes::Bytes;
use serde::Serialize;
use utoipa::ToSchema;

use super::coco::{CocoResult, image_id_of};
use super::report::Report;
use crate::error::{Code, Result};
use crate::pipeline::{Format, Options, Outcome, Rendered};

pub const JSON: &str = "application/json";

/// The report, or with `format=coco` a list of results.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes the reply in OpenAPI")]
pub enum Json {
    Report(Box<Report>),
    Coco(Vec<CocoResult>),
}

pub struct Document {
    pub media_type: &'static str,
    pub bytes: Vec<u8>,
}

impl Document {
    /// `None` for `format=json`. A picture is moved out of `outcome`, not copied.
    pub fn take(outcome: &mut Outcome, options: &Options, file_id: &str) -> Result<Option<Self>> {
        let mut picture = || match std::mem::take(&mut outcome.picture) {
            Rendered::Encoded(file) => Ok(file),
            _ => Err(Code::Internal.because("no picture was drawn; please report this")),
        };
        let (media_type, bytes) = match options.format {
            Format::Json => return Ok(None),
            Format::Png => ("image/png", picture()?),
            Format::Jpeg => ("image/jpeg", picture()?),
            Format::Yolo => ("text/plain; charset=utf-8", outcome.outline_lines().into_bytes()),
            Format::Coco => {
                (JSON, to_json(&CocoResult::list(outcome, options.image_id.unwrap_or_else(|| image_id_of(file_id))))?)
            }
        };
        Ok(Some(Self { media_type, bytes }))
    }
}

pub fn to_json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|cause| Code::Internal.because(cause.to_string()))
}

/// A reply goes out in pieces, so that it stays counted until a slow client has taken it.
pub fn pieces(body: Bytes) -> impl MessageBody {
    const PIECE_BYTES: usize = 256 << 10;
    let length = body.len();
    let piece = move |at| Ok::<_, Infallible>(body.slice(at..length.min(at + PIECE_BYTES)));
    SizedStream::new(length as u64, futures_util::stream::iter((0..length).step_by(PIECE_BYTES).map(piece)))
}
