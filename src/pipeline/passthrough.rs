//! A client's own tensors to a model and back, within the limits.

use std::sync::Arc;

use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::admission::Reservation;
use super::shared::Pipeline;
use crate::backend::message::ClientRequest;
use crate::backend::{Call, Reply};
use crate::error::{Code, Result};
use crate::models::Passthrough;
use crate::tensor::Tensor;

/// As JSON an element takes several times its own bytes, and the tensor is still there.
const REPLY_GROWTH: u64 = 6;

/// It takes a slot in the queue and memory, but no run permit: the work is the backend's.
/// The reservation is for the caller to keep until it is done with the reply.
pub async fn pass_through(
    pipeline: &Pipeline,
    model: Arc<Passthrough>,
    version: Option<&str>,
    request: ClientRequest,
) -> Result<(Reply, Reservation)> {
    let ClientRequest { id, parameters, inputs, outputs, .. } = request;
    // They would have the backend read and write memory that belongs to other clients.
    let on_tensors =
        inputs.iter().map(|input| &input.parameters).chain(outputs.iter().map(|output| &output.parameters));
    if on_tensors.flatten().any(|(name, _)| name.starts_with("shared_memory")) {
        return Err(Code::BadRequest.because("shared memory cannot be passed through"));
    }
    let Pipeline { admission, limits, workers, .. } = pipeline;
    let _slot = admission.join_queue()?;
    let mut memory = admission.reserve_work(2 * byte_size(&inputs), Instant::now()).await?;

    let deadline = Instant::now() + limits.deadline;
    let call = Call { model: model.id(version), id: id.unwrap_or_default(), parameters, inputs, outputs, deadline };
    let call = AbortOnDropHandle::new(workers.spawn(async move { model.infer(call).await }));
    let reply = timeout_at(deadline, call).await.map_err(|_| limits.too_late())???;
    memory.grow_to(REPLY_GROWTH * byte_size(&reply.outputs))?;
    Ok((reply, memory))
}

fn byte_size(tensors: &[Tensor]) -> u64 {
    tensors.iter().map(|tensor| tensor.bytes().len() as u64).sum()
}
