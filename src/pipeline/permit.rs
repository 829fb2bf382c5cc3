//! One picture's right to be worked on, from its admission until its reply is written.

use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::admission::Reservation;
use super::memory::MASK_ALLOWANCE;
use super::shared::Pipeline;
use crate::error::Result;

/// Each worker and each backend call holds a reference, so work that is left to finish alone still counts.
pub struct Permit {
    pipeline: Arc<Pipeline>,
    deadline: Instant,
    /// This is set once nobody waits for the result.
    abandoned: CancellationToken,
    _running: OwnedSemaphorePermit,
    work_memory: Mutex<Reservation>,
    masks: Mutex<MaskMemory>,
}

struct MaskMemory {
    bytes: u64,
    /// This covers what exceeds [`MASK_ALLOWANCE`].
    excess: Reservation,
}

impl Permit {
    pub(super) fn new(
        pipeline: &Arc<Pipeline>,
        running: OwnedSemaphorePermit,
        work_memory: Reservation,
        deadline: Instant,
    ) -> Arc<Self> {
        Arc::new(Self {
            pipeline: Arc::clone(pipeline),
            deadline,
            abandoned: CancellationToken::new(),
            _running: running,
            work_memory: Mutex::new(work_memory),
            masks: Mutex::new(MaskMemory { bytes: 0, excess: pipeline.admission.empty_data_reservation() }),
        })
    }

    pub(super) fn deadline(&self) -> Instant {
        self.deadline
    }

    /// Runs `work` on a worker, within the deadline. Long work calls [`Self::go_on`] between its steps.
    pub async fn on_worker<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = Arc::clone(self);
        self.within_deadline(self.pipeline.workers.run(move || work(&permit))).await
    }

    /// Awaits a call to the backend, within the deadline.
    pub(super) async fn on_backend<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let call = AbortOnDropHandle::new(self.pipeline.workers.spawn(call));
        self.within_deadline(async { call.await? }).await.map_err(|error| self.pipeline.limits.explain_lateness(error))
    }

    async fn within_deadline<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let on_leaving = self.abandoned.drop_guard_ref();
        let result = timeout_at(self.deadline, step).await.map_err(|_| self.pipeline.limits.too_late())?;
        on_leaving.disarm();
        result
    }

    /// Fails once the client has left or the deadline has passed.
    pub fn go_on(&self) -> Result<()> {
        if self.abandoned.is_cancelled() { Err(self.pipeline.limits.too_late()) } else { Ok(()) }
    }

    /// Counts one more mask, in whatever form, until the permit is gone. It fails as [`Self::go_on`] does too.
    pub fn count_mask(&self, bytes: u64) -> Result<()> {
        self.go_on()?;
        let mut masks = self.masks.lock();
        masks.bytes += bytes;
        let excess = masks.bytes.saturating_sub(MASK_ALLOWANCE);
        masks.excess.grow_to(excess)
    }

    /// Keeps a reply's bytes counted after the permit is gone, until the client has taken them.
    pub fn attach(&self, reply: Vec<u8>) -> Bytes {
        self.work_memory.lock().split_off(reply.len() as u64).attach(reply)
    }
}
