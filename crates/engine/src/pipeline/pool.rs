//! A pool of memory, and the shares of it that requests hold.
//!
//! Requests are served in their order, with backfilling: a small one may pass a large one that must wait for its
//! elders anyway. Once only those that passed are in its way, nobody else passes, so it cannot starve.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};
use seggate_vision::setting::Setting;
use tokio::sync::Notify;

use super::limits::{MIB, busy};

#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    ledger: Mutex<Ledger>,
    changed: Notify,
}

/// Reservations are numbered in the order in which they were made.
type Ticket = u64;

#[derive(Default)]
struct Ledger {
    size: u64,
    /// The sum of `held`. An overdraft takes it past `size`.
    used: u64,
    held: BTreeMap<Ticket, u64>,
    waiting: BTreeMap<Ticket, u64>,
    next_ticket: Ticket,
}

/// Memory that stays counted until this is dropped.
pub struct Reservation {
    pool: Pool,
    ticket: Ticket,
}

impl Pool {
    pub fn new(size: u64) -> Self {
        Self(Arc::new(Shared { ledger: Mutex::new(Ledger { size, ..Ledger::default() }), changed: Notify::new() }))
    }

    pub fn size(&self) -> u64 {
        self.0.ledger.lock().size
    }

    pub fn reserved(&self) -> u64 {
        self.0.ledger.lock().used
    }

    /// A reservation of nothing, for data of a length that is not known yet.
    pub fn empty_reservation(&self) -> Reservation {
        let mut ledger = self.0.ledger.lock();
        ledger.next_ticket += 1;
        Reservation { pool: self.clone(), ticket: ledger.next_ticket }
    }

    /// Waits its turn for the memory. It fails at once if the pool could not give so much even when idle.
    pub async fn reserve(&self, bytes: u64) -> Result<Reservation> {
        self.0.ledger.lock().check_size(bytes)?;
        let reservation = self.empty_reservation();
        loop {
            let changed = self.0.changed.notified();
            if self.0.ledger.lock().take_or_wait(reservation.ticket, bytes) {
                return Ok(reservation);
            }
            changed.await;
        }
    }
}

impl Ledger {
    fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes <= self.size {
            return Ok(());
        }
        let (needed, share) = (bytes.div_ceil(MIB), self.size / MIB);
        Err(Code::MemoryExceeded
            .because(format!("this request needs {needed} MiB where {} leaves {share}", Setting("max_memory_mib"))))
    }

    fn take_or_wait(&mut self, ticket: Ticket, bytes: u64) -> bool {
        let may_take = self.may_take(ticket, bytes);
        if may_take {
            self.waiting.remove(&ticket);
            self.add(ticket, bytes);
        } else {
            self.waiting.insert(ticket, bytes);
        }
        may_take
    }

    fn may_take(&self, ticket: Ticket, bytes: u64) -> bool {
        let may_pass = |(&earlier, &wanted): (&Ticket, &u64)| {
            let held_by_elders = self.used - self.held.range(earlier..).map(|(_, bytes)| bytes).sum::<u64>();
            held_by_elders + wanted > self.size || self.used + bytes + wanted <= self.size
        };
        bytes == 0 || (self.used + bytes <= self.size && self.waiting.range(..ticket).all(may_pass))
    }

    /// How many more bytes the reservation needs in order to hold `bytes`.
    fn lacking(&self, ticket: Ticket, bytes: u64) -> Result<u64> {
        self.check_size(bytes)?;
        Ok(bytes.saturating_sub(self.held.get(&ticket).copied().unwrap_or(0)))
    }

    fn add(&mut self, ticket: Ticket, bytes: u64) {
        *self.held.entry(ticket).or_default() += bytes;
        self.used += bytes;
    }

    /// Gives the bytes that the ticket held.
    fn release(&mut self, ticket: Ticket) -> u64 {
        let bytes = self.held.remove(&ticket).unwrap_or(0);
        self.used -= bytes;
        bytes
    }
}

impl Reservation {
    /// Grows at once or not at all: a holder that waited for more could deadlock with the others.
    pub fn grow_to(&mut self, bytes: u64) -> Result<()> {
        let mut ledger = self.pool.0.ledger.lock();
        let lacking = ledger.lacking(self.ticket, bytes)?;
        if !ledger.may_take(self.ticket, lacking) {
            return Err(busy(&format!("its memory is taken ({})", Setting("max_memory_mib"))));
        }
        ledger.add(self.ticket, lacking);
        Ok(())
    }

    /// Counts memory that is already in use, so that refusing it would free nothing. If the pool lacks it now, this
    /// holder goes on, and all who ask after it wait until the pool has recovered.
    pub fn overdraw_to(&mut self, bytes: u64) -> Result<()> {
        let mut ledger = self.pool.0.ledger.lock();
        ledger.lacking(self.ticket, bytes).map(|lacking| ledger.add(self.ticket, lacking))
    }

    /// Moves up to `bytes` into a reservation of their own.
    pub fn split_off(&mut self, bytes: u64) -> Self {
        let part = self.pool.empty_reservation();
        let mut ledger = self.pool.0.ledger.lock();
        let held = ledger.release(self.ticket);
        ledger.add(part.ticket, held.min(bytes));
        ledger.add(self.ticket, held.saturating_sub(bytes));
        part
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
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut ledger = self.pool.0.ledger.lock();
        ledger.waiting.remove(&self.ticket);
        ledger.release(self.ticket);
        drop(ledger);
        self.pool.0.changed.notify_waiters();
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
        assert_eq!(pool.reserved(), 600_000);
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
        drop(other);
        assert!(pool.reserve(1).now_or_never().is_none());
        drop(debtor);
        pool.reserve(4 * MIB).await.unwrap();
    }

    #[test]
    fn small_requests_pass_a_large_one_only_while_its_elders_hold_it_up() {
        let pool = Pool::new(100);
        let at_once = |bytes| pool.reserve(bytes).now_or_never().map(Result::unwrap);
        let elder = at_once(50).unwrap();
        let mut large = Box::pin(pool.reserve(95));
        assert!((&mut large).now_or_never().is_none());
        let passer = at_once(10).unwrap();
        drop(elder);
        assert!(at_once(10).is_none());
        assert!((&mut large).now_or_never().is_none());
        drop(passer);
        assert!(at_once(5).is_some());
        assert!(at_once(10).is_none());
        assert!(large.now_or_never().is_some());
        assert_eq!(pool.reserved(), 0);
    }

    #[tokio::test(start_paused = true)]
    async fn every_request_is_served_and_the_pool_is_never_exceeded() {
        let pool = Pool::new(100);
        let mut rng = fastrand::Rng::with_seed(91);
        let requests = (0..300).map(|_| {
            let [before, during] = [500, 20].map(|most| std::time::Duration::from_millis(rng.u64(..most)));
            let (pool, bytes) = (&pool, if rng.bool() { rng.u64(..=100) } else { rng.u64(..10) });
            async move {
                tokio::time::sleep(before).await;
                let _held = pool.reserve(bytes).await.unwrap();
                assert!(pool.reserved() <= 100);
                tokio::time::sleep(during).await;
            }
        });
        let all = futures_util::future::join_all(requests);
        tokio::time::timeout(std::time::Duration::from_secs(7), all).await.unwrap();
    }
}
