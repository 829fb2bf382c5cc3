//! Makes a graph that was exported for a fixed batch take any number of pictures.
//!
//! An ordinary export has its batch size only in its input and in the targets of its reshapes. Finding those is a
//! guess, so the caller must try the result.

use std::collections::HashSet;

use anyhow::{bail, ensure};
use prost::Message;
use seggate_vision::tensor::TensorSpec;

use super::builder::Builder;
use super::file::{Onnx, value};
use super::wiring::Wiring;

/// In a reshape's target, this length stands for that of the same axis of the input.
const SAME_LENGTH: i64 = 0;

impl Onnx {
    /// A graph whose first axis is free already stays as it is.
    pub fn free_batch_axis(&mut self) -> anyhow::Result<()> {
        let [input] = &self.inputs()[..] else { bail!("it has several inputs") };
        ensure!(!self.has_nms(), "it has NMS in its graph");
        let is_dynamic_int8 = self.operators().any(|operator| operator.name == "DynamicQuantizeLinear");
        ensure!(!is_dynamic_int8, "it is quantised dynamically, so a batch's pictures would share their scales");
        let Some(&Some(batch)) = input.shape.first() else { return Ok(()) };
        let has_batch_axis = |output: &TensorSpec| output.shape.first() == Some(&Some(batch));
        ensure!(self.outputs().iter().all(has_batch_axis), "not all of its outputs have a batch axis");

        let wiring = Wiring::of(self)?;
        let mut graph = Builder::new(self.opset(), "/seggate/batch");
        // A tensor that follows only from the input's shape, such as a grid of anchors, is the same for all pictures.
        let mut of_pictures = HashSet::from([input.name.as_str()]);
        for (node, encoded) in wiring.nodes().iter().zip(&mut self.graph.nodes) {
            if node.operator == "Shape" || !node.inputs.iter().any(|input| of_pictures.contains(input.as_str())) {
                continue;
            }
            of_pictures.extend(node.outputs.iter().map(String::as_str));
            let target = wiring.constant(node.input(1)).filter(|_| node.operator == "Reshape");
            if let Some((&first, rest)) = target.map(|target| target.to_integers()).unwrap_or_default().split_first()
                && first == batch as i64
            {
                let mut reshape = node.clone();
                reshape.inputs[1] = graph.integers(&[&[SAME_LENGTH], rest].concat());
                // Drop Reshape's only attribute, `allowzero`, with which a 0 would mean an empty axis, and not the batch's.
                reshape.attributes.clear();
                *encoded = reshape.encode_to_vec().into();
            }
        }
        self.graph.constants.extend(graph.constants);
        self.graph.inputs = vec![value(&input.with_batch(None))];
        self.graph.outputs = self.outputs().iter().map(|output| value(&output.with_batch(None))).collect();
        self.graph.value_info.clear();
        Ok(())
    }

    /// Exporters unroll NMS for the batch that they trace, or join all pictures' rows, and may still leave the first
    /// axis free. So such a graph cannot batch.
    pub fn has_nms(&self) -> bool {
        // Ultralytics keeps the export's arguments as a flat Python dictionary.
        let arguments = self.metadata_value("args").unwrap_or_default().replace(['\'', '"', ' '], "");
        arguments.split(['{', ',', '}']).any(|argument| argument.eq_ignore_ascii_case("nms:true"))
            || self.operators().any(|operator| operator.name == "NonMaxSuppression")
    }

    /// The graph for inputs of just this shape, in which an engine can work out every other shape beforehand.
    pub fn with_input(&self, input: &TensorSpec) -> Self {
        let mut model = self.clone();
        model.graph.inputs = vec![value(input)];
        model
    }
}
