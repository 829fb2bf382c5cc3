//! Raises a graph to the first opset in which each channel can have its own scale.

use anyhow::ensure;
use prost::Message;

use crate::onnx::builder::{Builder, OLDEST_OPSET};
use crate::onnx::file::Onnx;
use crate::wire::onnx::{Attribute, Node};

const PER_CHANNEL_OPSET: i64 = 13;
/// The version of the file's format that came with that opset.
const PER_CHANNEL_IR_VERSION: i64 = 7;
/// In that opset, these operators' attributes became their second inputs.
const MOVED: [(&str, &str); 4] =
    [("Split", "split"), ("Squeeze", "axes"), ("Unsqueeze", "axes"), ("ReduceSum", "axes")];

/// `Softmax` changed too, but not along the last axis, which is the only one that PyTorch's older exports use.
pub fn with_per_channel_scales(mut model: Onnx) -> anyhow::Result<Onnx> {
    ensure!(model.opset() >= OLDEST_OPSET, "its opset is older than {OLDEST_OPSET}; export it again");
    if model.opset() >= PER_CHANNEL_OPSET {
        return Ok(model);
    }
    let mut graph = Builder::new(PER_CHANNEL_OPSET, "/seggate/opset");
    for encoded in &mut model.graph.nodes {
        let mut node = Node::decode(encoded.clone())?;
        let Some((_, moved)) = MOVED.into_iter().find(|(operator, _)| *operator == node.operator) else { continue };
        let values = node.attribute(moved).ints;
        node.attributes
            .retain(|bytes| !Attribute::decode(bytes.clone()).is_ok_and(|attribute| attribute.name == moved));
        node.inputs.extend((!values.is_empty()).then(|| graph.integers(&values)));
        *encoded = node.encode_to_vec().into();
    }
    model.graph.constants.extend(graph.constants);
    model.declare_versions(PER_CHANNEL_OPSET, PER_CHANNEL_IR_VERSION);
    Ok(model)
}
