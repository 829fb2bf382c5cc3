//! A request's body on its way in, within the limits on size, memory and pace.

use actix_web::http::header::ContentLength;
use actix_web::{HttpMessage, HttpRequest, web};
use bytes::Bytes;
use futures_util::TryStreamExt;
use tokio::time::{Instant, timeout_at};

use super::service::Service;
use super::transfer::{Transfer, Transfers};
use crate::error::{Code, Error, Result};
use crate::pipeline::{Intake, Pipeline, Reservation};

/// A client has `--client-timeout` for each so many bytes, so a large file on a slow link still gets through.
pub const PACE_BYTES: u64 = 64 << 10;

pub struct RequestBody {
    payload: web::Payload,
    intake: Intake,
    received: u64,
    transfer: Transfer,
    transfers: Transfers,
    /// When the next [`PACE_BYTES`] must have arrived.
    due: Instant,
}

impl RequestBody {
    /// Refuses a body that says it is too long, before any of it is read.
    pub fn open(request: &HttpRequest, payload: web::Payload, service: &Service) -> Result<Self> {
        let announced = request.get_header::<ContentLength>().map_or(0, |length| length.0 as u64);
        service.pipeline.limits.check_body(announced)?;
        Ok(Self {
            payload,
            intake: service.pipeline.intake(),
            transfer: service.incoming.start(),
            transfers: service.incoming.clone(),
            received: 0,
            due: Instant::now() + service.incoming.client_timeout,
        })
    }

    /// Gives `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let Some(chunk) = self.next_in_time().await? else { return Ok(None) };
        let before = self.received;
        self.received += chunk.len() as u64;
        self.intake.grow_to(self.received)?;
        self.transfer.hold(self.received)?;
        if self.received / PACE_BYTES > before / PACE_BYTES {
            self.due = Instant::now() + self.transfers.client_timeout;
        }
        Ok(Some(chunk))
    }

    async fn next_in_time(&mut self) -> Result<Option<Bytes>> {
        let limit = self.due.min(self.transfer.end);
        // A body that is silent as it turns slow must also find room among the slow ones.
        if (Instant::now()..limit).contains(&self.transfer.slow_from) {
            match timeout_at(self.transfer.slow_from, self.payload.try_next()).await {
                Ok(chunk) => return chunk.map_err(unreadable),
                Err(_) => self.transfer.hold(self.received)?,
            }
        }
        timeout_at(limit, self.payload.try_next()).await.map_err(|_| self.too_slow())?.map_err(unreadable)
    }

    pub async fn read_whole(mut self) -> Result<Bytes> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(&chunk);
        }
        Ok(self.keep(bytes))
    }

    /// Gives the whole body to `parse`, on a worker. What that makes of it stays counted with the reservation.
    pub async fn parsed<T: Send + 'static>(
        self,
        pipeline: &Pipeline,
        parse: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<(T, Reservation)> {
        let bytes = self.read_whole().await?;
        // A string is unescaped, and then copied without its line breaks, before it is decoded.
        let memory = pipeline.reserve_scratch(3 * bytes.len() as u64)?;
        pipeline.on_worker(move || Ok((parse(&bytes)?, memory))).await
    }

    /// Moves the body's memory over to the part of it that is kept.
    pub fn keep(self, part: Vec<u8>) -> Bytes {
        self.intake.finish(part)
    }

    fn too_slow(&self) -> Error {
        let why = if self.due < self.transfer.end {
            format!("came slower than {} KiB in {:?}", PACE_BYTES >> 10, self.transfers.client_timeout)
        } else {
            format!("took over {:?} in all", self.transfers.longest())
        };
        Code::ClientTooSlow.because(format!("the body {why} (--client-timeout)"))
    }
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    Code::BadRequest.because(format!("the body cannot be read: {cause}"))
}
