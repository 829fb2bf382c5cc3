//! What all requests share: the models, the limits, and the cores.

use std::sync::Arc;

use seggate_vision::error::Result;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::admission::{Admission, Intake, Load, LongRunSlot};
use super::deadline::{Deadline, Progress};
use super::limits::Limits;
use super::pool::Reservation;
use super::workers::Workers;
use crate::models::Catalog;

pub struct Pipeline {
    pub catalog: Catalog,
    pub limits: Limits,
    pub(super) admission: Admission,
    pub(super) workers: Workers,
    /// That of all pictures together.
    progress: Progress,
}

impl Pipeline {
    /// All later work runs on the caller's runtime, whichever thread asks for it.
    pub fn new(catalog: Catalog, limits: Limits) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            catalog,
            limits,
            admission: Admission::new(limits),
            workers: Workers::new()?,
            progress: Progress::new(),
        }))
    }

    pub fn load(&self) -> Load {
        self.admission.load()
    }

    /// Counts a file that is about to arrive from the network.
    pub fn intake(&self) -> Intake {
        self.admission.intake()
    }

    /// Fails at once if there are as many videos as there may be.
    pub fn video_slot(&self) -> Result<LongRunSlot> {
        self.admission.video_slot()
    }

    /// Waits a while for another video to end.
    pub async fn wait_for_video_slot(&self) -> Result<LongRunSlot> {
        self.admission.wait_for_video_slot().await
    }

    /// Waits as long as it takes, for work that gives way to requests.
    pub async fn background_slot(&self) -> Result<LongRunSlot> {
        self.admission.background_slot().await
    }

    /// The deadline of a picture that is admitted now.
    pub(super) fn deadline(&self, arrived: Instant, is_tiled: bool) -> Deadline {
        let (start, progress) = match self.limits.queue {
            // A command's pictures wait as long as they must, and share the machine with each other.
            None => (Instant::now(), Some(self.progress.clone())),
            Some(_) => (arrived, is_tiled.then(Progress::new)),
        };
        Deadline { start, length: self.limits.deadline, progress: progress.filter(|_| !self.limits.is_deadline_firm) }
    }

    /// The sizes of the memory for what comes in, and for what goes out.
    pub fn pool_sizes(&self) -> [u64; 2] {
        [self.admission.data.size(), self.admission.work.size()]
    }

    /// Runs work on a request that has not been admitted yet, such as unpacking it.
    pub async fn on_worker<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.workers.run(work).await
    }

    /// Moves long work off the HTTP threads.
    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.workers.spawn(work)
    }

    /// Sets memory aside for unpacking a request, at once or not at all.
    pub fn reserve_scratch(&self, bytes: u64) -> Result<Reservation> {
        let mut reservation = self.admission.data.empty_reservation();
        reservation.grow_to(bytes).map(|()| reservation)
    }
}
