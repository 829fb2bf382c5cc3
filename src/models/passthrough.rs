//! A model that seggate does not interpret: tensors go to it and come back as they are.

use std::sync::Arc;
use std::time::Duration;

use super::config::ModelConfig;
use super::status::{CHECK_INTERVAL, Status, busy_as_unavailable};
use crate::backend::{Backend, Call, Description, ModelId, Reply, TritonDocument};
use crate::error::Result;
use crate::periodic;

pub struct Passthrough {
    pub name: String,
    backend_name: String,
    backend: Arc<dyn Backend>,
    status: Status<Description>,
}

impl Passthrough {
    /// Checks the model once now, and then for as long as it is in use.
    pub(super) async fn watch(config: ModelConfig, backend: Arc<dyn Backend>) -> Arc<Self> {
        let backend_name = config.backend_name().to_owned();
        let model = Arc::new(Self { name: config.name, backend_name, backend, status: Status::unknown() });
        model.check().await;
        periodic::repeat(&model, CHECK_INTERVAL, async |model| model.check().await);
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

    pub async fn infer(&self, call: Call) -> Result<Reply> {
        self.backend.infer(call).await
    }

    pub async fn triton_json(&self, version: Option<&str>, document: TritonDocument) -> Result<serde_json::Value> {
        self.backend.triton_json(&self.id(version), document).await
    }

    pub fn id(&self, version: Option<&str>) -> ModelId {
        ModelId { name: self.backend_name.clone(), version: version.map(Into::into) }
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
