//! A client's own tensors to a model and back, within the limits.

use std::sync::Arc;

use seggate_vision::error::{Code, Result};
use seggate_vision::tensor::Tensor;
use tokio::time::Instant;

use super::permit::Permit;
use super::segmenter::Segmenter;
use crate::backend::message::ClientRequest;
use crate::backend::{Call, MAX_REPLY_BYTES, Reply};
use crate::models::Passthrough;

/// A reply's memory as a multiple of its tensors' bytes, which lie in a transport buffer and are then written out.
const RAW_GROWTH: u64 = 3;
/// As JSON an element takes several times its own bytes.
const JSON_GROWTH: u64 = 6;

/// The memory for the reply is reserved before the call, so a request is never turned away for overload once the
/// backend has done its work. The reply is to be written under the permit.
pub async fn pass_through(
    segmenter: &Arc<Segmenter>,
    model: Arc<Passthrough>,
    version: Option<&str>,
    request: ClientRequest,
) -> Result<(Reply, Arc<Permit>)> {
    let ClientRequest { id, parameters, inputs, outputs, raw_outputs } = request;
    // Shared-memory parameters would have the backend read and write memory that belongs to other clients.
    let on_tensors =
        inputs.iter().map(|input| &input.parameters).chain(outputs.iter().map(|output| &output.parameters));
    if on_tensors.flatten().any(|(name, _)| name.starts_with("shared_memory")) {
        return Err(Code::BadRequest.because("shared memory cannot be passed through"));
    }
    let growth = if raw_outputs.include_all(&outputs) { RAW_GROWTH } else { JSON_GROWTH };
    let pool = segmenter.admission.work.size();
    // Until the size of a model's replies is known, each call counts as a third of the pool.
    let expected = model.expected_reply_bytes().map_or(pool / 3, |bytes| pool.min(bytes.saturating_mul(growth)));
    let slot = segmenter.admission.join_queue()?;
    let permit = Permit::admit(segmenter, &slot, expected.max(2 * byte_size(&inputs)), Instant::now(), false).await?;

    let call = Call {
        parameters,
        inputs,
        outputs,
        max_reply_bytes: MAX_REPLY_BYTES.min(pool as usize),
        ..Call::new(model.id(version), &id.unwrap_or_default(), permit.call_deadline())
    };
    let reply = permit.on_backend(async move { model.infer(call).await }).await?;
    permit.overdraw_to(growth * byte_size(&reply.outputs))?;
    Ok((reply, permit))
}

fn byte_size(tensors: &[Tensor]) -> u64 {
    tensors.iter().map(|tensor| tensor.bytes().len() as u64).sum()
}
