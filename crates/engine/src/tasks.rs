//! Work on other tasks and threads.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use seggate_vision::error::{Code, Error, Result};
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};
use tokio_util::task::AbortOnDropHandle;

/// Runs `work` on a thread where it may block. The work goes on even if the caller leaves.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(stopped)
}

/// The error for a task that has panicked.
pub fn stopped(cause: JoinError) -> Error {
    Code::Internal.because(format!("a worker stopped ({cause}); please report this"))
}

/// The items that `task` sends to `receiver`, and then the task's error if it fails. Dropping the stream aborts the task.
/// `held` is whatever must last until the stream has ended, such as a reservation of memory.
pub fn sent_by<T: Send + 'static>(
    task: JoinHandle<Result<()>>,
    receiver: mpsc::Receiver<T>,
    held: impl Send + 'static,
) -> BoxStream<'static, Result<T>> {
    let items =
        stream::try_unfold((receiver, AbortOnDropHandle::new(task), held), |(mut receiver, task, held)| async {
            match receiver.recv().await {
                Some(item) => Ok(Some((item, (receiver, task, held)))),
                None => task.await.map_err(stopped)?.map(|()| None),
            }
        });
    items.boxed()
}

/// Runs `work` again and again, with `pause` before each round, for as long as anything else holds `owner`.
/// Each round is a task of its own, so one that panics is logged and the next still comes.
pub fn repeat<T, Round>(owner: &Arc<T>, pause: Duration, work: impl Fn(Arc<T>) -> Round + Send + 'static)
where
    T: Send + Sync + 'static,
    Round: Future<Output = ()> + Send + 'static,
{
    let owner = Arc::downgrade(owner);
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(pause).await;
            let Some(owner) = owner.upgrade() else { return };
            if let Err(cause) = tokio::spawn(work(owner)).await
                && cause.is_panic()
            {
                tracing::error!("a background task stopped and will run again ({cause}); please report this");
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;
    use std::sync::atomic::Ordering::SeqCst;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_round_that_panics_is_not_the_last() {
        let rounds = Arc::new(AtomicUsize::new(0));
        repeat(&rounds, Duration::from_secs(2), async |rounds| assert_ne!(rounds.fetch_add(1, SeqCst), 1));
        tokio::time::sleep(Duration::from_secs(9)).await;
        assert_eq!(rounds.load(SeqCst), 4);
    }
}
