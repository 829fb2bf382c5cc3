//! The least pace of a request's body.

use std::time::Duration;

use actix_web::http::header::ContentLength;
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::Bytes;
use futures_util::TryStreamExt;
use seggate_vision::error::{Code, Error, Result};
use tokio::time::{Instant, timeout_at};

/// A client has `--client-timeout` for each so many bytes, so a large file on a slow link still gets through.
const PACE_BYTES: u64 = 64 << 10;

pub struct PacedBody {
    payload: web::Payload,
    client_timeout: Duration,
    pub received: u64,
    /// When the next [`PACE_BYTES`] must have arrived.
    due: Instant,
}

impl PacedBody {
    pub fn new(payload: web::Payload, client_timeout: Duration) -> Self {
        Self { payload, client_timeout, received: 0, due: Instant::now() + client_timeout }
    }

    /// Gives `None` at the end. Nothing is lost if the future is dropped.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = timeout_at(self.due, self.payload.try_next()).await.map_err(|_| self.too_slow())?;
        let chunk = chunk.map_err(unreadable)?;
        let before = self.received;
        self.received += chunk.as_ref().map_or(0, Bytes::len) as u64;
        if self.received / PACE_BYTES > before / PACE_BYTES {
            self.due = Instant::now() + self.client_timeout;
        }
        Ok(chunk)
    }

    fn too_slow(&self) -> Error {
        let pace = format!("{} KiB in {:?}", PACE_BYTES >> 10, self.client_timeout);
        Code::ClientTooSlow.because(format!("the body came slower than {pace} (--client-timeout)"))
    }
}

/// The length that a request claims for its body, or else 0.
pub fn announced_length(request: &HttpRequest) -> u64 {
    request.get_header::<ContentLength>().map_or(0, |length| length.0 as u64)
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    Code::BadRequest.because(format!("the body cannot be read: {cause}"))
}
