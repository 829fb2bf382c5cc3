//! The threads for work that keeps a core busy.

use std::sync::Arc;

use seggate_vision::error::Result;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use crate::tasks::stopped;

#[derive(Clone)]
pub struct Workers {
    threads: Arc<Threads>,
    runtime: Handle,
}

/// A runtime of which only the blocking pool is used. That pool has a thread for each core, and each thread takes its
/// next work from the queue itself, so no core idles while another task is woken to hand it work.
struct Threads(Option<Runtime>);

impl Workers {
    pub fn new() -> std::io::Result<Self> {
        let cores = std::thread::available_parallelism()?.get();
        let pool = Builder::new_current_thread().max_blocking_threads(cores).thread_name("worker").build()?;
        Ok(Self { threads: Threads(Some(pool)).into(), runtime: Handle::current() })
    }

    /// Waits for a free core. Work that has begun goes on to its end, even if the caller has gone.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let runtime = self.runtime.clone();
        let work = move || {
            let _entered = runtime.enter();
            work()
        };
        // A unit test's paused clock waits only for the blocking work of its own runtime.
        let pool = self.threads.0.as_ref().filter(|_| !cfg!(test)).map_or(&self.runtime, Runtime::handle);
        AbortOnDropHandle::new(pool.spawn_blocking(work)).await.map_err(stopped)?
    }

    /// Moves a backend call, which copies megabytes, off the HTTP threads.
    pub fn spawn<T: Send + 'static>(&self, call: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
        self.runtime.spawn(call)
    }
}

impl Drop for Threads {
    /// An ordinary drop would wait for the threads, which an async task must not do.
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
