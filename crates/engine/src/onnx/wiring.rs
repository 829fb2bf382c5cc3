//! How a graph's nodes are connected, and parts of a graph as models of their own.

use std::collections::{BTreeSet, HashMap, HashSet};

use prost::Message;
use seggate_vision::tensor::{DataType, TensorSpec};

use super::file::{Onnx, value};
use crate::wire::onnx::{self as wire, Attribute, Constant, Node};

pub struct Wiring {
    model: Onnx,
    /// The nodes in topological order: each comes after the nodes that make its inputs.
    nodes: Vec<Node>,
    /// For each tensor that a node makes, that node's index.
    makers: HashMap<String, usize>,
    constants: HashMap<String, Constant>,
    /// The tensors that depend on the model's input.
    varying: HashSet<String>,
}

impl Wiring {
    pub fn of(model: &Onnx) -> anyhow::Result<Self> {
        let nodes = model.graph.nodes.iter().cloned().map(Node::decode).collect::<Result<Vec<_>, _>>()?;
        let weights = model.graph.constants.iter().cloned().map(Constant::decode).collect::<Result<Vec<_>, _>>()?;
        let mut constants: HashMap<_, _> = weights.into_iter().map(|weight| (weight.name.clone(), weight)).collect();
        let mut varying: HashSet<_> = model.graph.inputs.iter().map(|input| input.name.clone()).collect();
        let mut makers = HashMap::new();
        for (index, node) in nodes.iter().enumerate() {
            makers.extend(node.outputs.iter().map(|output| (output.clone(), index)));
            if node.inputs.iter().any(|input| varying.contains(input)) {
                varying.extend(node.outputs.iter().filter(|output| !output.is_empty()).cloned());
            }
            let constant = match node.operator.as_str() {
                "Constant" => node.attribute("value").tensor,
                "Identity" => constants.get(node.input(0)).cloned(),
                _ => None,
            };
            constants.extend(node.outputs.first().cloned().zip(constant));
        }
        Ok(Self { model: model.clone(), nodes, makers, constants, varying })
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn maker(&self, tensor: &str) -> Option<&Node> {
        self.makers.get(tensor).map(|&index| &self.nodes[index])
    }

    pub fn constant(&self, tensor: &str) -> Option<&Constant> {
        self.constants.get(tensor)
    }

    /// The inputs of a node that depend on the model's input, unlike its weights.
    pub fn varying_inputs<'a>(&'a self, node: &'a Node) -> impl DoubleEndedIterator<Item = &'a str> {
        node.inputs.iter().filter(|input| self.varying.contains(*input)).map(String::as_str)
    }

    /// These tensors, and all that depend on the model's input and that these are computed from.
    pub fn ancestry<'a>(&'a self, tensors: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
        let mut waiting: Vec<&str> = tensors.collect();
        let mut found = HashSet::new();
        while let Some(tensor) = waiting.pop() {
            if found.insert(tensor) {
                waiting.extend(self.maker(tensor).into_iter().flat_map(|maker| self.varying_inputs(maker)));
            }
        }
        found
    }

    /// In a QDQ graph, the map before it was rounded, or the integers in which weights are stored. Any other tensor is
    /// its own source.
    pub fn source<'a>(&'a self, tensor: &'a str) -> &'a str {
        let before = |tensor, operator: &str| {
            self.maker(tensor).filter(|maker| maker.operator == operator).map_or(tensor, |maker| maker.input(0))
        };
        before(before(tensor, "DequantizeLinear"), "QuantizeLinear")
    }

    /// The shape of a convolution's weights, whether they are stored as floats or as integers.
    pub fn shape_of_weights(&self, weights: &str) -> Option<&[i64]> {
        self.constant(self.source(weights)).map(|constant| &constant.shape[..])
    }

    /// Whether a convolution is no part of the network: YOLOv8 uses one to decode its boxes, after a softmax over each
    /// side's distances.
    pub fn decodes_boxes(&self, convolution: &Node) -> bool {
        let maker = self.maker(self.source(convolution.input(0)));
        maker.is_some_and(|maker| matches!(&*maker.operator, "Softmax" | "Transpose"))
    }

    /// The model that computes `outputs` from `input`. All of them are FP32 maps `[1, channels, height, width]` of
    /// any size.
    pub fn part(&self, input: &str, outputs: &[String]) -> Onnx {
        let mut needed: HashSet<&str> = HashSet::from([input]);
        let mut kept = BTreeSet::new();
        let mut waiting: Vec<&str> = outputs.iter().map(String::as_str).collect();
        while let Some(tensor) = waiting.pop() {
            if needed.insert(tensor)
                && let Some(&index) = self.makers.get(tensor)
            {
                kept.insert(index);
                waiting.extend(self.nodes[index].inputs.iter().map(String::as_str));
            }
        }
        let is_needed = |weight: &Constant| needed.contains(weight.name.as_str());
        let whole = &self.model.graph;
        let weights =
            whole.constants.iter().filter(|&bytes| Constant::decode(bytes.clone()).as_ref().is_ok_and(is_needed));
        let map = |name: &str| value(&TensorSpec::new(name, DataType::Fp32, &[1, -1, -1, -1]));
        let mut part = self.model.clone();
        part.graph = wire::Graph {
            name: whole.name.clone(),
            nodes: kept.into_iter().map(|index| whole.nodes[index].clone()).collect(),
            constants: weights.cloned().collect(),
            inputs: vec![map(input)],
            outputs: outputs.iter().map(|output| map(output)).collect(),
            ..wire::Graph::default()
        };
        part
    }
}

impl Node {
    /// The name of an input. As in the file, it is empty if the input is left out.
    pub fn input(&self, index: usize) -> &str {
        self.inputs.get(index).map_or("", String::as_str)
    }

    /// The name of the first output.
    pub fn output(&self) -> &str {
        self.outputs.first().map_or("", String::as_str)
    }

    /// An attribute that is left out has no values.
    pub fn attribute(&self, name: &str) -> Attribute {
        let mut all = self.attributes.iter().filter_map(|bytes| Attribute::decode(bytes.clone()).ok());
        all.find(|attribute| attribute.name == name).unwrap_or_default()
    }
}

impl Constant {
    /// The values of an INT64 tensor.
    pub fn to_integers(&self) -> Vec<i64> {
        let raw = self.raw.as_chunks().0.iter().copied().map(i64::from_le_bytes);
        raw.chain(self.integers.iter().copied()).collect()
    }

    /// The values of an FP32 tensor.
    pub fn to_floats(&self) -> Vec<f32> {
        let raw = self.raw.as_chunks().0.iter().copied().map(f32::from_le_bytes);
        raw.chain(self.floats.iter().copied()).collect()
    }
}
