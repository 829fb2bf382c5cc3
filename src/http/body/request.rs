//! A request's body on its way in, within the limits on size, memory and pace.

use std::time::Duration;

use actix_web::{HttpRequest, web};
use bytes::Bytes;
use seggate_engine::pipeline::{Intake, Reservation, Segmenter};
use seggate_vision::error::{Code, Error, Result};
use tokio::time::{Instant, timeout_at};

use super::pace::{PacedBody, announced_length};
use super::transfer::Transfer;
use crate::http::service::Service;

pub struct RequestBody {
    body: PacedBody,
    intake: Intake,
    transfer: Transfer,
    longest: Duration,
}

impl RequestBody {
    /// Refuses a body that says it is too long, before any of it is read.
    pub fn open(request: &HttpRequest, payload: web::Payload, service: &Service) -> Result<Self> {
        service.segmenter.limits.check_body(announced_length(request))?;
        Ok(Self {
            body: PacedBody::new(payload, service.incoming.client_timeout),
            intake: service.segmenter.intake(),
            transfer: service.incoming.start(),
            longest: service.incoming.longest(),
        })
    }

    /// Gives `None` at the end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let Some(chunk) = self.next_in_time().await? else { return Ok(None) };
        self.intake.grow_to(self.body.received)?;
        self.transfer.hold(self.body.received)?;
        Ok(Some(chunk))
    }

    async fn next_in_time(&mut self) -> Result<Option<Bytes>> {
        // A body that is silent as it turns slow must also find room among the slow ones.
        if (Instant::now()..self.transfer.end).contains(&self.transfer.slow_from) {
            match timeout_at(self.transfer.slow_from, self.body.chunk()).await {
                Ok(chunk) => return chunk,
                Err(_) => self.transfer.hold(self.body.received)?,
            }
        }
        timeout_at(self.transfer.end, self.body.chunk()).await.map_err(|_| self.too_slow())?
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
        segmenter: &Segmenter,
        parse: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<(T, Reservation)> {
        let bytes = self.read_whole().await?;
        // A string is unescaped, and then copied without its line breaks, before it is decoded.
        let memory = segmenter.reserve_scratch(3 * bytes.len() as u64)?;
        segmenter.on_worker(move || Ok((parse(&bytes)?, memory))).await
    }

    /// Moves the body's memory over to the part of it that is kept.
    pub fn keep(self, part: Vec<u8>) -> Bytes {
        self.intake.finish(part)
    }

    fn too_slow(&self) -> Error {
        Code::ClientTooSlow.because(format!("the body took over {:?} in all (--client-timeout)", self.longest))
    }
}
