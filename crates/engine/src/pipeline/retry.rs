//! When a picture is tried again: after a backend that was away, and after memory that others held.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;
use tokio::sync::RwLock;
use tokio::time::Instant;

use super::admission::LongRunSlot;
use super::limits::Limits;
use crate::models::{Model, Profile, Revision};

const PAUSE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct RetryPolicy {
    backend_wait: Duration,
    on_overload: OnOverload,
    /// Whether the work is a job's, which no other client may fail.
    pub(super) is_job: bool,
    /// When the backend's outage began, if no picture has succeeded since.
    outage_since: Mutex<Option<Instant>>,
    /// Pictures that run together hold this lock for reading, and a picture that runs alone holds it for writing.
    /// If a picture is refused even alone, the lock keeps that refusal for the request's other pictures.
    turn: RwLock<Option<Error>>,
}

#[derive(Default, PartialEq)]
enum OnOverload {
    #[default]
    Fail,
    /// The picture may have waited for its own request's memory. If it is refused even alone, so are the rest.
    TryAlone,
    /// As `TryAlone`, but a picture that is refused alone is tried again, until other clients free their memory.
    KeepTrying,
}

impl RetryPolicy {
    /// For one picture, whose client is told when to ask again.
    pub fn never() -> Self {
        Self::default()
    }

    /// For a request that is costly to repeat, or whose client never does. It waits for a backend that goes away, but
    /// not for one that is missing from the start.
    pub async fn for_request(limits: &Limits, model: &Model, version: Option<&str>) -> Self {
        let is_ready = model.profile(version).await.is_ok();
        let backend_wait = if is_ready { limits.backend_wait.min(limits.deadline) } else { Duration::ZERO };
        Self { backend_wait, on_overload: OnOverload::TryAlone, ..Self::default() }
    }

    /// For a command.
    pub fn for_long_run(limits: &Limits) -> Self {
        Self { backend_wait: limits.backend_wait, on_overload: OnOverload::KeepTrying, ..Self::default() }
    }

    /// For the work that has this slot: a video, a raster or a job.
    pub fn for_slot(limits: &Limits, slot: &LongRunSlot) -> Self {
        Self { is_job: slot.is_job(), ..Self::for_long_run(limits) }
    }

    /// The model as it is at the start of a run.
    pub async fn until_ready(&self, model: &Model, version: Option<&str>) -> Result<Arc<Profile>> {
        self.until_ready_revision(model, version).await.map(|revision| revision.profile)
    }

    /// As [`Self::until_ready`], for a run that keeps the revision.
    pub(super) async fn until_ready_revision(&self, model: &Model, version: Option<&str>) -> Result<Revision> {
        match model.revision(version).await {
            // At the start, a model that the server does not know is more likely misspelt than reloading.
            Err(why) if why.code == Code::BackendUnavailable => self.retry(|| model.revision(version)).await,
            known => known,
        }
    }

    /// Once an outage has lasted too long, each attempt is made only once.
    pub(super) async fn retry<T, Attempt>(&self, attempt: impl Fn() -> Attempt) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let started = Instant::now();
        let mut waiting_since = None;
        loop {
            let error = match self.alone_if_need_be(&attempt).await {
                Err(error) => error,
                Ok(done) => {
                    self.note_success();
                    return Ok(done);
                }
            };
            let since = match error.code {
                // A server that reloads a model does not know it for a moment.
                Code::BackendUnavailable | Code::ModelNotFound if !self.backend_wait.is_zero() => {
                    *waiting_since.get_or_insert_with(|| self.note_outage(&error))
                }
                Code::Overloaded if self.is_job => {
                    tokio::time::sleep(PAUSE).await;
                    continue;
                }
                Code::Overloaded if self.on_overload == OnOverload::KeepTrying => started,
                _ => return Err(error),
            };
            if since.elapsed() >= self.backend_wait {
                return Err(error);
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// Gives the time at which this outage began.
    fn note_outage(&self, error: &Error) -> Instant {
        *self.outage_since.lock().get_or_insert_with(|| {
            tracing::warn!(
                "waiting up to {:?} ({}) for the backend: {error}",
                self.backend_wait,
                Setting("backend_wait")
            );
            Instant::now()
        })
    }

    fn note_success(&self) {
        if let Some(since) = self.outage_since.lock().take() {
            tracing::info!("the backend is back after {:.1?}", since.elapsed());
        }
    }

    /// Memory that grows with the masks cannot be waited for while the rest is held, so the picture starts again.
    async fn alone_if_need_be<T, Attempt>(&self, attempt: &impl Fn() -> Attempt) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let is_overload = |error: &Error| error.code == Code::Overloaded;
        let together = self.turn.read().await;
        together.clone().map_or(Ok(()), Err)?;
        match attempt().await {
            Err(error) if is_overload(&error) && self.on_overload != OnOverload::Fail => drop(together),
            finished => return finished,
        }
        tracing::info!("a picture waits for the others to free their memory ({})", Setting("max_memory_mib"));
        let mut alone = self.turn.write().await;
        alone.clone().map_or(Ok(()), Err)?;
        let result = attempt().await;
        if self.on_overload == OnOverload::TryAlone {
            *alone = result.as_ref().err().cloned().filter(is_overload);
        }
        result
    }
}
