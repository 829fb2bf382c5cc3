//! A model that seggate does not interpret: tensors go to it and come back as they are.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::{Code, Result};

use super::config::ModelConfig;
use super::file::{FileBackend, Look};
use super::file_watch::LOOK_INTERVAL;
use super::loader::NamedBackend;
use super::status::{CHECK_INTERVAL, Status, busy_as_unavailable};
use crate::backend::{Backend, Call, Description, ModelId, Reply, RequestedOutput, TritonDocument};
use crate::tasks;

pub struct Passthrough {
    pub name: String,
    backend_name: String,
    backend: Arc<dyn Backend>,
    file: Option<Arc<FileBackend>>,
    status: Status<Description>,
    /// The bytes in the model's longest recent reply, if it has given one.
    longest_reply: Mutex<Option<u64>>,
}

impl Passthrough {
    /// Checks the model once now, and then for as long as it is in use.
    pub(super) async fn watch(config: ModelConfig, NamedBackend { backend, file, .. }: NamedBackend) -> Arc<Self> {
        let backend_name = config.backend_name().to_owned();
        let model = Arc::new(Self {
            name: config.name,
            backend_name,
            backend,
            file,
            status: Status::unknown(),
            longest_reply: None.into(),
        });
        model.check().await;
        tasks::repeat(&model, CHECK_INTERVAL, async |model| model.check().await);
        if model.file.as_ref().is_some_and(|file| file.needs_looks()) {
            tasks::repeat(&model, LOOK_INTERVAL, async |model| model.look_at_file(Look::IfDue).await);
        }
        model
    }

    /// The default version as last seen, or the reason why it cannot serve.
    pub fn status(&self) -> Result<Description> {
        self.status.latest()
    }

    pub async fn describe(&self, version: Option<&str>) -> Result<Description> {
        match version {
            None => self.status(),
            Some(_) => self.backend.describe(&self.id(version)).await.map_err(busy_as_unavailable),
        }
    }

    pub async fn infer(&self, mut call: Call) -> Result<Reply> {
        if call.model.version.is_none() {
            call.expects = self.status().ok().map(Arc::new);
        }
        let limit = call.max_reply_bytes as u64;
        let reply = self.backend.infer(call).await;
        let bytes = match &reply {
            Ok(reply) => reply.outputs.iter().map(|output| output.bytes().len() as u64).sum(),
            Err(error) if error.code == Code::MemoryExceeded => limit,
            Err(_) => return reply,
        };
        // The record shrinks by a sixteenth with each reply, so that one long reply is forgotten in time.
        let mut longest = self.longest_reply.lock();
        *longest = Some(bytes.max(longest.map_or(0, |old| old - old.div_ceil(16))));
        reply
    }

    /// How many bytes of tensors the next reply is likely to have: as many as the longest recent one had, or at first
    /// as many as its description calls for. Gives `None` if neither is known.
    pub fn expected_reply_bytes(&self) -> Option<u64> {
        let declared = || {
            let outputs = self.status().ok().map(|description| description.outputs).filter(|all| !all.is_empty())?;
            let sizes = outputs.iter().map(|output| RequestedOutput::from(output).byte_size);
            sizes.into_iter().try_fold(0u64, |sum, size| sum.checked_add(size? as u64))
        };
        self.longest_reply.lock().or_else(declared)
    }

    pub async fn triton_json(&self, version: Option<&str>, document: TritonDocument) -> Result<serde_json::Value> {
        self.backend.triton_json(&self.id(version), document).await
    }

    pub fn id(&self, version: Option<&str>) -> ModelId {
        ModelId { name: self.backend_name.clone(), version: version.map(Into::into) }
    }

    /// Only its clients know what the model takes, so a replacement gets no trial run.
    pub(super) async fn look_at_file(&self, look: Look) {
        if let Some(file) = &self.file
            && file.look(look, |_| async { Ok(()) }).await
        {
            tracing::info!("model {:?} has loaded its file anew", self.name);
            self.check().await;
        }
    }

    async fn check(&self) {
        match self.status.refresh(Duration::ZERO, self.backend.describe(&self.id(None))).await {
            Some([Err(_), Ok(_)]) => tracing::info!("model {:?} is ready to be passed through", self.name),
            Some([before, Err(why)]) if before.as_ref().err() != Some(&why) => {
                tracing::warn!("model {:?} is not ready: {why}", self.name);
            }
            _ => {}
        }
    }
}
