//! Whether Triton may put several pictures into one run of a model.

use seggate_engine::backend::Engine;
use seggate_engine::models::Profile;
use seggate_engine::onnx::Onnx;
use seggate_vision::tensor::TensorSpec;

/// Gives a fixed-batch export a free batch axis, if a trial run shows that it can batch. `profile` describes `model`.
pub fn with_batch_axis(model: &Onnx, profile: &Profile, engine: &Engine) -> Option<Onnx> {
    let is_fixed = model.inputs().iter().all(|input| matches!(input.shape[..], [Some(_), ..]));
    let batched = is_fixed.then(|| engine.with_batch_axis(model, profile.input.size))?;
    batched.inspect_err(|why| tracing::info!("Triton cannot batch this model, because {why:#}")).ok()
}

/// The `max_batch_size` to configure. `tensors` are the model's inputs and outputs.
pub fn max_batch_size<'a>(model: &Onnx, mut tensors: impl Iterator<Item = &'a TensorSpec>, wanted: u32) -> u32 {
    let has_batch_axis = tensors.all(|tensor| matches!(tensor.shape[..], [None, _, ..]));
    if wanted == 0 || !has_batch_axis {
        return 0;
    }
    if model.has_nms() {
        tracing::warn!(
            "batching is off: this export has NMS in its graph, so it cannot batch, although its first axis is free; \
             to batch, export it without nms=True"
        );
        return 0;
    }
    wanted
}
