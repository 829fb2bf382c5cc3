//! The budget of all jobs in the store. A full budget refuses new jobs, and never removes a result.

use seggate_engine::pipeline::MIB;
use seggate_vision::error::{Code, Result};
use tokio::sync::Mutex;

use super::store::{JobStore, room_for};

pub struct Room {
    pub max_bytes: u64,
    /// What the last sweep found, and what this gateway has added since. It is `None` before the first sweep.
    used: Mutex<Option<u64>>,
}

impl Room {
    pub fn new(max_bytes: u64) -> Self {
        Self { max_bytes, used: Mutex::default() }
    }

    /// Sets room aside for a new job. Jobs may have been deleted meanwhile, so a refusal rests on a fresh count.
    pub async fn promise(&self, store: &JobStore, upload_bytes: u64) -> Result<()> {
        let wanted = room_for(upload_bytes);
        if wanted >= self.max_bytes {
            let [wanted, limit] = [wanted, self.max_bytes].map(|bytes| bytes.div_ceil(MIB));
            return Err(Code::BodyTooLarge
                .because(format!("the job needs {wanted} MiB, and all jobs may take {limit} (--max-jobs-mib)")));
        }
        let fits = |used: u64| used.saturating_add(wanted) < self.max_bytes;
        let mut used = self.used.lock().await;
        let before = match *used {
            Some(known) if fits(known) => known,
            _ => *used.insert(store.sweep().await?),
        };
        if !fits(before) {
            let [wanted, before, limit] = [wanted, before, self.max_bytes].map(|bytes| bytes.div_ceil(MIB));
            return Err(Code::StorageFailed.because(format!(
                "the job needs {wanted} MiB, and jobs already take {before} of the {limit} MiB of --max-jobs-mib; \
                delete those whose results you have fetched"
            )));
        }
        *used = Some(before + wanted);
        Ok(())
    }

    /// Counts a finished job's results.
    pub async fn add(&self, bytes: u64) {
        if let Some(used) = &mut *self.used.lock().await {
            *used = used.saturating_add(bytes);
        }
    }

    /// Removes what has expired, and learns what other gateways have stored.
    pub async fn sweep(&self, store: &JobStore) {
        match store.sweep().await {
            Ok(found) => *self.used.lock().await = Some(found),
            Err(why) => tracing::warn!("expired jobs cannot be removed: {why}"),
        }
    }
}
