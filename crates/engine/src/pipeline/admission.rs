//! Who may work now, who waits, and who is turned away, by count and by memory.
//!
//! Memory is two pools, so that files which wait to be run cannot starve the work that would free them. A picture
//! takes a queue slot, then from `data`, then from `work`, then a run permit. That order is the same for all, and
//! anything that grows later does so without waiting, so there is no deadlock.
//!
//! A job is admitted by its long-run slot. It takes no place in the queue, and waits for the rest without limit.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::limits::{Limits, MIB, Mode, busy};
use super::pool::{Pool, Reservation};

pub struct Admission {
    limits: Limits,
    /// There is one slot for each request that is waiting or running.
    queue_slots: Arc<Semaphore>,
    run_permits: Arc<Semaphore>,
    long_run_slots: Arc<Semaphore>,
    /// Counts the jobs that hold a long-run slot, or are next in line for one.
    job_slots: Arc<Semaphore>,
    /// While jobs take all long-run slots, a client's video gets this one, so that a backlog of jobs shuts nobody out.
    /// Its memory comes out of what the other slots leave, so it may be refused that, and then frees what it holds.
    extra_slot: Arc<Semaphore>,
    /// Limits how many of the run permits jobs hold while there are requests.
    job_share: Arc<Semaphore>,
    /// Limits how many frames all videos together have at the model.
    pub frame_turns: Semaphore,
    /// The memory for picture files, and for unusually long lists of masks.
    pub data: Pool,
    /// Counts once more what jobs' tracks hold of `data`. No waiting frees that memory.
    pub job_tracks: Pool,
    /// The memory for pixels, tensors and replies.
    pub work: Pool,
}

/// How busy the pipeline is.
pub struct Load {
    pub waiting: usize,
    pub running: usize,
    pub reserved_bytes: u64,
}

/// A request's place among those that are waiting or running.
pub enum QueueSlot {
    Request {
        _permit: OwnedSemaphorePermit,
    },
    /// A job leaves the whole queue to requests.
    Job,
}

/// The right to work on one picture or window.
pub struct Turn {
    _permit: OwnedSemaphorePermit,
    _job_share: Option<OwnedSemaphorePermit>,
}

/// The place of a video, a raster or a job among the `max_videos` that are worked on at once, or that of a camera.
pub struct LongRunSlot(Occupant);

enum Occupant {
    Client {
        _permit: OwnedSemaphorePermit,
    },
    Job {
        _permits: [OwnedSemaphorePermit; 2],
    },
    /// Each of a server's cameras has a place of its own for life.
    Camera,
}

/// Counts a file as it arrives, against the limits on size and on memory.
pub struct Intake {
    limits: Limits,
    reservation: Reservation,
}

impl QueueSlot {
    pub fn is_job(&self) -> bool {
        matches!(self, Self::Job)
    }
}

impl From<OwnedSemaphorePermit> for Turn {
    fn from(permit: OwnedSemaphorePermit) -> Self {
        Self { _permit: permit, _job_share: None }
    }
}

impl LongRunSlot {
    /// For one of the `cameras` that the limits count.
    pub const CAMERA: Self = Self(Occupant::Camera);

    /// Whether no client waits for the work, so that the work can wait for other clients as long as it must.
    pub(super) fn is_job(&self) -> bool {
        !matches!(self.0, Occupant::Client { .. })
    }

    pub(super) fn is_camera(&self) -> bool {
        matches!(self.0, Occupant::Camera)
    }
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            queue_slots: Arc::new(Semaphore::new(limits.queue_slots())),
            run_permits: Arc::new(Semaphore::new(limits.running)),
            long_run_slots: Arc::new(Semaphore::new(limits.videos)),
            job_slots: Arc::new(Semaphore::new(limits.videos)),
            extra_slot: Arc::new(Semaphore::new(1)),
            job_share: Arc::new(Semaphore::new(limits.pictures_in_flight())),
            frame_turns: Semaphore::new(limits.frames_in_flight()),
            data: Pool::new(limits.memory_bytes - limits.work_bytes()),
            job_tracks: Pool::new(limits.memory_bytes - limits.work_bytes()),
            work: Pool::new(limits.work_bytes()),
        }
    }

    pub fn load(&self) -> Load {
        let running = self.limits.running - self.run_permits.available_permits();
        let for_jobs = self.limits.pictures_in_flight() - self.job_share.available_permits();
        Load {
            waiting: self.requests().saturating_sub(running.saturating_sub(for_jobs)),
            running,
            reserved_bytes: self.data.reserved() + self.work.reserved(),
        }
    }

    /// How many requests are waiting or running.
    fn requests(&self) -> usize {
        self.limits.queue_slots() - self.queue_slots.available_permits()
    }

    pub fn intake(&self) -> Intake {
        Intake { limits: self.limits, reservation: self.data.empty_reservation() }
    }

    pub fn join_queue(&self) -> Result<Arc<QueueSlot>> {
        let permit = Arc::clone(&self.queue_slots).try_acquire_owned().map_err(|_| {
            busy(&format!("{} pictures are already waiting ({})", self.limits.max_queue(), Setting("max_queue")))
        })?;
        Ok(Arc::new(QueueSlot::Request { _permit: permit }))
    }

    pub fn long_run_slot(&self) -> Result<LongRunSlot> {
        let permit = Arc::clone(self.slots_for_clients()).try_acquire_owned();
        let permit = permit.map_err(|_| {
            busy(&format!("it is working on {} videos ({})", self.limits.videos, Setting("max_videos")))
        })?;
        Ok(LongRunSlot(Occupant::Client { _permit: permit }))
    }

    /// For a video that has been uploaded, and would be costly to send again.
    pub async fn wait_for_long_run_slot(&self) -> Result<LongRunSlot> {
        let slot = Arc::clone(self.slots_for_clients()).acquire_owned();
        match timeout_at(Instant::now() + self.limits.deadline, slot).await {
            Ok(Ok(permit)) => Ok(LongRunSlot(Occupant::Client { _permit: permit })),
            _ => self.long_run_slot(),
        }
    }

    fn slots_for_clients(&self) -> &Arc<Semaphore> {
        if self.job_slots.available_permits() == 0 { &self.extra_slot } else { &self.long_run_slots }
    }

    /// For a job, which waits as long as it must.
    pub async fn background_slot(&self) -> Result<LongRunSlot> {
        let permits = [acquire(&self.job_slots).await?, acquire(&self.long_run_slots).await?];
        Ok(LongRunSlot(Occupant::Job { _permits: permits }))
    }

    /// Waits without limit for a run permit, in line with the requests. While there are any, jobs get only their share.
    pub async fn job_turn(&self) -> Result<Turn> {
        if self.requests() == 0
            && let Ok(permit) = Arc::clone(&self.run_permits).try_acquire_owned()
        {
            return Ok(Turn { _permit: permit, _job_share: Arc::clone(&self.job_share).try_acquire_owned().ok() });
        }
        let share = acquire(&self.job_share).await?;
        Ok(Turn { _permit: acquire(&self.run_permits).await?, _job_share: Some(share) })
    }

    /// `arrived` is when the picture began to wait, here and below.
    pub async fn run_permit(&self, arrived: Instant) -> Result<Turn> {
        self.wait(acquire(&self.run_permits), arrived, "a turn", Setting("max_running")).await?.map(Turn::from)
    }

    /// One more run permit, for a tiled picture. The wait has no limit, since the picture can finish on its own permit.
    pub async fn spare_run_permit(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.run_permits).acquire_owned().await.ok()
    }

    pub async fn reserve_data(&self, bytes: u64, arrived: Instant) -> Result<Reservation> {
        self.wait(self.data.reserve(bytes), arrived, "memory", Setting("max_memory_mib")).await?
    }

    pub async fn reserve_work(&self, bytes: u64, arrived: Instant) -> Result<Reservation> {
        self.wait(self.work.reserve(bytes), arrived, "memory", Setting("max_memory_mib")).await?
    }

    /// Waits without limit. Those who came later may be held up by the job, and may hold the memory that it waits for.
    /// So the job goes to the back of the line now and then, well before a request would give up.
    pub async fn reserve_work_for_job(&self, bytes: u64) -> Result<Reservation> {
        loop {
            if let Ok(reserved) = timeout(self.longest_wait() / 2, self.work.reserve(bytes)).await {
                return reserved;
            }
        }
    }

    /// Fails if a job could not have `bytes` of data memory even with no client there, so that waiting is of no use.
    pub fn check_job_data(&self, bytes: u64) -> Result<()> {
        let available = self.data.size().saturating_sub(self.job_tracks.reserved());
        if bytes <= available {
            return Ok(());
        }
        let (needed, available) = (bytes.div_ceil(MIB), available / MIB);
        let setting = Setting("max_memory_mib");
        Err(Code::MemoryExceeded
            .because(format!("this job needs {needed} MiB more where {setting} leaves {available}")))
    }

    async fn wait<T>(
        &self,
        wanted: impl Future<Output = T>,
        arrived: Instant,
        what: &str,
        limit: Setting,
    ) -> Result<T> {
        if self.limits.mode == Mode::Batch {
            return Ok(wanted.await);
        }
        let given = timeout_at(arrived + self.longest_wait(), wanted).await;
        given.map_err(|_| busy(&format!("the picture waited {:.1?} for {what} ({limit})", self.longest_wait())))
    }

    /// Whoever gets a run permit still has most of the deadline, so overload shows as 429 and not as 504.
    fn longest_wait(&self) -> Duration {
        self.limits.deadline / 3
    }
}

async fn acquire(permits: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    Arc::clone(permits).acquire_owned().await.map_err(|_| busy("it is stopping"))
}

impl Intake {
    /// Fails if the file may not reach this length, or there is no room for it now.
    pub fn grow_to(&mut self, length: u64) -> Result<()> {
        self.limits.check_body(length)?;
        self.reservation.grow_to(length)
    }

    /// `file` is what is kept of all that arrived. It stays counted until the last reference to it is gone.
    pub fn finish(self, file: Vec<u8>) -> Bytes {
        self.reservation.attach(file)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// An admission with 1 MiB for data and 3 MiB for work.
    fn admission(mode: Mode) -> Admission {
        Admission::new(limits(mode))
    }

    fn limits(mode: Mode) -> Limits {
        let deadline = Duration::from_millis(30);
        Limits {
            body_bytes: MIB,
            megapixels: 1,
            tiles: 1,
            deadline,
            is_deadline_firm: true,
            memory_bytes: 4 * MIB,
            running: 1,
            mode,
            videos: 1,
            cameras: 0,
            backend_wait: deadline,
        }
    }

    const SERVER: Mode = Mode::Server { max_queue: 1 };

    #[tokio::test]
    async fn jobs_may_take_every_long_run_slot_and_one_video_still_runs() {
        let admission = Admission::new(Limits { videos: 2, ..limits(SERVER) });
        let jobs = [(); 3].map(|()| admission.background_slot().now_or_never());
        assert_eq!(jobs.iter().flatten().count(), 2);
        let videos = [(); 2].map(|()| admission.long_run_slot());
        assert_eq!(videos.iter().flatten().count(), 1);
    }

    #[tokio::test]
    async fn jobs_get_half_of_the_run_permits_beside_requests_and_all_otherwise() {
        let admission = Admission::new(Limits { running: 4, ..limits(SERVER) });
        let turns = || [(); 5].map(|()| admission.job_turn().now_or_never()).iter().flatten().count();
        assert_eq!(turns(), 4);
        let _request = admission.join_queue().unwrap();
        assert_eq!(turns(), 2);
    }

    #[tokio::test(start_paused = true)]
    async fn a_job_that_waits_for_a_later_videos_memory_lets_its_frames_pass() {
        let admission = admission(SERVER);
        let reserve = |bytes| admission.reserve_work(bytes, Instant::now());
        let elder = reserve(MIB).await.unwrap();
        let video = async {
            let _held = reserve(MIB).await.unwrap();
            drop(elder);
            for _ in 0..100 {
                reserve(MIB).await.unwrap();
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::join!(biased; admission.reserve_work_for_job(3 * MIB), video).0.unwrap();
    }

    #[tokio::test(start_paused = true)]
    async fn only_a_server_gives_up_waiting() {
        for (mode, expected) in [(Mode::Server { max_queue: 1 }, Some(Code::Overloaded)), (Mode::Batch, None)] {
            let admission = admission(mode);
            let first = admission.reserve_work(2 * MIB, Instant::now()).await.unwrap();
            let release = async {
                tokio::time::sleep(Duration::from_millis(500)).await;
                drop(first);
            };
            let (second, ()) = tokio::join!(biased; admission.reserve_work(2 * MIB, Instant::now()), release);
            assert_eq!(second.err().map(|error| error.code), expected);
        }
    }
}
