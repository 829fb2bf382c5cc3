//! A segmentation model on offer, and whether it can serve right now.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::profile::Overrides;
use super::watch::{Watched, busy_as_unavailable, is_busy};
use super::{Options, Profile};
use crate::backend::{Backend, Call, ModelId, Reply};
use crate::error::{Code, Error, Result};

/// Before each further try of a call that found the backend unavailable. Inference is safe to repeat.
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(20), Duration::from_millis(100), Duration::from_millis(400)];

pub struct Model {
    pub name: String,
    /// The engine or the protocol that it runs on.
    pub runs_on: String,
    pub is_demo: bool,
    pub defaults: Options,
    backend_name: String,
    backend: Arc<dyn Backend>,
    overrides: Overrides,
    known: Mutex<Known>,
}

struct Known {
    default: Result<Arc<Profile>>,
    /// Versions that requests have named since the last check.
    others: HashMap<String, Arc<Profile>>,
    /// Those of the interval before. Each is asked about again, but not worked out again unless it has changed.
    stale: HashMap<String, Arc<Profile>>,
}

/// What the operator says about a model.
pub struct Offer {
    pub name: String,
    pub backend_name: String,
    pub runs_on: String,
    pub is_demo: bool,
    pub backend: Arc<dyn Backend>,
    pub overrides: Overrides,
    pub defaults: Options,
}

impl Model {
    pub async fn watch(
        Offer { name, backend_name, runs_on, is_demo, backend, overrides, defaults }: Offer,
    ) -> Arc<Self> {
        let known = Known {
            default: Err(Code::BackendUnavailable.because("not asked yet")),
            others: HashMap::new(),
            stale: HashMap::new(),
        };
        Self { name, runs_on, is_demo, defaults, backend_name, backend, overrides, known: Mutex::new(known) }
            .watched()
            .await
    }

    /// The default version as last seen, or the reason why it cannot serve.
    pub fn status(&self) -> Result<Arc<Profile>> {
        self.known().default.clone()
    }

    pub async fn profile(&self, version: Option<&str>) -> Result<Arc<Profile>> {
        let Some(other) = version.filter(|_| version != self.defaults.version.as_deref()) else { return self.status() };
        if let Some(profile) = self.known().others.get(other) {
            return Ok(Arc::clone(profile));
        }
        let stale = self.known().stale.get(other).cloned();
        let profile = self.ask(version, stale.or_else(|| self.status().ok())).await.map_err(busy_as_unavailable)?;
        self.known().others.insert(other.to_owned(), Arc::clone(&profile));
        Ok(profile)
    }

    pub(super) fn id(&self, version: Option<&str>) -> ModelId {
        ModelId { name: self.backend_name.clone(), version: version.map(Into::into) }
    }

    pub(super) async fn infer(&self, call: Call) -> Result<Reply> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            match (self.backend.infer(call.clone()).await, pauses.next()) {
                // Once a check has found it gone too, there is nothing to wait for.
                (Err(error), Some(pause)) if error.code == Code::BackendUnavailable => {
                    tokio::time::sleep(pause).await;
                    self.status().map_err(|_| error)?;
                }
                (reply, _) => return reply.map_err(as_bad_reply),
            }
        }
    }

    pub(super) async fn close(&self) {
        self.backend.close().await;
    }

    /// `earlier` is used again if the backend still says the same.
    async fn ask(&self, version: Option<&str>, earlier: Option<Arc<Profile>>) -> Result<Arc<Profile>> {
        let id = self.id(version);
        let description = self.backend.describe(&id).await.map_err(as_bad_reply)?;
        match earlier {
            Some(profile) if profile.description == description => Ok(profile),
            _ => Profile::learn(&*self.backend, id, description, &self.overrides)
                .await
                .map(Arc::new)
                .map_err(as_bad_reply),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Watched for Model {
    async fn check(&self) {
        let before = self.status();
        let now = self.ask(self.defaults.version.as_deref(), before.clone().ok()).await;
        match (&before, &now) {
            (_, Err(why)) if is_busy(why) => return,
            (Ok(before), Ok(now)) if Arc::ptr_eq(before, now) => {}
            (Err(before), Err(now)) if before == now => {}
            (_, Err(why)) => tracing::warn!("model {:?} is not ready: {why}", self.name),
            (_, Ok(now)) => {
                let (layout, size, classes) = (now.layout.name(), now.input.size, now.names.len());
                let facts = format!("{layout}, {}x{}, classes: {classes}", size.width, size.height);
                tracing::info!("model {:?} is ready on {}: {facts}", self.name, self.runs_on);
            }
        }
        let mut known = self.known();
        known.default = now;
        known.stale = std::mem::take(&mut known.others);
    }
}

/// The gateway made the tensors, so a model's own 400 or 500 is nothing that a client could mend.
fn as_bad_reply(error: Error) -> Error {
    match error.code {
        Code::ModelRefused | Code::ModelFailed => Code::BadBackendReply.because(error.message),
        _ => error,
    }
}
