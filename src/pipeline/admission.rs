//! Who may work now, who waits, and who is turned away, by count and by memory.
//!
//! Memory is two pools, so that files which wait for their turn cannot starve the work that would free them.
//! A picture takes from `data`, then a turn, then from `work`: one order for all, and so no deadlock.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout_at};

use super::{Limits, MIB};
use crate::error::{Code, Error, Result};

/// Pools count in KiB, because a semaphore is asked for at most 2^32 permits at once.
const UNIT: u64 = 1024;

pub struct Admission {
    limits: Limits,
    /// One for each picture that is waiting or running.
    places: Pool,
    turns: Pool,
    /// Picture files, and unusually long mask lists.
    data: Pool,
    /// Pixels, tensors and replies.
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
pub struct Hold {
    pool: Pool,
    permit: Option<OwnedSemaphorePermit>,
    bytes: u64,
}

/// A place in the queue, and the time until which it waits.
pub struct Place {
    _permit: OwnedSemaphorePermit,
    patience: Option<Instant>,
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        let data = limits.memory_bytes / 4;
        Self {
            limits,
            places: Pool::new(limits.queue.map_or(Semaphore::MAX_PERMITS, |queue| queue + limits.running)),
            turns: Pool::new(limits.running),
            data: Pool::new((data / UNIT) as usize),
            work: Pool::new(((limits.memory_bytes - data) / UNIT) as usize),
        }
    }

    pub fn load(&self) -> Load {
        let running = self.turns.taken();
        let reserved_bytes = (self.data.taken() + self.work.taken()) as u64 * UNIT;
        Load { waiting: self.places.taken().saturating_sub(running), running, reserved_bytes }
    }

    /// For data of a length that is not known yet.
    pub fn growing_hold(&self) -> Hold {
        Hold { pool: self.data.clone(), permit: None, bytes: 0 }
    }

    pub(super) fn join(&self) -> Result<Place> {
        let permit = Arc::clone(&self.places.permits).try_acquire_owned().map_err(|_| {
            busy(&format!("{} pictures are already waiting (--max-queue)", self.limits.queue.unwrap_or_default()))
        })?;
        Ok(Place { _permit: permit, patience: self.limits.queue.map(|_| Instant::now() + self.longest_wait()) })
    }

    pub(super) async fn turn(&self, place: &Place) -> Result<OwnedSemaphorePermit> {
        self.wait(place, &self.turns, 1, "a turn (--max-running)").await
    }

    pub(super) async fn hold_data(&self, place: &Place, bytes: u64) -> Result<Hold> {
        self.hold(place, &self.data, bytes).await
    }

    pub(super) async fn hold_work(&self, place: &Place, bytes: u64) -> Result<Hold> {
        self.hold(place, &self.work, bytes).await
    }

    async fn hold(&self, place: &Place, pool: &Pool, bytes: u64) -> Result<Hold> {
        let permit = self.wait(place, pool, pool.units(bytes)?, "memory (--max-memory-mib)").await?;
        Ok(Hold { pool: pool.clone(), permit: Some(permit), bytes })
    }

    async fn wait(&self, place: &Place, pool: &Pool, count: u32, what: &str) -> Result<OwnedSemaphorePermit> {
        let permit = Arc::clone(&pool.permits).acquire_many_owned(count);
        let permit = match place.patience {
            Some(patience) => timeout_at(patience, permit).await.ok().and_then(Result::ok),
            None => permit.await.ok(),
        };
        permit.ok_or_else(|| busy(&format!("the picture waited {:.1?} for {what}", self.longest_wait())))
    }

    /// Whoever gets a turn still has most of the deadline, so overload shows as 429 and not as 504.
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
            let (needed, share) = (bytes.div_ceil(MIB), self.size as u64 * UNIT / MIB);
            Code::MemoryExceeded
                .because(format!("this request needs {needed} MiB where --max-memory-mib leaves {share}"))
        })
    }
}

impl Hold {
    /// Grows at once or not at all: a holder that waited for more could deadlock with the others.
    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        let more = self.pool.units(bytes)?.saturating_sub(self.pool.units(self.bytes)?);
        let permit = Arc::clone(&self.pool.permits).try_acquire_many_owned(more);
        let permit = permit.map_err(|_| busy("its memory is taken (--max-memory-mib)"))?;
        match &mut self.permit {
            Some(held) => held.merge(permit),
            None => self.permit = Some(permit),
        }
        self.bytes = self.bytes.max(bytes);
        Ok(())
    }

    /// Gives back what `bytes` do not need, and the rest when the last reference to them is gone.
    pub fn around(mut self, bytes: Vec<u8>) -> Bytes {
        struct Held {
            bytes: Vec<u8>,
            _hold: Hold,
        }
        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.bytes
            }
        }
        if let Some(held) = &mut self.permit {
            drop(held.split(held.num_permits().saturating_sub(bytes.len().div_ceil(UNIT as usize))));
        }
        Bytes::from_owner(Held { bytes, _hold: self })
    }
}

fn busy(why: &str) -> Error {
    Code::Overloaded.because(format!("the gateway is busy: {why}; try again shortly"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With 1 MiB for data and 3 MiB for work.
    fn admission(queue: Option<usize>) -> Admission {
        let deadline = Duration::from_millis(30);
        Admission::new(Limits { body_bytes: MIB, megapixels: 1, deadline, memory_bytes: 4 * MIB, running: 1, queue })
    }

    #[test]
    fn a_hold_counts_exactly_what_it_has_until_it_is_dropped() {
        let admission = admission(Some(0));
        let (mut first, mut second) = (admission.growing_hold(), admission.growing_hold());
        (1..=600).for_each(|step| first.grow_to(step * 1000).unwrap());
        assert_eq!(admission.load().reserved_bytes, 600_000u64.next_multiple_of(UNIT));
        assert_eq!(second.grow_to(MIB / 2).unwrap_err().code, Code::Overloaded);
        assert_eq!(second.grow_to(MIB + 1).unwrap_err().code, Code::MemoryExceeded);
        let first = first.around(vec![0; 10]);
        second.grow_to(MIB / 2).unwrap();
        drop((first, second));
        assert_eq!(admission.load().reserved_bytes, 0);
    }

    #[tokio::test]
    async fn a_server_gives_up_waiting_and_a_batch_does_not() {
        for (queue, expected) in [(Some(1), Some(Code::Overloaded)), (None, None)] {
            let admission = admission(queue);
            let place = admission.join().unwrap();
            let first = admission.hold_work(&place, 2 * MIB).await.unwrap();
            let release = async {
                tokio::time::sleep(Duration::from_millis(500)).await;
                drop(first);
            };
            let (second, ()) = tokio::join!(biased; admission.hold_work(&place, 2 * MIB), release);
            assert_eq!(second.err().map(|error| error.code), expected);
        }
    }
}
