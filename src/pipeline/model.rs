//! A model on offer, and whether it can serve right now.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::Profile;
use crate::backend::Backend;
use crate::error::{Code, Result};

/// How often a backend is asked whether its model is there and unchanged, and how long it has to answer.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);
const CHECK_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Model {
    pub name: String,
    /// The engine or the protocol that it runs on.
    pub runs_on: String,
    pub is_demo: bool,
    pub(super) backend: Box<dyn Backend>,
    labels: Option<Vec<String>>,
    default_version: Option<String>,
    known: Mutex<Known>,
}

struct Known {
    default: Result<Arc<Profile>>,
    /// Versions that requests have named since the last check.
    others: HashMap<String, Arc<Profile>>,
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
        let known = Known { default: Err(Code::BackendUnavailable.because("not asked yet")), others: HashMap::new() };
        let model =
            Arc::new(Self { name, runs_on, is_demo, backend, labels, default_version, known: Mutex::new(known) });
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
        let profile = self.ask(version, self.status().ok()).await?;
        self.known().others.insert(other.to_owned(), Arc::clone(&profile));
        Ok(profile)
    }

    async fn check(&self) {
        let before = self.status();
        let now = self.ask(self.default_version.as_deref(), before.clone().ok()).await;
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
        *self.known() = Known { default: now, others: HashMap::new() };
    }

    /// `earlier` is used again if the backend still says the same.
    async fn ask(&self, version: Option<&str>, earlier: Option<Arc<Profile>>) -> Result<Arc<Profile>> {
        let silent =
            |_| Code::BackendUnavailable.because(format!("the backend did not answer within {CHECK_TIMEOUT:?}"));
        let description =
            tokio::time::timeout(CHECK_TIMEOUT, self.backend.describe(version)).await.map_err(silent)??;
        match earlier {
            Some(profile) if profile.description == description => Ok(profile),
            _ => Profile::learn(&*self.backend, version, description, self.labels.as_deref()).await.map(Arc::new),
        }
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
