//! What a backend last said about one version of a model.

use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::{Code, Error, Result};
use tokio::time::Instant;

/// How often a backend is asked whether its model is there and unchanged.
pub const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub struct Status<T> {
    latest: Mutex<Result<T>>,
    /// When the last finished check began. It is held through each check, so an older answer never replaces a newer.
    last_check: tokio::sync::Mutex<Option<Instant>>,
}

impl<T: Clone> Status<T> {
    pub fn unknown() -> Self {
        Self { latest: Mutex::new(Err(Code::BackendUnavailable.because("not asked yet"))), last_check: None.into() }
    }

    pub fn latest(&self) -> Result<T> {
        self.latest.lock().clone()
    }

    /// Awaits `answer` and keeps it, unless a check has begun less than `max_age` before this call.
    /// Returns the status before and after, if it did check.
    pub async fn refresh(&self, max_age: Duration, answer: impl Future<Output = Result<T>>) -> Option<[Result<T>; 2]> {
        let called = Instant::now();
        let mut last_check = self.last_check.lock().await;
        if last_check.is_some_and(|began| began + max_age > called) {
            return None;
        }
        let began = Instant::now();
        let before = self.latest();
        let after = match answer.await {
            // A backend that is too busy to answer gives no news about its model.
            Err(error) if error.code == Code::DeadlineExceeded && before.is_ok() => before.clone(),
            answer => answer.map_err(busy_as_unavailable),
        };
        *self.latest.lock() = after.clone();
        *last_check = Some(began);
        Some([before, after])
    }

    /// Whether a check is under way, or has begun within `time`.
    pub fn was_checked_within(&self, time: Duration) -> bool {
        self.last_check.try_lock().map_or(true, |began| began.is_some_and(|began| began.elapsed() < time))
    }
}

/// Reports a backend that is too busy to describe its model as unavailable.
pub fn busy_as_unavailable(error: Error) -> Error {
    if error.code == Code::DeadlineExceeded { Code::BackendUnavailable.because(error.message) } else { error }
}
