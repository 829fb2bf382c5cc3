//! When a picture is given up: at a fixed time, or once its work has stalled.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

/// The time of the latest step that has succeeded. Several pictures may share one.
#[derive(Clone)]
pub struct Progress(Arc<Mutex<Instant>>);

pub struct Deadline {
    pub start: Instant,
    pub length: Duration,
    /// With a `Progress`, the deadline counts from the latest successful step, and not from `start`.
    pub progress: Option<Progress>,
}

impl Progress {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }
}

impl Deadline {
    pub fn at(&self) -> Instant {
        let latest_step = self.progress.as_ref().map(|progress| *progress.0.lock());
        latest_step.unwrap_or(self.start).max(self.start) + self.length
    }

    pub fn note_progress(&self) {
        if let Some(progress) = &self.progress {
            *progress.0.lock() = Instant::now();
        }
    }

    /// Gives `None` if the deadline passes first.
    pub async fn race<T>(&self, step: impl Future<Output = T>) -> Option<T> {
        let mut step = std::pin::pin!(step);
        loop {
            let at = self.at();
            match timeout_at(at, &mut step).await {
                Err(_) if self.at() > at => {}
                finished => return finished.ok(),
            }
        }
    }
}
