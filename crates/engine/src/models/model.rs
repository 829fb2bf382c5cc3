//! A segmentation model on offer, and whether it can serve right now.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::Render;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;

use super::config::{ModelConfig, Origin};
use super::config_writer::ModelSource;
use super::loader::NamedBackend;
use super::profile::Profile;
use super::profile_cache::ProfileCache;
use super::status::{CHECK_INTERVAL, Status};
use crate::backend::{Backend, Call, ModelId, Reply};
use crate::options::{Defaults, Layer, Options};
use crate::tasks;

/// The pause before each further try of a call that found the backend unavailable. Inference is safe to repeat.
const RETRY_PAUSES: [Duration; 3] = [Duration::from_millis(20), Duration::from_millis(100), Duration::from_millis(400)];
/// How long a version that requests have named is remembered after the last of them.
const VERSION_MEMORY: Duration = Duration::from_secs(10);

pub struct Model {
    pub name: String,
    /// The name of the engine or the protocol that the model runs on.
    backend_kind: String,
    pub is_demo: bool,
    pub source: Option<ModelSource>,
    pub defaults: Defaults,
    backend_name: String,
    backend: Arc<dyn Backend>,
    profiles: ProfileCache,
    /// The version in `defaults`, which is checked in the background.
    default_version: Status<Arc<Profile>>,
    /// The other versions that requests have named lately. They are checked as requests come.
    other_versions: Mutex<HashMap<String, Arc<Status<Arc<Profile>>>>>,
}

impl Model {
    /// Checks the model once now, and then for as long as it is in use.
    pub(super) async fn watch(config: ModelConfig, named: NamedBackend) -> Arc<Self> {
        let model = Arc::new(Self {
            backend_name: config.backend_name().to_owned(),
            is_demo: matches!(config.origin, Origin::Demo),
            source: ModelSource::of(&config),
            name: config.name,
            defaults: config.defaults,
            profiles: ProfileCache::new(config.overrides),
            backend_kind: named.name,
            backend: named.backend,
            default_version: Status::unknown(),
            other_versions: Mutex::default(),
        });
        model.check().await;
        tasks::repeat(&model, CHECK_INTERVAL, async |model| model.check().await);
        model
    }

    pub fn runs_on(&self) -> String {
        let is_on_gpu = self.status().is_ok_and(|profile| profile.description.is_on_gpu);
        format!("{}{}", self.backend_kind, if is_on_gpu { " with CUDA" } else { "" })
    }

    /// The default version as last seen, or the reason why it cannot serve.
    pub fn status(&self) -> Result<Arc<Profile>> {
        self.default_version.latest()
    }

    pub async fn profile(&self, version: Option<&str>) -> Result<Arc<Profile>> {
        match self.other_version(version) {
            None => self.status(),
            Some(_) => self.refresh(version, CHECK_INTERVAL).await,
        }
    }

    /// Runs `attempt` with the version's profile, and once more if it fails because the backend has swapped the model
    /// since it was last checked.
    pub async fn with_profile<T, Attempt>(
        &self,
        version: Option<&str>,
        attempt: impl Fn(Arc<Profile>) -> Attempt,
    ) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let profile = self.profile(version).await?;
        let error = match attempt(Arc::clone(&profile)).await {
            Ok(finished) => return Ok(finished),
            Err(error) => error,
        };
        let current = match error.code {
            Code::BadBackendReply | Code::ModelNotFound => self.refresh(version, Duration::ZERO).await?,
            // The last replica with the old model may have gone, leaving only replicas with the new one.
            Code::BackendUnavailable => self.profile(version).await.unwrap_or_else(|_| Arc::clone(&profile)),
            _ => return Err(error),
        };
        if current.description == profile.description { Err(error) } else { attempt(current).await }
    }

    /// The options of a request from another tool, which takes instances and never a hidden picture.
    pub fn options(&self, request: &Layer) -> Result<Options> {
        let options = request.as_request_over(&self.defaults.serving)?;
        Ok(Options { model: Some(self.name.clone()), render: Render::Overlay, ..options.without_counting() })
    }

    pub fn id(&self, version: Option<&str>) -> ModelId {
        ModelId { name: self.backend_name.clone(), version: version.map(Into::into) }
    }

    pub async fn infer(&self, call: Call) -> Result<Reply> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            match (self.backend.infer(call.clone()).await, pauses.next()) {
                (Err(error), Some(pause)) if error.code == Code::BackendUnavailable => {
                    tokio::time::sleep(pause).await;
                    // Stop retrying once the background check has also found the backend gone.
                    self.status().map_err(|_| error)?;
                }
                (reply, _) => return reply.map_err(as_bad_reply),
            }
        }
    }

    pub(super) async fn close(&self) {
        self.backend.close().await;
    }

    async fn check(&self) {
        _ = self.refresh(self.defaults.serving.version.as_deref(), Duration::ZERO).await;
        self.other_versions.lock().retain(|_, status| status.was_checked_within(VERSION_MEMORY));
    }

    /// Gives `None` for the default version.
    fn other_version<'a>(&self, version: Option<&'a str>) -> Option<&'a str> {
        version.filter(|_| version != self.defaults.serving.version.as_deref())
    }

    /// The version's profile. The backend is asked again unless a check began within `max_age`.
    async fn refresh(&self, version: Option<&str>, max_age: Duration) -> Result<Arc<Profile>> {
        let Some(other) = self.other_version(version) else {
            let change = self.default_version.refresh(max_age, self.ask_for_default()).await;
            change.inspect(|change| self.log(change));
            return self.status();
        };
        let status = self.other_versions.lock().entry(other.into()).or_insert_with(|| Status::unknown().into()).clone();
        status.refresh(max_age, self.ask(version)).await;
        // Failures are not kept, because a client can name any number of versions that do not exist.
        status.latest().inspect_err(|_| _ = self.other_versions.lock().remove(other))
    }

    async fn ask(&self, version: Option<&str>) -> Result<Arc<Profile>> {
        let id = self.id(version);
        let description = self.backend.describe(&id).await.map_err(as_bad_reply)?;
        self.profiles.get(&*self.backend, id, description).await
    }

    /// Also checks the default options, so that a wrong class in them makes the model unready and fails no request.
    async fn ask_for_default(&self) -> Result<Arc<Profile>> {
        let profile = self.ask(self.defaults.serving.version.as_deref()).await?;
        match profile.filter(&self.defaults.serving, false) {
            Ok(_) => Ok(profile),
            Err(why) => Err(Code::UnsupportedModel.because(format!(
                "the default for {why}; correct {}, {}, {} or the model's `defaults`",
                Setting("classes"),
                Setting("class_conf"),
                Setting("resize")
            ))),
        }
    }

    fn log(&self, change: &[Result<Arc<Profile>>; 2]) {
        match change {
            [Ok(before), Ok(after)] if Arc::ptr_eq(before, after) => {}
            [Err(before), Err(after)] if before == after => {}
            [_, Err(why)] => tracing::warn!("model {:?} is not ready: {why}", self.name),
            [_, Ok(profile)] => tracing::info!("model {:?} is ready on {}: {profile}", self.name, self.runs_on()),
        }
    }
}

/// The gateway made the tensors, so a model's own 400 or 500 is nothing that a client could mend.
fn as_bad_reply(error: Error) -> Error {
    match error.code {
        Code::ModelRefused | Code::ModelFailed => Code::BadBackendReply.because(error.message),
        _ => error,
    }
}
