//! Who may work now, who waits, and who is turned away, by count and by memory.
//!
//! Memory is two pools, so that files which wait to be run cannot starve the work that would free them. A picture
//! takes a queue slot, then from `data`, then from `work`, then a run permit. That order is the same for all, and
//! anything that grows later does so without waiting, so there is no deadlock.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use seggate_vision::error::Result;
use seggate_vision::setting::Setting;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::limits::{Limits, Mode, busy};
use super::pool::{Pool, Reservation};

const LONGEST_GIVING_WAY: Duration = Duration::from_millis(500);

pub struct Admission {
    limits: Limits,
    /// There is one slot for each request that is waiting or running.
    queue_slots: Arc<Semaphore>,
    run_permits: Arc<Semaphore>,
    long_run_slots: Arc<Semaphore>,
    giving_way: tokio::sync::Mutex<()>,
    /// Limits how many frames all videos together have at the model.
    pub frame_turns: Semaphore,
    /// The memory for picture files, and for unusually long lists of masks.
    pub data: Pool,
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
pub struct QueueSlot {
    _permit: OwnedSemaphorePermit,
}

/// The place of a video, a raster or a job among the `max_videos` that are worked on at once.
pub struct LongRunSlot {
    _permit: OwnedSemaphorePermit,
    /// Whether nobody waits for the work, so that it gives way to requests.
    pub is_background: bool,
}

/// Counts a file as it arrives, against the limits on size and on memory.
pub struct Intake {
    limits: Limits,
    reservation: Reservation,
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            queue_slots: Arc::new(Semaphore::new(limits.queue_slots())),
            run_permits: Arc::new(Semaphore::new(limits.running)),
            long_run_slots: Arc::new(Semaphore::new(limits.videos)),
            giving_way: tokio::sync::Mutex::default(),
            frame_turns: Semaphore::new(limits.frames_in_flight()),
            data: Pool::new(limits.memory_bytes - limits.work_bytes()),
            work: Pool::new(limits.work_bytes()),
        }
    }

    pub fn load(&self) -> Load {
        let running = self.limits.running - self.run_permits.available_permits();
        let in_queue = self.limits.queue_slots() - self.queue_slots.available_permits();
        Load {
            waiting: in_queue.saturating_sub(running),
            running,
            reserved_bytes: self.data.reserved() + self.work.reserved(),
        }
    }

    pub fn intake(&self) -> Intake {
        Intake { limits: self.limits, reservation: self.data.empty_reservation() }
    }

    pub fn join_queue(&self) -> Result<Arc<QueueSlot>> {
        let permit = Arc::clone(&self.queue_slots).try_acquire_owned().map_err(|_| {
            busy(&format!("{} pictures are already waiting ({})", self.limits.max_queue(), Setting("max_queue")))
        })?;
        Ok(Arc::new(QueueSlot { _permit: permit }))
    }

    pub fn long_run_slot(&self) -> Result<LongRunSlot> {
        let permit = Arc::clone(&self.long_run_slots).try_acquire_owned();
        let permit = permit.map_err(|_| {
            busy(&format!("it is working on {} videos ({})", self.limits.videos, Setting("max_videos")))
        })?;
        Ok(LongRunSlot { _permit: permit, is_background: false })
    }

    /// For a video that has been uploaded, and would be costly to send again.
    pub async fn wait_for_long_run_slot(&self) -> Result<LongRunSlot> {
        let slot = Arc::clone(&self.long_run_slots).acquire_owned();
        match timeout_at(Instant::now() + self.limits.deadline, slot).await {
            Ok(Ok(permit)) => Ok(LongRunSlot { _permit: permit, is_background: false }),
            _ => self.long_run_slot(),
        }
    }

    /// For a job, which waits as long as it must.
    pub async fn background_slot(&self) -> Result<LongRunSlot> {
        let permit = Arc::clone(&self.long_run_slots).acquire_owned().await.map_err(|_| busy("it is stopping"))?;
        Ok(LongRunSlot { _permit: permit, is_background: true })
    }

    /// Holds a job's next picture back while there are requests. The job still runs a picture now and then, so that it ends.
    pub async fn give_way(&self) {
        let _one_at_a_time = self.giving_way.lock().await;
        let until = Instant::now() + LONGEST_GIVING_WAY;
        // One job runs at a time, and has one slot.
        while self.limits.queue_slots() - self.queue_slots.available_permits() > 1 && Instant::now() < until {
            tokio::time::sleep(LONGEST_GIVING_WAY / 50).await;
        }
    }

    /// `arrived` is when the picture began to wait, here and below.
    pub async fn run_permit(&self, arrived: Instant) -> Result<OwnedSemaphorePermit> {
        let permit =
            self.wait(Arc::clone(&self.run_permits).acquire_owned(), arrived, "a turn", Setting("max_running")).await?;
        permit.map_err(|_| busy("it is stopping"))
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
    use seggate_vision::error::Code;

    use super::*;
    use crate::pipeline::MIB;

    /// An admission with 1 MiB for data and 3 MiB for work.
    fn admission(mode: Mode) -> Admission {
        let deadline = Duration::from_millis(30);
        Admission::new(Limits {
            body_bytes: MIB,
            megapixels: 1,
            tiles: 1,
            deadline,
            is_deadline_firm: true,
            memory_bytes: 4 * MIB,
            running: 1,
            mode,
            videos: 1,
            backend_wait: deadline,
        })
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
