//! Makes a network compute in FP16, up to its heads' last convolutions.
//!
//! What follows those decodes the boxes, and stays in FP32: above 512, FP16 has steps of half a pixel. The weights
//! stay as they are behind a cast, which an engine folds when it loads the graph.

use std::collections::{HashMap, HashSet};

use prost::Message;
use seggate_vision::tensor::DataType;

use super::builder::Builder;
use super::file::Onnx;
use super::wiring::Wiring;
use crate::wire::onnx::Node;

/// Operators whose inputs and outputs all have one type.
const UNIFORM: [&str; 9] = ["Conv", "ConvTranspose", "Add", "Sub", "Mul", "Div", "MatMul", "Concat", "PRelu"];
/// Operators whose outputs have the type of their first input. Any other input is a length, an axis or a scale.
const UNARY: [&str; 15] = [
    "Sigmoid",
    "Relu",
    "LeakyRelu",
    "HardSigmoid",
    "HardSwish",
    "Softplus",
    "Tanh",
    "Softmax",
    "MaxPool",
    "AveragePool",
    "Resize",
    "Split",
    "Slice",
    "Reshape",
    "Transpose",
];

impl Onnx {
    /// The inputs and the outputs keep their types. An operator that is not known here stays in FP32, between casts.
    pub fn in_half_precision(&self) -> anyhow::Result<Self> {
        let wiring = Wiring::of(self)?;
        let has_halves = self.inputs().iter().any(|input| input.data_type == DataType::Fp16)
            || !self.constants_of(&DataType::Fp16).is_empty();
        anyhow::ensure!(!has_halves, "it is in FP16 already");
        anyhow::ensure!(!self.is_quantised(), "it is quantised");

        let network = network_tensors(&wiring);
        let mut converter = Converter {
            graph: Builder::new(self.opset(), "/seggate/half"),
            halves: HashMap::new(),
            only_half: HashSet::new(),
        };
        for (node, encoded) in wiring.nodes().iter().zip(&self.graph.nodes) {
            let is_in_network = node.outputs.iter().any(|output| network.contains(output.as_str()));
            match converter.in_half(node).filter(|_| is_in_network) {
                Some(data_inputs) => converter.convert(node, data_inputs),
                None => {
                    node.inputs.iter().for_each(|input| converter.restore(input));
                    converter.graph.nodes.push(encoded.clone());
                }
            }
        }
        self.graph.outputs.iter().for_each(|output| converter.restore(&output.name));

        let mut model = self.clone();
        model.graph.nodes = converter.graph.nodes;
        model.graph.value_info.clear();
        Ok(model)
    }
}

/// The results of the network's convolutions, and all that those are computed from.
fn network_tensors(wiring: &Wiring) -> HashSet<&str> {
    let convolutions = wiring.nodes().iter().filter(|node| is_convolution(node) && !wiring.decodes_boxes(node));
    wiring.ancestry(convolutions.map(Node::output))
}

fn is_convolution(node: &Node) -> bool {
    matches!(node.operator.as_str(), "Conv" | "ConvTranspose")
}

struct Converter {
    graph: Builder,
    /// For a tensor of the original graph, the name of its FP16 form.
    halves: HashMap<String, String>,
    /// The tensors of the original graph that nothing computes in FP32 so far.
    only_half: HashSet<String>,
}

impl Converter {
    /// If the node can go on in FP16, how many of its first inputs must have that type. FP16 begins at a convolution.
    fn in_half(&self, node: &Node) -> Option<usize> {
        let data_inputs = match node.operator.as_str() {
            operator if UNIFORM.contains(&operator) => node.inputs.len(),
            operator if UNARY.contains(&operator) && (operator == "Split" || node.outputs.len() == 1) => 1,
            _ => return None,
        };
        let gets_halves = node.inputs.iter().take(data_inputs).any(|input| self.halves.contains_key(input));
        (node.domain.is_empty() && (is_convolution(node) || gets_halves)).then_some(data_inputs)
    }

    fn convert(&mut self, node: &Node, data_inputs: usize) {
        let mut node = node.clone();
        for input in node.inputs.iter_mut().take(data_inputs).filter(|input| !input.is_empty()) {
            let half = self.halves.entry(input.clone()).or_insert_with(|| self.graph.cast(input, &DataType::Fp16));
            input.clone_from(half);
        }
        for output in &mut node.outputs {
            let original = std::mem::replace(output, format!("{output}/fp16"));
            self.only_half.insert(original.clone());
            self.halves.insert(original, output.clone());
        }
        self.graph.nodes.push(node.encode_to_vec().into());
    }

    /// Makes sure that a tensor exists in FP32, under its original name.
    fn restore(&mut self, tensor: &str) {
        if self.only_half.remove(tensor) {
            self.graph.cast_into(&self.halves[tensor], &DataType::Fp32, tensor);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_convolution_is_in_fp16_and_the_boxes_are_decoded_in_fp32() {
        let demo = Onnx::parse(include_bytes!("../../../../models/demo.onnx")[..].into()).unwrap();
        let half = demo.in_half_precision().unwrap();
        assert_eq!(half.outputs(), demo.outputs());
        let wiring = Wiring::of(&half).unwrap();
        let is_half = |node: &Node| node.outputs[0].ends_with("/fp16");
        assert!(wiring.nodes().iter().filter(|node| is_convolution(node)).all(is_half));

        let (mut decoding, mut waiting) = (0, vec!["output0"]);
        while let Some(tensor) = waiting.pop() {
            let Some(node) = wiring.maker(tensor).filter(|node| !is_convolution(node)) else { continue };
            assert!(!is_half(node), "{tensor}");
            decoding += 1;
            waiting.extend(wiring.varying_inputs(node));
        }
        assert!(decoding > 10);
    }
}
