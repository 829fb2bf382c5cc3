//! The threads for work that keeps a core busy.

use std::sync::Arc;

use seggate_vision::error::Result;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::tasks::stopped;

#[derive(Clone)]
pub struct Workers {
    /// There is one permit for each core.
    cores: Arc<Semaphore>,
    runtime: Handle,
}

impl Workers {
    pub fn new() -> std::io::Result<Self> {
        let cores = std::thread::available_parallelism()?.get();
        Ok(Self { cores: Arc::new(Semaphore::new(cores)), runtime: Handle::current() })
    }

    /// Waits for a free core, which stays taken until `work` returns, even if the caller has gone.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let core = Arc::clone(&self.cores).acquire_owned().await;
        let worker = self.runtime.spawn_blocking(move || {
            let _until_finished = core;
            work()
        });
        worker.await.map_err(stopped)?
    }

    /// Moves a backend call, which copies megabytes, off the HTTP threads.
    pub fn spawn<T: Send + 'static>(&self, call: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.runtime.spawn(call)
    }
}
