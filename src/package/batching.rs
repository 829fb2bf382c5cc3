//! Whether Triton may put several pictures into one run of a model.

use crate::onnx::Onnx;
use crate::tensor::TensorSpec;

/// The `max_batch_size` to configure. `tensors` are the model's inputs and outputs.
pub fn max_batch_size<'a>(model: &Onnx, mut tensors: impl Iterator<Item = &'a TensorSpec>, wanted: u32) -> u32 {
    let has_batch_axis = tensors.all(|tensor| matches!(tensor.shape[..], [None, _, ..]));
    if wanted == 0 || !has_batch_axis {
        return 0;
    }
    // Exporters unroll NMS for the batch that they trace, or join all pictures' rows, and leave the first axis free.
    if was_exported_with_nms(model) || model.operators().any(|operator| operator.name == "NonMaxSuppression") {
        tracing::warn!(
            "batching is off: this export has NMS in its graph, so it cannot batch, although its first axis is free; \
             to batch, export it without nms=True"
        );
        return 0;
    }
    wanted
}

/// Ultralytics keeps the export's arguments as a flat Python dictionary.
fn was_exported_with_nms(model: &Onnx) -> bool {
    let arguments = model.metadata_value("args").unwrap_or_default().replace(['\'', '"', ' '], "");
    arguments.split(['{', ',', '}']).any(|argument| argument.eq_ignore_ascii_case("nms:true"))
}
