//! Which of a float graph's nodes can compute in int8.

use std::collections::{BTreeSet, HashSet};

use anyhow::ensure;
use seggate_vision::tensor::DataType;

use super::opset::with_per_channel_scales;
use crate::onnx::file::Onnx;
use crate::onnx::wiring::Wiring;
use crate::wire::onnx::Node;

/// These operators only move or pick values of their first input, so their outputs keep its grid.
pub(super) const MOVING: [&str; 4] = ["Split", "Slice", "MaxPool", "Resize"];
/// These stay in int8 if all their inputs are.
const ELEMENTWISE: [&str; 6] = ["Sigmoid", "Mul", "Add", "Concat", "LeakyRelu", "Relu"];

pub struct Network {
    pub(super) model: Onnx,
    pub(super) wiring: Wiring,
    /// The convolutions that may be quantised, in the graph's order.
    pub layers: Vec<Layer>,
}

/// A convolution, which takes its activation function with it into int8 or into float.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layer {
    /// The convolution's index among the nodes.
    pub(super) node: usize,
    /// How many products each value of its output sums.
    pub(super) products: usize,
}

impl Network {
    /// Fails with the reason why the model cannot be quantised.
    pub fn of(model: Onnx) -> anyhow::Result<Self> {
        ensure!(!model.is_quantised(), "it is quantised already; give the FP32 export");
        ensure!(model.external_files().is_empty(), "its weights lie in another file; export it as one file");
        let has_float_input = matches!(&model.inputs()[..], [input] if input.data_type == DataType::Fp32);
        ensure!(has_float_input && model.constants_of(&DataType::Fp16).is_empty(), "it is not in FP32; export it so");

        let model = with_per_channel_scales(model)?;
        let wiring = Wiring::of(&model)?;
        let layers = inner_convolutions(&wiring);
        ensure!(!layers.is_empty(), "it has no convolutions to quantise");
        Ok(Self { model, wiring, layers })
    }

    /// A float model whose outputs are all the maps that may be quantised.
    pub fn observer(&self) -> Onnx {
        let maps: Vec<String> = self.int8_maps(&self.int8_nodes(&self.layers)).into_iter().map(Into::into).collect();
        self.wiring.part(&self.model.graph.inputs[0].name, &maps)
    }

    /// The indices of these layers' nodes, and of the nodes between them.
    pub(super) fn int8_nodes(&self, layers: &[Layer]) -> BTreeSet<usize> {
        let nodes = self.wiring.nodes();
        let mut chosen: BTreeSet<usize> = layers.iter().map(|layer| layer.node).collect();
        let layer_inputs: HashSet<&str> = chosen.iter().map(|&index| nodes[index].input(0)).collect();
        let mut made_in_int8: HashSet<&str> = HashSet::new();
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.domain.is_empty()) {
            let follows = match node.operator.as_str() {
                operator if MOVING.contains(&operator) => made_in_int8.contains(node.input(0)),
                // Joining bytes is cheaper than joining floats, even if one input must be quantised first.
                "Concat" if layer_inputs.contains(node.output()) => {
                    node.inputs.iter().all(|input| self.wiring.maker(input).is_some())
                }
                operator if ELEMENTWISE.contains(&operator) => {
                    node.inputs.iter().all(|input| made_in_int8.contains(input.as_str()))
                }
                _ => false,
            };
            if follows || chosen.contains(&index) {
                chosen.insert(index);
                made_in_int8.extend(node.outputs.iter().map(String::as_str));
            }
        }
        chosen
    }

    /// The maps that those nodes read or make.
    pub(super) fn int8_maps(&self, int8_nodes: &BTreeSet<usize>) -> BTreeSet<&str> {
        let maps = |&index: &usize| {
            let node = &self.wiring.nodes()[index];
            let map_count = if ELEMENTWISE.contains(&node.operator.as_str()) { node.inputs.len() } else { 1 };
            node.inputs.iter().take(map_count).chain(&node.outputs).map(String::as_str)
        };
        int8_nodes.iter().flat_map(maps).collect()
    }

    /// Whether nothing reads the map but SiLU, which exporters write as `x * Sigmoid(x)`.
    pub(super) fn feeds_silu(&self, map: &str) -> bool {
        let mut readers = self.wiring.nodes().iter().filter(|node| node.inputs.iter().any(|input| input == map));
        match [readers.next(), readers.next(), readers.next()] {
            [Some(gate), Some(product), None] => {
                gate.operator == "Sigmoid"
                    && product.operator == "Mul"
                    && product.inputs.iter().any(|input| input == gate.output())
            }
            _ => false,
        }
    }
}

/// The convolutions that lie between two others. The first reads so few channels that int8 is no faster there, and it
/// loses most. The last ones give scores, boxes and masks, which need more than 256 values, as does all their decoding.
fn inner_convolutions(wiring: &Wiring) -> Vec<Layer> {
    let is_convolution = |node: &&Node| node.operator == "Conv" && !wiring.decodes_boxes(node);
    let feeds_another = wiring.ancestry(wiring.nodes().iter().filter(is_convolution).map(|node| node.input(0)));
    let layer = |(index, node): (usize, &Node)| {
        let [_, inputs, height, width] = wiring.constant(node.input(1))?.shape[..] else { return None };
        let has_fixed_biases = node.input(2).is_empty() || wiring.constant(node.input(2)).is_some();
        let is_inner = wiring.maker(node.input(0)).is_some() && feeds_another.contains(node.output());
        let products = inputs.checked_mul(height)?.checked_mul(width)?.try_into().ok()?;
        (is_inner && has_fixed_biases).then_some(Layer { node: index, products })
    };
    wiring.nodes().iter().enumerate().filter(|(_, node)| is_convolution(node)).skip(1).filter_map(layer).collect()
}
