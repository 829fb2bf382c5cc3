//! One picture's right to be worked on, from its admission until its reply is written.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use seggate_vision::error::Result;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::admission::{QueueSlot, Turn};
use super::deadline::Deadline;
use super::limits::{Mode, busy};
use super::memory::MASK_ALLOWANCE;
use super::pool::Reservation;
use super::segmenter::Segmenter;
use crate::tasks::stopped;

/// How long after its picture's deadline a call is still awaited, so that it goes on counting.
const CALL_GRACE: Duration = Duration::from_secs(60);

/// Each worker and each backend call holds a reference, so work that is left to finish alone still counts.
pub struct Permit {
    segmenter: Arc<Segmenter>,
    deadline: Deadline,
    /// Cancelled once nobody waits for the result.
    pub(super) abandoned: CancellationToken,
    slot: Arc<QueueSlot>,
    is_tiled: bool,
    /// The run permit, until the picture gives it back.
    running: Mutex<Option<Turn>>,
    /// One window at a time runs on the run permit above.
    own_turn: Arc<Semaphore>,
    work_memory: Mutex<Reservation>,
    masks: Mutex<MaskMemory>,
}

struct MaskMemory {
    bytes: u64,
    /// The picture's file lies in the same pool as the `excess`.
    file_bytes: u64,
    /// The reservation for the masks' bytes beyond [`MASK_ALLOWANCE`].
    excess: Reservation,
}

impl Permit {
    /// Waits for `work_bytes` of memory in one piece, and then for a run permit. In the other order, a few huge
    /// pictures that wait for memory would hold every permit.
    pub(super) async fn admit(
        segmenter: &Arc<Segmenter>,
        slot: &Arc<QueueSlot>,
        work_bytes: u64,
        arrived: Instant,
        is_tiled: bool,
    ) -> Result<Arc<Self>> {
        let admission = &segmenter.admission;
        let (work_memory, running) = if slot.is_job() {
            (admission.reserve_work_for_job(work_bytes).await?, admission.job_turn().await?)
        } else {
            (admission.reserve_work(work_bytes, arrived).await?, admission.run_permit(arrived).await?)
        };
        Ok(Arc::new(Self {
            segmenter: Arc::clone(segmenter),
            deadline: if slot.is_job() { segmenter.job_deadline() } else { segmenter.deadline(arrived, is_tiled) },
            abandoned: CancellationToken::new(),
            slot: Arc::clone(slot),
            is_tiled,
            running: Mutex::new(Some(running)),
            own_turn: Arc::new(Semaphore::new(1)),
            work_memory: Mutex::new(work_memory),
            masks: Mutex::new(MaskMemory { bytes: 0, file_bytes: 0, excess: admission.data.empty_reservation() }),
        }))
    }

    /// Waits until one more window may run: on the picture's own run permit, or on a spare one. For those it queues
    /// with everyone else, and gives each back after one window, so that other pictures get their turn.
    pub(super) async fn turn(&self) -> Result<Turn> {
        if self.slot.is_job() && self.is_tiled {
            // A job queues for every tile, so that it keeps no permit from requests for a whole picture.
            self.running.lock().take();
            return self.segmenter.admission.job_turn().await.inspect(|_| self.deadline.note_progress());
        }
        let turn = async {
            tokio::select! {
                biased;
                Ok(own) = Arc::clone(&self.own_turn).acquire_owned() => Ok(own),
                Some(spare) = self.segmenter.admission.spare_run_permit() => Ok(spare),
                else => Err(busy("it is stopping")),
            }
        };
        self.within_deadline(turn).await.map(Turn::from)
    }

    pub(super) fn note_file(&self, file_bytes: u64) {
        self.masks.lock().file_bytes = file_bytes;
    }

    /// For a picture that only waits from now on, as for a store. It gives back its run permit, and all its memory but
    /// that of its masks and of `result_bytes`. Returns the picture's deadline.
    pub fn stop_running(&self, result_bytes: u64) -> Instant {
        self.running.lock().take();
        let kept_bytes = result_bytes + self.masks.lock().bytes.min(MASK_ALLOWANCE);
        let mut memory = self.work_memory.lock();
        *memory = memory.split_off(kept_bytes);
        self.deadline.at()
    }

    /// When a call to the backend that starts now is given up.
    pub(super) fn call_deadline(&self) -> Instant {
        // In a batch, allow for the calls that are queued at the backend ahead of this one.
        let limits = &self.segmenter.limits;
        let is_patient = limits.mode == Mode::Batch && !limits.is_deadline_firm;
        let calls_before = if is_patient { limits.running as u32 } else { 0 };
        self.deadline.at() + calls_before * limits.deadline + CALL_GRACE
    }

    /// Counts memory that has turned out to be needed, and is already in use.
    pub(super) fn overdraw_to(&self, work_bytes: u64) -> Result<()> {
        self.work_memory.lock().overdraw_to(work_bytes)
    }

    /// Runs `work` on a worker, within the deadline. Long work calls [`Self::check_cancelled`] between its steps.
    pub async fn on_worker<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = Arc::clone(self);
        self.within_deadline(self.segmenter.workers.run(move || work(&permit))).await
    }

    /// Awaits a call to the backend, within the deadline. The call is never dropped: servers run it to its end
    /// anyway, so it keeps this permit until they answer, and clients that give up cannot pile work up there.
    pub(super) async fn on_backend<T: Send + 'static>(
        self: &Arc<Self>,
        call: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        let permit = Arc::clone(self);
        let call = self.segmenter.workers.spawn(async move {
            let answer = timeout_at(permit.call_deadline(), call).await;
            answer.map_err(|_| permit.segmenter.limits.too_late())?
        });
        self.within_deadline(async { call.await.map_err(stopped)? })
            .await
            .map_err(|error| self.segmenter.limits.explain_lateness(error))
    }

    async fn within_deadline<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let on_leaving = self.abandoned.drop_guard_ref();
        let result = self.deadline.race(step).await.ok_or_else(|| self.segmenter.limits.too_late())?;
        on_leaving.disarm();
        result.inspect(|_| self.deadline.note_progress())
    }

    /// Fails once the client has left or the deadline has passed.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.abandoned.is_cancelled() { Err(self.segmenter.limits.too_late()) } else { Ok(()) }
    }

    /// Counts one more mask, in whatever form, until the permit is gone. It fails as [`Self::check_cancelled`] does too.
    pub fn count_mask(&self, bytes: u64) -> Result<()> {
        self.check_cancelled()?;
        let mut masks = self.masks.lock();
        masks.bytes += bytes;
        let excess = masks.bytes.saturating_sub(MASK_ALLOWANCE);
        if self.slot.is_job() && excess > 0 {
            self.segmenter.admission.check_job_data(masks.file_bytes + excess)?;
        }
        masks.excess.grow_to(excess)
    }

    /// Keeps a reply's bytes counted after the permit is gone, until the client has taken them.
    pub fn attach(&self, reply: Vec<u8>) -> Bytes {
        self.work_memory.lock().split_off(reply.len() as u64).attach(reply)
    }
}
