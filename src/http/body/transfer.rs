//! How long, and how much, slow clients may keep memory from the others.

use std::time::Duration;

use seggate_engine::pipeline::{Pool, Reservation, busy};
use seggate_vision::error::Result;
use tokio::time::Instant;

/// A transfer that takes longer than this is slow.
pub const QUICK: Duration = Duration::from_secs(2);
/// A whole transfer may take so many times `--client-timeout`.
const TIMEOUTS_PER_TRANSFER: u32 = 30;

/// The transfers in one direction. The slow ones together may hold half of their memory pool, so the other half is
/// always there for ordinary clients.
#[derive(Clone)]
pub struct Transfers {
    slow_share: Pool,
    pub client_timeout: Duration,
}

/// One body on its way in or out.
pub struct Transfer {
    /// From this time on it is slow.
    pub slow_from: Instant,
    /// At this time it is cut off.
    pub end: Instant,
    share_size: u64,
    share: Reservation,
}

impl Transfers {
    pub fn new(pool_bytes: u64, client_timeout: Duration) -> Self {
        Self { slow_share: Pool::new(pool_bytes / 2), client_timeout }
    }

    pub fn longest(&self) -> Duration {
        self.client_timeout * TIMEOUTS_PER_TRANSFER
    }

    pub fn start(&self) -> Transfer {
        let now = Instant::now();
        let share = self.slow_share.empty_reservation();
        Transfer { slow_from: now + QUICK, end: now + self.longest(), share_size: self.slow_share.size(), share }
    }
}

impl Transfer {
    /// Fails if the transfer is slow, and the other slow ones leave no room for its `bytes`.
    pub fn hold(&mut self, bytes: u64) -> Result<()> {
        if Instant::now() < self.slow_from {
            return Ok(());
        }
        // One that is larger than the share may still have all of it.
        let held = self.share.grow_to(bytes.min(self.share_size));
        held.map_err(|_| busy("slow transfers hold all the memory that they may (--max-memory-mib)"))
    }
}
