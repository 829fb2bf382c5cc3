//! Keeps what is known about a model up to date.

use std::sync::Arc;
use std::time::Duration;

use crate::error::{Code, Error};

/// How often a backend is asked whether its model is there and unchanged.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

pub trait Watched: Send + Sync + Sized + 'static {
    fn check(&self) -> impl Future<Output = ()> + Send;

    /// Checks once now, and then for as long as the model is in use.
    async fn watched(self) -> Arc<Self> {
        let model = Arc::new(self);
        model.check().await;
        let watched = Arc::downgrade(&model);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(CHECK_INTERVAL).await;
                let Some(model) = watched.upgrade() else { return };
                model.check().await;
            }
        });
        model
    }
}

/// Whether a backend was too busy to describe a model, which is no news about the model.
pub fn is_busy(error: &Error) -> bool {
    error.code == Code::DeadlineExceeded
}

/// For a caller that cannot do without the description.
pub fn busy_as_unavailable(error: Error) -> Error {
    if is_busy(&error) { Code::BackendUnavailable.because(error.message) } else { error }
}
