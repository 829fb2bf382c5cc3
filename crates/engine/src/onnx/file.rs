//! An ONNX file: its tensors and metadata, and the pieces for adding to its graph.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use bytes::Bytes;
use prost::Message;
use seggate_vision::tensor::{DataType, TensorSpec};

use crate::wire::onnx as wire;

/// ONNX's number for each type.
const ELEMENT_TYPES: [(i32, DataType); 14] = [
    (1, DataType::Fp32),
    (2, DataType::Uint8),
    (3, DataType::Int8),
    (4, DataType::Uint16),
    (5, DataType::Int16),
    (6, DataType::Int32),
    (7, DataType::Int64),
    (8, DataType::Bytes),
    (9, DataType::Bool),
    (10, DataType::Fp16),
    (11, DataType::Fp64),
    (12, DataType::Uint32),
    (13, DataType::Uint64),
    (16, DataType::Bf16),
];

#[derive(Clone)]
pub struct Onnx {
    /// The model, less its graph.
    model: wire::Model,
    pub graph: wire::Graph,
}

/// One use of an operator.
pub struct Operator {
    pub name: String,
    pub inputs: Vec<String>,
}

impl Onnx {
    pub fn parse(file: Bytes) -> anyhow::Result<Self> {
        const ADVICE: &str =
            "it is not an ONNX file; export a checkpoint with `export.py --include onnx` or `yolo export`";
        let mut model = wire::Model::decode(file).ok().context(ADVICE)?;
        let mut graph = model.graph.take().context(ADVICE)?;
        // Old exporters also list the weights as inputs.
        let constants: BTreeSet<String> = constants(&graph).map(|constant| constant.name).collect();
        graph.inputs.retain(|input| !constants.contains(&input.name));
        ensure!(!graph.inputs.is_empty() && !graph.outputs.is_empty(), ADVICE);
        Ok(Self { model, graph })
    }

    pub fn to_file(&self) -> Bytes {
        wire::Model { graph: Some(self.graph.clone()), ..self.model.clone() }.encode_to_vec().into()
    }

    pub fn inputs(&self) -> Vec<TensorSpec> {
        self.graph.inputs.iter().map(spec).collect()
    }

    pub fn outputs(&self) -> Vec<TensorSpec> {
        self.graph.outputs.iter().map(spec).collect()
    }

    /// The version of the standard operators.
    pub fn opset(&self) -> i64 {
        self.model.operator_sets.iter().find(|set| is_standard(set)).map_or(0, |set| set.version)
    }

    /// The nodes must have been rewritten for this opset. The format's version is never lowered.
    pub(super) fn declare_versions(&mut self, opset: i64, ir_version: i64) {
        self.model.operator_sets.iter_mut().filter(|set| is_standard(set)).for_each(|set| set.version = opset);
        self.model.ir_version = self.model.ir_version.max(ir_version);
    }

    /// The version of the file's format.
    pub fn ir_version(&self) -> i64 {
        self.model.ir_version
    }

    /// Every operator that the model uses, also in branches, loops and functions.
    pub fn operators(&self) -> impl Iterator<Item = Operator> {
        self.outlines().map(|node| Operator { name: node.operator, inputs: node.inputs })
    }

    /// Every node, also in branches, loops and functions.
    fn outlines(&self) -> impl Iterator<Item = wire::NodeOutline> {
        let nodes = self.graph.nodes.iter().filter_map(|node| wire::NodeOutline::decode(node.clone()).ok());
        let functions =
            self.model.functions.iter().filter_map(|bytes| wire::FunctionOutline::decode(bytes.clone()).ok());
        let mut waiting: Vec<_> = nodes.chain(functions.flat_map(|function| function.nodes)).collect();
        std::iter::from_fn(move || {
            let mut node = waiting.pop()?;
            let graphs = node.attributes.iter_mut().filter_map(|attribute| attribute.graph.as_mut());
            waiting.extend(graphs.flat_map(|graph| std::mem::take(&mut graph.nodes)));
            Some(node)
        })
    }

    /// Whether any of its tensors are rounded to integers, with scales that are static or not.
    pub fn is_quantised(&self) -> bool {
        self.operators().any(|operator| operator.name.contains("uantizeLinear"))
    }

    /// Leaves out the weights that nothing reads, and the `Identity` nodes by which exporters share equal weights.
    pub(super) fn drop_unused_constants(&mut self) {
        let names_read = |model: &Self| -> BTreeSet<String> {
            let outputs = model.graph.outputs.iter().map(|output| output.name.clone());
            model.operators().flat_map(|operator| operator.inputs).chain(outputs).collect()
        };
        let read = names_read(self);
        let is_unread_copy = |node: wire::Node| node.operator == "Identity" && !read.contains(node.output());
        self.graph.nodes.retain(|bytes| !wire::Node::decode(bytes.clone()).is_ok_and(is_unread_copy));
        let read = names_read(self);
        let is_unread = |constant: wire::Constant| !read.contains(&constant.name);
        self.graph.constants.retain(|bytes| !wire::Constant::decode(bytes.clone()).is_ok_and(is_unread));
    }

    /// The names of its weights of this type.
    pub fn constants_of(&self, data_type: &DataType) -> BTreeSet<String> {
        let constants = constants(&self.graph).filter(|constant| constant.element_type == element_type(data_type));
        constants.map(|constant| constant.name).collect()
    }

    pub fn metadata_value(&self, key: &str) -> Option<&str> {
        self.model.metadata.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }

    /// The metadata as JSON of strings, which is a Python dictionary too.
    pub fn metadata(&self) -> Option<String> {
        let entries = self.model.metadata.iter().map(|entry| (entry.key.as_str(), entry.value.as_str()));
        (!self.model.metadata.is_empty()).then(|| entries.collect::<serde_json::Value>().to_string())
    }

    pub fn set_metadata(&mut self, key: &str, value: String) {
        self.model.metadata.retain(|entry| entry.key != key);
        self.model.metadata.push(wire::Entry { key: key.into(), value });
    }

    /// The files beside the model that hold its weights, if any do.
    pub fn external_files(&self) -> BTreeSet<String> {
        let attributes = self.outlines().flat_map(|node| node.attributes);
        let in_nodes = attributes.flat_map(|own| own.graph.unwrap_or_default().constants.into_iter().chain(own.tensor));
        let entries = constants(&self.graph).chain(in_nodes).flat_map(|constant| constant.external_data);
        entries.filter(|entry| entry.key == "location").map(|entry| entry.value).collect()
    }
}

fn is_standard(set: &wire::OperatorSet) -> bool {
    matches!(set.domain.as_str(), "" | "ai.onnx")
}

fn constants(graph: &wire::Graph) -> impl Iterator<Item = wire::Constant> {
    graph.constants.iter().filter_map(|constant| wire::Constant::decode(constant.clone()).ok())
}

fn spec(value: &wire::Value) -> TensorSpec {
    let tensor = value.r#type.clone().and_then(|kind| kind.tensor).unwrap_or_default();
    let known = ELEMENT_TYPES.into_iter().find(|(number, _)| *number == tensor.element_type);
    let data_type =
        known.map_or_else(|| DataType::Other(format!("ONNX type {}", tensor.element_type)), |(_, known)| known);
    let axes = tensor.shape.unwrap_or_default().axes;
    let shape: Vec<i64> = axes.iter().map(|axis| axis.length.filter(|&length| length > 0).unwrap_or(-1)).collect();
    TensorSpec::new(&value.name, data_type, &shape)
}

pub fn element_type(data_type: &DataType) -> i32 {
    ELEMENT_TYPES.iter().find(|(_, known)| known == data_type).map_or(0, |(number, _)| *number)
}

/// A graph's input or output, whose first axis is the batch. Axes that share a name must be equally long.
pub fn value(spec: &TensorSpec) -> wire::Value {
    use wire::value::{Axis, Shape, TensorType, Type};
    let axis = |(index, length): (usize, &Option<usize>)| Axis {
        length: length.map(|length| length as i64),
        symbol: length.is_none().then(|| if index == 0 { "batch".into() } else { format!("{}_{index}", spec.name) }),
    };
    let shape = Some(Shape { axes: spec.shape.iter().enumerate().map(axis).collect() });
    let tensor = Some(TensorType { element_type: element_type(&spec.data_type), shape });
    wire::Value { name: spec.name.clone(), r#type: Some(Type { tensor }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DEMO: &[u8] = include_bytes!("../../../../models/demo.onnx");

    #[test]
    fn any_damage_gives_a_model_or_an_error() {
        let whole = Onnx::parse(DEMO.into()).unwrap();
        assert_eq!(whole.outputs()[0].to_string(), "output0 FP32 [1, 6300, 41]");
        let (mut rng, mut refused) = (fastrand::Rng::with_seed(26), 0);
        for _ in 0..300 {
            // The tensors and the metadata are at the end.
            let mut file = DEMO.to_vec();
            (0..3).for_each(|_| file[DEMO.len() - rng.usize(1..300)] = rng.u8(..));
            match Onnx::parse(file.into()) {
                // What was read can be written and read again, with the same tensors and metadata.
                Ok(model) => {
                    let facts = |model: &Onnx| (model.inputs(), model.outputs(), model.metadata());
                    let before = facts(&model);
                    assert_eq!(facts(&Onnx::parse(model.to_file()).unwrap()), before);
                }
                Err(_) => refused += 1,
            }
        }
        assert!((1..300).contains(&refused));
    }
}
