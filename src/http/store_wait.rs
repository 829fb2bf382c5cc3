//! How long, and how much, requests that wait for a slow folder or bucket may keep from the others.

use std::pin::pin;

use seggate_engine::pipeline::{Pool, Segmenter, busy};
use seggate_vision::error::Result;
use tokio::time::{Instant, timeout};

use super::body::transfer::QUICK;
use crate::storage::answered_by;

/// The slow waits together may hold half of the queue, and half as much memory as there is for files. So requests that
/// need no store are served during its outage.
pub struct StoreWaits {
    slow_share: Pool,
    /// What each wait counts as at least, for its place in the queue.
    least_bytes: u64,
}

impl StoreWaits {
    pub fn new(segmenter: &Segmenter) -> Self {
        let [file_bytes, _] = segmenter.pool_sizes();
        let places = (segmenter.limits.max_queue() + segmenter.limits.running).div_ceil(2);
        Self { slow_share: Pool::new(file_bytes / 2), least_bytes: file_bytes / 2 / places as u64 }
    }

    /// Awaits a `call` to the store for a request that has a place in the queue, and holds `bytes` of memory meanwhile.
    pub async fn wait<T>(&self, bytes: u64, deadline: Instant, call: impl Future<Output = Result<T>>) -> Result<T> {
        let within_share = async {
            let mut call = pin!(call);
            if let Ok(answer) = timeout(QUICK, &mut call).await {
                return answer;
            }
            let mut share = self.slow_share.empty_reservation();
            // One that is larger than the share may still have all of it.
            let held = share.grow_to(bytes.clamp(self.least_bytes, self.slow_share.size()));
            held.map_err(|_| {
                busy("too many requests wait for a slow folder or bucket (--max-queue, --max-memory-mib)")
            })?;
            call.await
        };
        answered_by(deadline, within_share).await
    }
}
