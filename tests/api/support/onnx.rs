//! Small ONNX files whose outputs are constants.

use ndarray::{ArrayD, IxDyn};
use prost::Message;
use seggate_engine::wire::onnx as wire;
use wire::value::{Axis, Shape, TensorType, Type};

const FLOAT: i32 = 1;

pub struct ConstantModel {
    input: Vec<i64>,
    graph: wire::Graph,
    metadata: Vec<wire::Entry>,
}

impl ConstantModel {
    pub fn taking(input: &[i64]) -> Self {
        Self { input: input.into(), graph: wire::Graph::default(), metadata: Vec::new() }
    }

    /// An output of zeros, which `fill` may change.
    pub fn output(mut self, name: &str, shape: &[usize], fill: impl FnOnce(&mut ArrayD<f32>)) -> Self {
        let mut values = ArrayD::zeros(IxDyn(shape));
        fill(&mut values);
        let shape: Vec<i64> = shape.iter().map(|&length| length as i64).collect();
        let raw = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        let constant = wire::Constant {
            name: format!("{name} values"),
            shape: shape.clone(),
            element_type: FLOAT,
            raw,
            ..Default::default()
        };
        let node = wire::Node {
            operator: "Identity".into(),
            inputs: vec![constant.name.clone()],
            outputs: vec![name.into()],
            ..Default::default()
        };
        self.graph.constants.push(constant.encode_to_vec().into());
        self.graph.nodes.push(node.encode_to_vec().into());
        self.graph.outputs.push(value(name, &shape));
        self
    }

    /// A table `[1, rows, columns]` that starts with these rows, each of which is filled up with zeros.
    pub fn rows(self, name: &str, [rows, columns]: [usize; 2], first: &[&[f32]]) -> Self {
        self.output(name, &[1, rows, columns], |table| {
            for (row, values) in first.iter().enumerate() {
                values.iter().enumerate().for_each(|(column, &value)| table[[0, row, column]] = value);
            }
        })
    }

    /// A table `[batch, channels, 8400]` whose first cell, in its first picture, starts with these values.
    pub fn cell(self, name: &str, channels: usize, first: &[f32]) -> Self {
        let batch = self.input[0] as usize;
        self.output(name, &[batch, channels, 8400], |table| {
            first.iter().enumerate().for_each(|(channel, &value)| table[[0, channel, 0]] = value);
        })
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.metadata.push(wire::Entry { key: key.into(), value: value.into() });
        self
    }

    pub fn file(mut self) -> Vec<u8> {
        self.graph.name = "constant".into();
        self.graph.inputs.push(value("images", &self.input));
        let operator_sets = vec![wire::OperatorSet { domain: String::new(), version: 13 }];
        let model = wire::Model {
            ir_version: 8,
            operator_sets,
            graph: Some(self.graph),
            metadata: self.metadata,
            ..Default::default()
        };
        model.encode_to_vec()
    }
}

/// A negative length is a free axis.
fn value(name: &str, shape: &[i64]) -> wire::Value {
    let axis = |(index, &length): (usize, &i64)| Axis {
        length: (length >= 0).then_some(length),
        symbol: (length < 0).then(|| format!("axis {index}")),
    };
    let shape = Some(Shape { axes: shape.iter().enumerate().map(axis).collect() });
    wire::Value { name: name.into(), r#type: Some(Type { tensor: Some(TensorType { element_type: FLOAT, shape }) }) }
}
