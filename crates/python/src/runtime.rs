//! The threads that all models of a process share, and how Python waits for them.

use std::sync::OnceLock;
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use seggate_engine::tasks::stopped;
use seggate_vision::error::Result;
use tokio::runtime::Runtime;
use tokio_util::task::AbortOnDropHandle;

use crate::errors::exception;

/// While it waits, the main thread looks for Ctrl-C this often.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
const FORKED: &str = "this process was forked after a seggate model had been opened, and a fork loses the model's threads; \
    start it with multiprocessing's `spawn` or `forkserver`, or open models only after the fork";

/// The id of the process that has started the runtime.
static OWNER: OnceLock<u32> = OnceLock::new();
static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();

fn is_forked() -> bool {
    OWNER.get().is_some_and(|&owner| owner != std::process::id())
}

fn runtime() -> PyResult<&'static Runtime> {
    OWNER.get_or_init(std::process::id);
    if is_forked() {
        return Err(PyRuntimeError::new_err(FORKED));
    }
    RUNTIME.get_or_init(Runtime::new).as_ref().map_err(|cause| PyRuntimeError::new_err(cause.to_string()))
}

/// Work that has begun. Dropping it abandons the work.
pub type Task<T> = AbortOnDropHandle<Result<T>>;

pub fn start<T: Send + 'static>(work: impl Future<Output = Result<T>> + Send + 'static) -> PyResult<Task<T>> {
    Ok(AbortOnDropHandle::new(runtime()?.spawn(work)))
}

/// Waits without the GIL. The handler of a signal, such as Ctrl-C's, may end the wait and so the work.
pub fn finish<T: Send>(py: Python<'_>, task: Task<T>) -> PyResult<T> {
    wait(py, async { task.await.map_err(stopped)? })
}

pub fn run<T: Send + 'static>(py: Python<'_>, work: impl Future<Output = Result<T>> + Send + 'static) -> PyResult<T> {
    finish(py, start(work)?)
}

/// As [`finish`], for a future that only waits and does no work of its own.
pub fn wait<T: Send>(py: Python<'_>, future: impl Future<Output = Result<T>> + Send) -> PyResult<T> {
    let (runtime, mut future) = (runtime()?, std::pin::pin!(future));
    loop {
        match py.detach(|| runtime.block_on(async { tokio::time::timeout(SIGNAL_INTERVAL, &mut future).await })) {
            Ok(result) => return result.map_err(exception),
            Err(_) => py.check_signals()?,
        }
    }
}

/// A value that belongs to the runtime. A forked child must neither use nor drop it, because either could wait for a
/// thread or a lock that only the parent has.
pub struct Unforked<T>(Option<T>);

impl<T> Unforked<T> {
    pub fn new(value: T) -> Self {
        Self(Some(value))
    }

    pub fn get(&self) -> PyResult<&T> {
        self.0.as_ref().filter(|_| !is_forked()).ok_or_else(|| PyRuntimeError::new_err(FORKED))
    }

    /// For reading plain data, which is safe in a child too.
    pub fn peek(&self) -> PyResult<&T> {
        self.0.as_ref().ok_or_else(|| PyRuntimeError::new_err(FORKED))
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        match runtime() {
            // Some values start a task as they are dropped.
            Ok(runtime) => {
                let _entered = runtime.enter();
                self.0 = None;
            }
            Err(_) => std::mem::forget(self.0.take()),
        }
    }
}
