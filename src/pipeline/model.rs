//! A model on offer, and whether it can serve right now.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use super::Profile;
use crate::backend::{Backend, Call, Reply};
use crate::error::{Code, Error, Result};

/// How often a backend is asked whether its model is there and unchanged.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// Before each further try of a call that found the backend unavailable. Inference is safe to repeat.
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(20), Duration::from_millis(100), Duration::from_millis(400)];

pub struct Model {
    pub name: String,
    /// The engine or the protocol that it runs on.
    pub runs_on: String,
    pub is_demo: bool,
    backend: Box<dyn Backend>,
    labels: Option<Vec<String>>,
    default_version: Option<String>,
    known: Mutex<Known>,
    /// Whether an inference has been answered since the last check began.
    answered: AtomicBool,
    /// Told when the backend has gone silent, so that calls to it need not wait for their deadline.
    hung: Notify,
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
    pub runs_on: String,
    pub is_demo: bool,
    pub backend: Box<dyn Backend>,
    pub labels: Option<Vec<String>>,
    pub default_version: Option<String>,
}

impl Model {
    /// Checks the backend once now, and then for as long as the model is in use.
    pub async fn watch(Offer { name, runs_on, is_demo, backend, labels, default_version }: Offer) -> Arc<Self> {
        let known = Known {
            default: Err(Code::BackendUnavailable.because("not asked yet")),
            others: HashMap::new(),
            stale: HashMap::new(),
        };
        let model = Arc::new(Self {
            name,
            runs_on,
            is_demo,
            backend,
            labels,
            default_version,
            known: Mutex::new(known),
            answered: AtomicBool::new(false),
            hung: Notify::new(),
        });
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

    /// The default version as last seen, or the reason why it cannot serve.
    pub fn status(&self) -> Result<Arc<Profile>> {
        self.known().default.clone()
    }

    pub(super) async fn profile(&self, version: Option<&str>) -> Result<Arc<Profile>> {
        let Some(other) = version.filter(|_| version != self.default_version.as_deref()) else { return self.status() };
        if let Some(profile) = self.known().others.get(other) {
            return Ok(Arc::clone(profile));
        }
        let stale = self.known().stale.get(other).cloned();
        let profile = self.ask(version, stale.or_else(|| self.status().ok())).await?;
        self.known().others.insert(other.to_owned(), Arc::clone(&profile));
        Ok(profile)
    }

    pub(super) async fn infer(&self, call: Call) -> Result<Reply> {
        let attempts = async {
            for pause in RETRY_PAUSES {
                match self.backend.infer(call.clone()).await {
                    Err(error) if error.code == Code::BackendUnavailable => tokio::time::sleep(pause).await,
                    reply => return reply,
                }
            }
            self.backend.infer(call).await
        };
        tokio::select! {
            reply = attempts => reply.inspect(|_| self.answered.store(true, Ordering::Relaxed)),
            () = self.hung.notified() => Err(silence()),
        }
    }

    pub(super) async fn check(&self) {
        let before = self.status();
        self.answered.store(false, Ordering::Relaxed);
        let now = self.ask(self.default_version.as_deref(), before.clone().ok()).await;
        if now.as_ref().is_err_and(|error| *error == silence()) {
            // A backend that still answers inferences is only busy.
            if self.answered.load(Ordering::Relaxed) {
                return;
            }
            self.hung.notify_waiters();
        }
        match (&before, &now) {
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

    /// `earlier` is used again if the backend still says the same.
    async fn ask(&self, version: Option<&str>, earlier: Option<Arc<Profile>>) -> Result<Arc<Profile>> {
        let description = self.backend.describe(version).await;
        let description =
            description.map_err(|error| if error.code == Code::DeadlineExceeded { silence() } else { error })?;
        match earlier {
            Some(profile) if profile.description == description => Ok(profile),
            _ => Profile::learn(&*self.backend, version, description, self.labels.as_deref()).await.map(Arc::new),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn silence() -> Error {
    Code::BackendUnavailable.because("the backend has stopped answering (--backend-timeout)")
}
