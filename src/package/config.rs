//! Triton's `config.pbtxt` for an ONNX file.

use anyhow::ensure;
use seggate_engine::onnx::Onnx;
use seggate_vision::tensor::TensorSpec;

use super::batching;
use super::metadata::Parameters;
use super::pbtxt::quoted;

/// `outputs` are the model's, with the shapes that Triton will find. The text has no `name`, so that the entry's folder
/// can be renamed.
pub fn text(model: &Onnx, outputs: &[TensorSpec], max_batch_size: u32) -> anyhow::Result<String> {
    let inputs = model.inputs();
    for tensor in inputs.iter().chain(outputs) {
        ensure!(
            tensor.data_type.triton_name().is_some() && !tensor.shape.is_empty(),
            "Triton cannot serve its tensor {tensor}"
        );
    }
    let max_batch_size = batching::max_batch_size(model, inputs.iter().chain(outputs), max_batch_size);
    let batches = max_batch_size > 0;
    let list = |tensors: &[TensorSpec]| {
        let entry = |tensor: &TensorSpec| {
            let name = quoted(&tensor.name);
            let data_type = tensor.data_type.triton_name().unwrap_or_default();
            // Triton puts the batch axis in front itself.
            format!(
                "  {{ name: {name} data_type: {data_type} dims: {:?} }}",
                &tensor.wire_shape()[usize::from(batches)..]
            )
        };
        tensors.iter().map(entry).collect::<Vec<_>>().join(",\n")
    };

    let mut lines = vec![
        "backend: \"onnxruntime\"".into(),
        format!("max_batch_size: {max_batch_size}"),
        format!("input [\n{}\n]", list(&inputs)),
        format!("output [\n{}\n]", list(outputs)),
    ];
    // With no delay: requests that wait anyway go together, and a lone one goes at once.
    lines.extend(batches.then(|| "dynamic_batching {}".into()));
    Ok(lines.join("\n") + "\n" + &Parameters::of_latest(model.metadata().as_deref()).text())
}
