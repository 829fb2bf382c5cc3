//! A segmentation model on offer, and whether it can serve right now.

mod replacement;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::Render;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;

use super::config::{ModelConfig, Origin};
use super::config_writer::ModelSource;
use super::file::{FileBackend, Look};
use super::file_watch::LOOK_INTERVAL;
use super::loader::NamedBackend;
use super::profile::Profile;
use super::profile_cache::ProfileCache;
use super::revision::Revision;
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
    /// The same backend, if it is a file.
    file: Option<Arc<FileBackend>>,
    /// The options that a replaced file must suit besides the defaults, each with the name of its user.
    standing_options: Mutex<Vec<(String, Options)>>,
    profiles: ProfileCache,
    /// The version in `defaults`, which is checked in the background.
    default_version: Status<Revision>,
    /// The other versions that requests have named lately. They are checked as requests come.
    other_versions: Mutex<HashMap<String, Arc<Status<Revision>>>>,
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
            file: named.file,
            standing_options: Mutex::default(),
            default_version: Status::unknown(),
            other_versions: Mutex::default(),
        });
        model.check().await;
        tasks::repeat(&model, CHECK_INTERVAL, async |model| model.check().await);
        if model.file.as_ref().is_some_and(|file| file.needs_looks()) {
            tasks::repeat(&model, LOOK_INTERVAL, async |model| model.look_at_file(Look::IfDue).await);
        }
        model
    }

    pub fn runs_on(&self) -> String {
        let is_on_gpu = self.status().is_ok_and(|profile| profile.description.is_on_gpu);
        format!("{}{}", self.backend_kind, if is_on_gpu { " with CUDA" } else { "" })
    }

    /// The default version as last seen, or the reason why it cannot serve.
    pub fn status(&self) -> Result<Arc<Profile>> {
        self.latest().map(|revision| revision.profile)
    }

    /// As [`Self::status`], with what runs the model.
    pub fn latest(&self) -> Result<Revision> {
        self.default_version.latest()
    }

    /// Whether a revision goes on answering after another has taken over. A model server's does not.
    pub fn keeps_revisions(&self) -> bool {
        self.file.is_some()
    }

    pub async fn profile(&self, version: Option<&str>) -> Result<Arc<Profile>> {
        self.revision(version).await.map(|revision| revision.profile)
    }

    pub async fn revision(&self, version: Option<&str>) -> Result<Revision> {
        match self.other_version(version) {
            None => self.latest(),
            Some(_) => self.refresh(version, CHECK_INTERVAL).await,
        }
    }

    /// Runs `attempt` with this revision of the version, and once more if it fails because a model server has swapped
    /// the model since it was last checked.
    pub async fn with_revision<T, Attempt>(
        &self,
        version: Option<&str>,
        revision: Revision,
        attempt: impl Fn(Revision) -> Attempt,
    ) -> Result<T>
    where
        Attempt: Future<Output = Result<T>>,
    {
        let error = match attempt(revision.clone()).await {
            Err(error) if !self.keeps_revisions() => error,
            finished => return finished,
        };
        let current = match error.code {
            Code::BadBackendReply | Code::ModelNotFound => self.refresh(version, Duration::ZERO).await?,
            // The last replica with the old model may have gone, leaving only replicas with the new one.
            Code::BackendUnavailable => self.revision(version).await.unwrap_or_else(|_| revision.clone()),
            _ => return Err(error),
        };
        if current.profile.description == revision.profile.description { Err(error) } else { attempt(current).await }
    }

    /// The options of a request from another tool, which takes instances and never a hidden picture.
    pub fn options(&self, request: &Layer) -> Result<Options> {
        let options = request.as_request_over(&self.defaults.serving)?;
        Ok(Options { model: Some(self.name.clone()), render: Render::Overlay, ..options.without_counting() })
    }

    pub fn id(&self, version: Option<&str>) -> ModelId {
        ModelId { name: self.backend_name.clone(), version: version.map(Into::into) }
    }

    pub async fn infer(&self, revision: &Revision, call: Call) -> Result<Reply> {
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            match (revision.backend.infer(call.clone()).await, pauses.next()) {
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

    /// The version's revision. The backend is asked again unless a check began within `max_age`.
    async fn refresh(&self, version: Option<&str>, max_age: Duration) -> Result<Revision> {
        let Some(other) = self.other_version(version) else {
            let change = self.default_version.refresh(max_age, self.ask_for_default()).await;
            change.inspect(|change| self.log(change));
            return self.latest();
        };
        let status = self.other_versions.lock().entry(other.into()).or_insert_with(|| Status::unknown().into()).clone();
        status.refresh(max_age, self.ask(version)).await;
        // Failures are not kept, because a client can name any number of versions that do not exist.
        status.latest().inspect_err(|_| _ = self.other_versions.lock().remove(other))
    }

    async fn ask(&self, version: Option<&str>) -> Result<Revision> {
        let backend = self.file.as_ref().map_or_else(|| Ok(Arc::clone(&self.backend)), |file| file.loaded())?;
        self.revision_on(backend, version).await
    }

    async fn revision_on(&self, backend: Arc<dyn Backend>, version: Option<&str>) -> Result<Revision> {
        let id = self.id(version);
        let description = backend.describe(&id).await.map_err(as_bad_reply)?;
        Ok(Revision { profile: self.profiles.get(&*backend, id, description).await?, backend })
    }

    /// Also checks the default options, so that a wrong class in them makes the model unready and fails no request.
    async fn ask_for_default(&self) -> Result<Revision> {
        self.suiting_defaults(self.ask(self.defaults.serving.version.as_deref()).await?)
    }

    fn suiting_defaults(&self, revision: Revision) -> Result<Revision> {
        match revision.profile.filter(&self.defaults.serving, false) {
            Ok(_) => Ok(revision),
            Err(why) => Err(Code::UnsupportedModel.because(format!(
                "the default for {why}; correct {}, {}, {} or the model's `defaults`",
                Setting("classes"),
                Setting("class_conf"),
                Setting("resize")
            ))),
        }
    }

    fn log(&self, change: &[Result<Revision>; 2]) {
        match change {
            [Ok(before), Ok(after)] if Arc::ptr_eq(&before.profile, &after.profile) => {}
            [Err(before), Err(after)] if before == after => {}
            [_, Err(why)] => tracing::warn!("model {:?} is not ready: {why}", self.name),
            [_, Ok(Revision { profile, .. })] => {
                tracing::info!(
                    revision = profile.revision,
                    "model {:?} is ready on {}: {profile}",
                    self.name,
                    self.runs_on()
                );
            }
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
