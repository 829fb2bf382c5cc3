//! What all requests share: the models, the limits, and the cores.

use std::sync::Arc;

use seggate_vision::error::Result;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::admission::{Admission, Intake, Load, LongRunSlot};
use super::deadline::{Deadline, Progress};
use super::limits::{Limits, Mode};
use super::machine::MemoryBounds;
use super::pool::Reservation;
use super::settings::Settings;
use super::workers::Workers;
use crate::backend::install_tls_provider;
use crate::models::Catalog;
use crate::options::Options;

/// Open models, with the limits and the threads that all their pictures share. Open one, and share it between tasks.
pub struct Segmenter {
    #[doc(hidden)]
    pub catalog: Catalog,
    #[doc(hidden)]
    pub limits: Limits,
    pub(super) admission: Admission,
    pub(super) workers: Workers,
    /// When any picture last made progress.
    progress: Progress,
}

impl Segmenter {
    /// Loads the models, downloading them if need be, or connects to their server, which need not be running yet.
    ///
    /// All later work runs on the tokio runtime of this call, whichever thread asks for the work.
    pub async fn open(settings: Settings) -> anyhow::Result<Arc<Self>> {
        install_tls_provider();
        settings.limits.check()?;
        let memory = MemoryBounds::of_this_process();
        // The number of GPUs is known only once the models are loaded, and can only raise the limits.
        let models = settings.models(settings.limits.resolve(0, memory).work_bytes())?;
        let catalog = Catalog::open(&models, &settings.defaults).await?;
        let limits = settings.limits.resolve(catalog.gpu_count, memory);
        if settings.limits.max_memory_mib.is_none() {
            memory.explain(limits.memory_bytes);
        }
        Ok(Self::new(catalog, limits)?)
    }

    /// The default options of the first model, which a TOML file may have changed from [`Options::default`].
    pub fn options(&self) -> Options {
        self.catalog.defaults.serving.clone()
    }

    /// Gives back what model servers hold for this process, such as shared memory. Call it before the program ends.
    pub async fn close(&self) {
        self.catalog.close().await;
    }

    pub(super) fn new(catalog: Catalog, limits: Limits) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            catalog,
            limits,
            admission: Admission::new(limits),
            workers: Workers::new()?,
            progress: Progress::new(),
        }))
    }
}

/// What the server and the commands need besides.
#[doc(hidden)]
impl Segmenter {
    pub fn load(&self) -> Load {
        self.admission.load()
    }

    /// Counts a file that is about to arrive from the network.
    pub fn intake(&self) -> Intake {
        self.admission.intake()
    }

    /// Fails at once if `max_videos` videos or rasters are running already.
    pub fn long_run_slot(&self) -> Result<LongRunSlot> {
        self.admission.long_run_slot()
    }

    /// Waits up to the deadline for another video or raster to end.
    pub async fn wait_for_long_run_slot(&self) -> Result<LongRunSlot> {
        self.admission.wait_for_long_run_slot().await
    }

    /// Waits as long as it takes, for a job. Work with this slot shares the model with requests, and is never failed by them.
    pub async fn background_slot(&self) -> Result<LongRunSlot> {
        self.admission.background_slot().await
    }

    /// The deadline of a picture that is admitted now.
    pub(super) fn deadline(&self, arrived: Instant, is_tiled: bool) -> Deadline {
        let (start, progress) = match self.limits.mode {
            // A command's pictures wait as long as they must, and share the machine with each other.
            Mode::Batch => (Instant::now(), Some(self.progress.clone())),
            Mode::Server { .. } => (arrived, is_tiled.then(Progress::new)),
        };
        Deadline { start, length: self.limits.deadline, progress: progress.filter(|_| !self.limits.is_deadline_firm) }
    }

    /// Other clients may slow a job down, so its picture fails only once its own work has stalled.
    pub(super) fn job_deadline(&self) -> Deadline {
        Deadline { start: Instant::now(), length: self.limits.deadline, progress: Some(Progress::new()) }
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
