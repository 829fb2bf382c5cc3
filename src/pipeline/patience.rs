//! A batch or a video waits where one picture would be refused: for a backend that is away, and for memory that others hold.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::RwLock;
use tokio::time::Instant;

use crate::error::{Code, Error, Result};
use crate::models::{Model, Profile};

const PAUSE: Duration = Duration::from_millis(500);

pub struct Patience {
    longest_wait: Duration,
    /// When the backend went away, if no picture has succeeded since.
    outage_since: Mutex<Option<Instant>>,
    /// Pictures share this, except for one that needs all the memory.
    memory: RwLock<()>,
}

impl Patience {
    pub fn new(longest_wait: Duration) -> Self {
        Self { longest_wait, outage_since: None.into(), memory: RwLock::new(()) }
    }

    /// The model as it is at the start of a run.
    pub async fn until_ready(&self, model: &Model) -> Result<Arc<Profile>> {
        match model.status() {
            // At the start, a model that the server does not know is more likely misspelt than reloading.
            Err(why) if why.code != Code::BackendUnavailable => Err(why),
            _ => self.persist(|| async { model.status() }).await,
        }
    }

    /// Repeats `attempt` while the backend is away. Once an outage has lasted too long, each attempt is made only once.
    pub async fn persist<T, Attempt>(&self, attempt: impl Fn() -> Attempt) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let started = Instant::now();
        let mut waiting_since = None;
        loop {
            match self.alone_if_need_be(&attempt).await {
                // A server that reloads a model does not know it for a moment.
                Err(error) if matches!(error.code, Code::BackendUnavailable | Code::ModelNotFound) => {
                    if waiting_since.get_or_insert_with(|| self.note_outage(&error)).elapsed() >= self.longest_wait {
                        return Err(error);
                    }
                    tokio::time::sleep(PAUSE).await;
                }
                // Only a server has other clients, who may keep a frame from its turn.
                Err(error) if error.code == Code::Overloaded && started.elapsed() < self.longest_wait => {
                    tokio::time::sleep(PAUSE).await;
                }
                Err(error) => return Err(error),
                Ok(done) => {
                    if let Some(since) = self.outage_since.lock().take() {
                        tracing::info!("the backend is back after {:.1?}", since.elapsed());
                    }
                    return Ok(done);
                }
            }
        }
    }

    /// Gives the time at which this outage began.
    fn note_outage(&self, error: &Error) -> Instant {
        *self.outage_since.lock().get_or_insert_with(|| {
            tracing::warn!("waiting up to {:?} (--backend-wait) for the backend: {error}", self.longest_wait);
            Instant::now()
        })
    }

    /// Memory that grows with the masks cannot be waited for while the rest is held, so the picture starts again.
    async fn alone_if_need_be<T, Attempt>(&self, attempt: &impl Fn() -> Attempt) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let among_others = self.memory.read().await;
        match attempt().await {
            Err(error) if error.code == Code::Overloaded => drop(among_others),
            finished => return finished,
        }
        tracing::info!("a picture waits for the others to free their memory (--max-memory-mib)");
        let _alone = self.memory.write().await;
        attempt().await
    }
}
