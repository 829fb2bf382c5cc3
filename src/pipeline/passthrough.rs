//! A model that seggate does not interpret: tensors go to it and come back as they are.

use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::watch::{Watched, busy_as_unavailable, is_busy};
use super::{Hold, Pipeline};
use crate::backend::message::Request;
use crate::backend::{Backend, Call, Description, ModelId, Reply, Topic};
use crate::error::{Code, Result};

/// As JSON an element takes several times its own bytes, and the tensor is still there.
const REPLY_GROWTH: u64 = 6;

pub struct Passthrough {
    pub name: String,
    backend_name: String,
    backend: Arc<dyn Backend>,
    known: Mutex<Result<Description>>,
}

impl Passthrough {
    pub async fn watch(name: String, backend_name: String, backend: Arc<dyn Backend>) -> Arc<Self> {
        let known = Mutex::new(Err(Code::BackendUnavailable.because("not asked yet")));
        Self { name, backend_name, backend, known }.watched().await
    }

    /// The default version as last seen, or the reason why it cannot serve.
    pub fn status(&self) -> Result<Description> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub async fn describe(&self, version: Option<&str>) -> Result<Description> {
        match version {
            None => self.status(),
            Some(_) => self.backend.describe(&self.id(version)).await.map_err(busy_as_unavailable),
        }
    }

    pub async fn report(&self, version: Option<&str>, topic: Topic) -> Result<serde_json::Value> {
        self.backend.report(&self.id(version), topic).await
    }

    fn id(&self, version: Option<&str>) -> ModelId {
        ModelId { name: self.backend_name.clone(), version: version.map(Into::into) }
    }
}

impl Watched for Passthrough {
    async fn check(&self) {
        let now = self.backend.describe(&self.id(None)).await;
        match (self.status(), &now) {
            (_, Err(busy)) if is_busy(busy) => return,
            (Err(_), Ok(_)) => tracing::info!("model {:?} is ready to be passed through", self.name),
            (before, Err(why)) if before != now => tracing::warn!("model {:?} is not ready: {why}", self.name),
            _ => {}
        }
        *self.known.lock().unwrap_or_else(PoisonError::into_inner) = now;
    }
}

impl Pipeline {
    /// It takes a place in the queue and memory, but no turn: the work is the backend's.
    /// The hold is for the caller to keep until it is done with the reply.
    pub async fn pass(&self, model: &Passthrough, version: Option<&str>, request: Request) -> Result<(Reply, Hold)> {
        let Request { id, parameters, inputs, outputs, .. } = request;
        // They would have the backend read and write memory that belongs to other clients.
        let on_tensors =
            inputs.iter().map(|input| &input.parameters).chain(outputs.iter().map(|output| &output.parameters));
        if on_tensors.flatten().any(|(name, _)| name.starts_with("shared_memory")) {
            return Err(Code::BadRequest.because("shared memory cannot be passed through"));
        }
        let place = self.admission.join()?;
        let input_bytes: u64 = inputs.iter().map(|input| input.bytes().len() as u64).sum();
        let mut memory = self.admission.hold_work(&place, 2 * input_bytes).await?;

        let deadline = Instant::now() + self.limits.deadline;
        let call = Call { model: model.id(version), id: id.unwrap_or_default(), parameters, inputs, outputs, deadline };
        let backend = Arc::clone(&model.backend);
        let reply = AbortOnDropHandle::new(self.runtime.spawn(async move { backend.infer(call).await }));
        let reply = timeout_at(deadline, reply).await.map_err(|_| self.limits.too_late())???;
        memory.grow_to(REPLY_GROWTH * reply.outputs.iter().map(|output| output.bytes().len() as u64).sum::<u64>())?;
        Ok((reply, memory))
    }
}
