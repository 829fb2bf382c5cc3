//! A pool of memory, and the shares of it that requests hold.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::limits::{MIB, busy};
use crate::error::{Code, Result};

/// Pools count in KiB, because a semaphore is asked for at most 2^32 permits at once.
const UNIT: u64 = 1024;

#[derive(Clone)]
pub struct Pool {
    free: Arc<Semaphore>,
    units: u32,
}

/// Memory that stays counted until this is dropped.
pub struct Reservation {
    pool: Pool,
    permit: Option<OwnedSemaphorePermit>,
    /// This task takes memory that is already in use, as soon as others give it back.
    _debt: Option<AbortOnDropHandle<Result<OwnedSemaphorePermit, AcquireError>>>,
}

impl Pool {
    pub fn new(bytes: u64) -> Self {
        let units = u32::try_from(bytes / UNIT).unwrap_or(u32::MAX);
        Self { free: Arc::new(Semaphore::new(units as usize)), units }
    }

    pub fn size(&self) -> u64 {
        u64::from(self.units) * UNIT
    }

    pub fn reserved(&self) -> u64 {
        self.size() - self.free.available_permits() as u64 * UNIT
    }

    /// A reservation of nothing, for data of a length that is not known yet.
    pub fn empty_reservation(&self) -> Reservation {
        Reservation { pool: self.clone(), permit: None, _debt: None }
    }

    /// Waits its turn for the memory. It fails at once if the pool could not give so much even when idle.
    pub async fn reserve(&self, bytes: u64) -> Result<Reservation> {
        let permit = Arc::clone(&self.free).acquire_many_owned(self.units_for(bytes)?).await.ok();
        Ok(Reservation { permit, ..self.empty_reservation() })
    }

    fn units_for(&self, bytes: u64) -> Result<u32> {
        let units = u32::try_from(bytes.div_ceil(UNIT)).ok().filter(|&units| units <= self.units);
        units.ok_or_else(|| {
            let needed = bytes.div_ceil(MIB);
            let share = self.size() / MIB;
            Code::MemoryExceeded
                .because(format!("this request needs {needed} MiB where --max-memory-mib leaves {share}"))
        })
    }
}

impl Reservation {
    /// Grows at once or not at all: a holder that waited for more could deadlock with the others.
    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        let permit = Arc::clone(&self.pool.free).try_acquire_many_owned(self.lacking(bytes)?);
        let permit = permit.map_err(|_| busy("its memory is taken (--max-memory-mib)"))?;
        match &mut self.permit {
            Some(held) => held.merge(permit),
            None => self.permit = Some(permit),
        }
        Ok(())
    }

    /// Counts memory that is already in use, so that refusing it would free nothing. If the pool lacks it now, this
    /// holder goes on, and all who ask after it wait until the pool has recovered.
    pub fn overdraw_to(&mut self, bytes: u64) -> Result<()> {
        let lacking = self.lacking(bytes)?;
        if self.grow_to(bytes).is_err() {
            let repayment = Arc::clone(&self.pool.free).acquire_many_owned(lacking);
            self._debt = Some(AbortOnDropHandle::new(tokio::spawn(repayment)));
        }
        Ok(())
    }

    /// Moves up to `bytes` into a reservation of their own. A debt moves too if the rest does not cover them.
    pub fn split_off(&mut self, bytes: u64) -> Self {
        let wanted = bytes.div_ceil(UNIT) as usize;
        let units = wanted.min(self.units() as usize);
        let permit = self.permit.as_mut().and_then(|held| held.split(units));
        Self { pool: self.pool.clone(), permit, _debt: self._debt.take_if(|_| units < wanted) }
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

    fn units(&self) -> u32 {
        self.permit.as_ref().map_or(0, |permit| permit.num_permits() as u32)
    }

    fn lacking(&self, bytes: u64) -> Result<u32> {
        Ok(self.pool.units_for(bytes)?.saturating_sub(self.units()))
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_reservation_counts_exactly_what_it_has_until_it_is_dropped() {
        let pool = Pool::new(MIB);
        let [mut first, mut second] = [(); 2].map(|()| pool.empty_reservation());
        (1..=600).for_each(|step| first.grow_to(step * 1000).unwrap());
        assert_eq!(pool.reserved(), 600_000u64.next_multiple_of(UNIT));
        assert_eq!(second.grow_to(MIB / 2).unwrap_err().code, Code::Overloaded);
        assert_eq!(second.grow_to(MIB + 1).unwrap_err().code, Code::MemoryExceeded);
        let first = first.attach(vec![0; 10]);
        second.grow_to(MIB / 2).unwrap();
        drop((first, second));
        assert_eq!(pool.reserved(), 0);
    }

    #[tokio::test]
    async fn an_overdraft_keeps_newcomers_out_until_it_is_gone() {
        let pool = Pool::new(4 * MIB);
        let other = pool.reserve(2 * MIB).await.unwrap();
        let mut debtor = pool.reserve(MIB).await.unwrap();
        debtor.overdraw_to(4 * MIB).unwrap();
        tokio::task::yield_now().await;
        drop(other);
        assert!(pool.reserve(1).now_or_never().is_none());
        drop(debtor);
        pool.reserve(4 * MIB).await.unwrap();
    }
}
