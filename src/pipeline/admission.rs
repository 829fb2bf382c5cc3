//! Who may work now, who waits, and who is turned away, by count and by memory.
//!
//! Memory is two pools, so that files which wait to be run cannot starve the work that would free them. A picture
//! takes a queue slot, then from `data`, then a run permit, then from `work`. That order is the same for all, and
//! anything that grows later does so without waiting, so there is no deadlock.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::limits::{Limits, MIB};
use crate::error::{Code, Error, Result};

/// Pools count in KiB, because a semaphore is asked for at most 2^32 permits at once.
const UNIT: u64 = 1024;

pub struct Admission {
    limits: Limits,
    /// There is one slot for each request that is waiting or running.
    queue_slots: Pool,
    run_permits: Pool,
    /// The memory for picture files, and for unusually long lists of masks.
    data: Pool,
    /// The memory for pixels, tensors and replies.
    work: Pool,
}

#[derive(Clone)]
struct Pool {
    permits: Arc<Semaphore>,
    size: usize,
}

/// How busy the pipeline is.
pub struct Load {
    pub waiting: usize,
    pub running: usize,
    pub reserved_bytes: u64,
}

/// Memory that stays counted until this is dropped.
pub struct Reservation {
    pool: Pool,
    permit: Option<OwnedSemaphorePermit>,
}

/// A request's place among those that are waiting or running.
pub struct QueueSlot {
    _permit: OwnedSemaphorePermit,
}

/// Counts a file as it arrives, against the limits on size and on memory.
pub struct Intake {
    limits: Limits,
    reservation: Reservation,
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        let data = limits.memory_bytes / 4;
        Self {
            limits,
            queue_slots: Pool::new(limits.queue.map_or(Semaphore::MAX_PERMITS, |queue| queue + limits.running)),
            run_permits: Pool::new(limits.running),
            data: Pool::new((data / UNIT) as usize),
            work: Pool::new(((limits.memory_bytes - data) / UNIT) as usize),
        }
    }

    pub fn load(&self) -> Load {
        let running = self.run_permits.taken();
        let reserved_bytes = (self.data.taken() + self.work.taken()) as u64 * UNIT;
        Load { waiting: self.queue_slots.taken().saturating_sub(running), running, reserved_bytes }
    }

    pub fn intake(&self) -> Intake {
        Intake { limits: self.limits, reservation: self.empty_data_reservation() }
    }

    /// For data of a length that is not known yet.
    pub fn empty_data_reservation(&self) -> Reservation {
        Reservation { pool: self.data.clone(), permit: None }
    }

    pub fn join_queue(&self) -> Result<QueueSlot> {
        let permit = Arc::clone(&self.queue_slots.permits).try_acquire_owned().map_err(|_| {
            busy(&format!("{} pictures are already waiting (--max-queue)", self.limits.queue.unwrap_or_default()))
        })?;
        Ok(QueueSlot { _permit: permit })
    }

    /// `arrived` is when the picture began to wait, here and below.
    pub async fn run_permit(&self, arrived: Instant) -> Result<OwnedSemaphorePermit> {
        self.wait(&self.run_permits, 1, arrived, "a turn (--max-running)").await
    }

    pub async fn reserve_data(&self, bytes: u64, arrived: Instant) -> Result<Reservation> {
        self.reserve(&self.data, bytes, arrived).await
    }

    pub async fn reserve_work(&self, bytes: u64, arrived: Instant) -> Result<Reservation> {
        self.reserve(&self.work, bytes, arrived).await
    }

    async fn reserve(&self, pool: &Pool, bytes: u64, arrived: Instant) -> Result<Reservation> {
        let permit = self.wait(pool, pool.units(bytes)?, arrived, "memory (--max-memory-mib)").await?;
        Ok(Reservation { pool: pool.clone(), permit: Some(permit) })
    }

    async fn wait(&self, pool: &Pool, count: u32, arrived: Instant, what: &str) -> Result<OwnedSemaphorePermit> {
        let permit = Arc::clone(&pool.permits).acquire_many_owned(count);
        let permit = match self.limits.queue {
            Some(_) => timeout_at(arrived + self.longest_wait(), permit).await.ok().and_then(Result::ok),
            None => permit.await.ok(),
        };
        permit.ok_or_else(|| busy(&format!("the picture waited {:.1?} for {what}", self.longest_wait())))
    }

    /// Whoever gets a run permit still has most of the deadline, so overload shows as 429 and not as 504.
    fn longest_wait(&self) -> Duration {
        self.limits.deadline / 3
    }
}

impl Pool {
    fn new(size: usize) -> Self {
        Self { permits: Arc::new(Semaphore::new(size)), size }
    }

    fn taken(&self) -> usize {
        self.size - self.permits.available_permits()
    }

    /// Fails if the pool could not give so much even when idle.
    fn units(&self, bytes: u64) -> Result<u32> {
        let units = u32::try_from(bytes.div_ceil(UNIT)).ok().filter(|&units| units as usize <= self.size);
        units.ok_or_else(|| {
            let needed = bytes.div_ceil(MIB);
            let share = self.size as u64 * UNIT / MIB;
            Code::MemoryExceeded
                .because(format!("this request needs {needed} MiB where --max-memory-mib leaves {share}"))
        })
    }
}

impl Reservation {
    /// Grows at once or not at all: a holder that waited for more could deadlock with the others.
    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        let more = self.pool.units(bytes)?.saturating_sub(self.units() as u32);
        let permit = Arc::clone(&self.pool.permits).try_acquire_many_owned(more);
        let permit = permit.map_err(|_| busy("its memory is taken (--max-memory-mib)"))?;
        match &mut self.permit {
            Some(held) => held.merge(permit),
            None => self.permit = Some(permit),
        }
        Ok(())
    }

    /// Moves up to `bytes` into a reservation of their own.
    pub fn split_off(&mut self, bytes: u64) -> Self {
        let units = self.units().min(bytes.div_ceil(UNIT) as usize);
        Self { pool: self.pool.clone(), permit: self.permit.as_mut().and_then(|held| held.split(units)) }
    }

    /// Gives back what `bytes` do not need now, and the rest when the last reference to them is gone.
    pub fn attach(mut self, bytes: Vec<u8>) -> Bytes {
        struct Counted {
            bytes: Vec<u8>,
            _reservation: Reservation,
        }
        impl AsRef<[u8]> for Counted {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        Bytes::from_owner(Counted { _reservation: self.split_off(bytes.len() as u64), bytes })
    }

    fn units(&self) -> usize {
        self.permit.as_ref().map_or(0, OwnedSemaphorePermit::num_permits)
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

fn busy(why: &str) -> Error {
    Code::Overloaded.because(format!("the gateway is busy: {why}; try again shortly"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It has 1 MiB for data and 3 MiB for work.
    fn admission(queue: Option<usize>) -> Admission {
        let deadline = Duration::from_millis(30);
        Admission::new(Limits { body_bytes: MIB, megapixels: 1, deadline, memory_bytes: 4 * MIB, running: 1, queue })
    }

    #[test]
    fn a_reservation_counts_exactly_what_it_has_until_it_is_dropped() {
        let admission = admission(Some(0));
        let (mut first, mut second) = (admission.empty_data_reservation(), admission.empty_data_reservation());
        (1..=600).for_each(|step| first.grow_to(step * 1000).unwrap());
        assert_eq!(admission.load().reserved_bytes, 600_000u64.next_multiple_of(UNIT));
        assert_eq!(second.grow_to(MIB / 2).unwrap_err().code, Code::Overloaded);
        assert_eq!(second.grow_to(MIB + 1).unwrap_err().code, Code::MemoryExceeded);
        let first = first.attach(vec![0; 10]);
        second.grow_to(MIB / 2).unwrap();
        drop((first, second));
        assert_eq!(admission.load().reserved_bytes, 0);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_gives_up_waiting_and_a_batch_does_not() {
        for (queue, expected) in [(Some(1), Some(Code::Overloaded)), (None, None)] {
            let admission = admission(queue);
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
