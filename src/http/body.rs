//! Bodies on their way in and out, within the limits on size, memory and pace.

use std::convert::Infallible;
use std::time::Duration;

use actix_web::body::{MessageBody, SizedStream};
use actix_web::http::header::ContentLength;
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio::time::{Instant, timeout_at};

use super::service::Service;
use crate::error::{Code, Error, Result};
use crate::pipeline::Intake;

/// A client has `--client-timeout` for each so many bytes, so a large file on a slow link still gets through.
const PACE_BYTES: u64 = 64 << 10;
const REPLY_PIECE_BYTES: usize = 256 << 10;

pub struct RequestBody {
    payload: web::Payload,
    intake: Intake,
    received: u64,
    timeout: Duration,
    /// When the next [`PACE_BYTES`] must have arrived.
    due: Instant,
}

impl RequestBody {
    /// Refuses a body that says it is too long, before any of it is read.
    pub fn open(request: &HttpRequest, payload: web::Payload, service: &Service) -> Result<Self> {
        let announced = request.get_header::<ContentLength>().map_or(0, |length| length.0 as u64);
        service.pipeline.limits.check_body(announced)?;
        let timeout = service.client_timeout;
        Ok(Self { payload, intake: service.pipeline.intake(), received: 0, timeout, due: Instant::now() + timeout })
    }

    /// Gives `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let next = timeout_at(self.due, self.payload.try_next()).await.map_err(|_| self.too_slow())?;
        let Some(chunk) = next.map_err(unreadable)? else { return Ok(None) };
        let before = self.received;
        self.received += chunk.len() as u64;
        self.intake.grow_to(self.received)?;
        if self.received / PACE_BYTES > before / PACE_BYTES {
            self.due = Instant::now() + self.timeout;
        }
        Ok(Some(chunk))
    }

    pub async fn read_whole(mut self) -> Result<Bytes> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(self.keep(bytes))
    }

    /// Moves the body's memory over to the part of it that is kept.
    pub fn keep(self, part: Vec<u8>) -> Bytes {
        self.intake.finish(part)
    }

    fn too_slow(&self) -> Error {
        let pace = format!("{} KiB in {:?}", PACE_BYTES >> 10, self.timeout);
        Code::ClientTooSlow.because(format!("the body came slower than {pace} (--client-timeout)"))
    }
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    Code::BadRequest.because(format!("the body cannot be read: {cause}"))
}

/// A reply goes out in pieces, so that it stays counted until a slow client has taken it.
pub fn in_pieces(body: Bytes) -> impl MessageBody {
    let length = body.len();
    let piece = move |at| Ok::<_, Infallible>(body.slice(at..length.min(at + REPLY_PIECE_BYTES)));
    SizedStream::new(length as u64, futures_util::stream::iter((0..length).step_by(REPLY_PIECE_BYTES).map(piece)))
}
