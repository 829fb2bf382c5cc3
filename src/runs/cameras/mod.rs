//! The cameras that a server runs for as long as it lives, each in a task of its own.

mod config;
mod latest;
mod rates;
mod recorder;
mod status;
mod watcher;

use std::sync::Arc;
use std::time::Duration;

pub use config::{CameraEntry, SiteFile};
use seggate_vision::error::{Code, Result};
pub use status::{CameraReport, CameraState, CameraStatus};
use tokio_util::task::TaskTracker;
pub use watcher::Shared;
use watcher::Watcher;

/// How long a stopping server waits for its cameras' last frames, events and recordings.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Cameras {
    pub all: Vec<Arc<CameraStatus>>,
    tasks: TaskTracker,
}

impl Cameras {
    /// Fails, with no camera started, if an entry is wrong in a way that can be told without its stream.
    pub fn start(entries: Vec<CameraEntry>, shared: &Shared) -> anyhow::Result<Self> {
        let watcher = |entry| Watcher::new(entry, shared.clone());
        let watchers = entries.into_iter().map(watcher).collect::<anyhow::Result<Vec<_>>>()?;
        let all = watchers.iter().map(|watcher| Arc::clone(&watcher.status)).collect();
        let tasks = TaskTracker::new();
        for watcher in watchers {
            shared.tools.segmenter.spawn(tasks.track_future(watcher.run()));
        }
        tasks.close();
        Ok(Self { all, tasks })
    }

    pub fn find(&self, name: &str) -> Result<&Arc<CameraStatus>> {
        let unknown = || Code::CameraNotFound.because(format!("there is no camera {name:?}; /cameras lists them"));
        self.all.iter().find(|camera| camera.name == name).ok_or_else(unknown)
    }

    /// Waits until each camera has published its last events. The server must have been told to stop.
    pub async fn finish(&self) {
        _ = tokio::time::timeout(STOP_TIMEOUT, self.tasks.wait()).await;
    }
}
