//! Work that is repeated in the background.

use std::sync::Arc;
use std::time::Duration;

/// Runs `work` again and again, with `pause` before each round, for as long as anything else holds `owner`.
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
            work(owner).await;
        }
    });
}
