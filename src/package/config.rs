//! Triton's `config.pbtxt` for an ONNX file.

use anyhow::ensure;

use super::onnx::Onnx;
use crate::tensor::TensorSpec;

/// It has no `name`, so that the entry's folder can be renamed.
pub fn text(model: &Onnx, max_batch_size: u32) -> anyhow::Result<String> {
    let inputs = model.inputs();
    let outputs = model.outputs();
    for tensor in inputs.iter().chain(&outputs) {
        ensure!(
            tensor.data_type.triton_name().is_some() && !tensor.shape.is_empty(),
            "Triton cannot serve its tensor {tensor}"
        );
    }
    let has_batch_axis = |tensor: &TensorSpec| matches!(tensor.shape[..], [None, _, ..]);
    let batches = max_batch_size > 0 && inputs.iter().chain(&outputs).all(has_batch_axis);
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
        format!("max_batch_size: {}", if batches { max_batch_size } else { 0 }),
        format!("input [\n{}\n]", list(&inputs)),
        format!("output [\n{}\n]", list(&outputs)),
    ];
    // With no delay: requests that wait anyway go together, and a lone one goes at once.
    lines.extend(batches.then(|| "dynamic_batching {}".into()));
    let parameter =
        |text: String| format!("parameters {{\n  key: \"metadata\"\n  value {{ string_value: {} }}\n}}", quoted(&text));
    lines.extend(model.metadata().map(parameter));
    Ok(lines.join("\n") + "\n")
}

/// Protobuf's text format reads every escape that JSON writes.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
