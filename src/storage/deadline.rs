//! The limit on how long a request waits for a folder or a bucket.

use seggate_vision::error::{Code, Result};
use tokio::time::{Instant, timeout_at};

/// Awaits a `call` to the store, whose own patience may be longer than a request's.
pub async fn answered_by<T>(deadline: Instant, call: impl Future<Output = Result<T>>) -> Result<T> {
    let too_late =
        |_| Code::StorageFailed.because("the folder or bucket has not answered within the deadline (--deadline)");
    timeout_at(deadline, call).await.map_err(too_late)?
}
