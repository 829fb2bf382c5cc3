//! Small ONNX files whose outputs are constants.

use ndarray::{ArrayD, IxDyn};
use prost::Message;
use seggate_engine::wire::onnx as wire;
use wire::value::{Axis, Shape, TensorType, Type};

const FLOAT: i32 = 1;
const UINT8: i32 = 2;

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

    /// The latest output passes through UINT8 with this scale, as after a static quantisation.
    pub fn rounded(self, step: f32) -> Self {
        self.through(step, &["QuantizeLinear", "DequantizeLinear"])
    }

    /// The latest output becomes UINT8.
    pub fn in_bytes(mut self) -> Self {
        let output = self.graph.outputs.last_mut().unwrap();
        output.r#type.as_mut().unwrap().tensor.as_mut().unwrap().element_type = UINT8;
        self.through(1.0, &["QuantizeLinear"])
    }

    /// Puts operators that take a scale and a zero point before the latest output.
    fn through(mut self, scale: f32, operators: &[&str]) -> Self {
        let output = self.graph.outputs.last().unwrap().name.clone();
        let [scale, zero] = [("scale", FLOAT, scale.to_le_bytes().to_vec()), ("zero point", UINT8, vec![0])].map(
            |(role, element_type, raw)| {
                let name = format!("{output} {role}");
                let constant = wire::Constant { name, element_type, raw: raw.into(), ..Default::default() };
                self.graph.constants.push(constant.encode_to_vec().into());
                constant.name
            },
        );
        for &operator in operators {
            let between = format!("{output} before {operator}");
            let maker = wire::Node::decode(self.graph.nodes.pop().unwrap()).unwrap();
            let maker = wire::Node { outputs: vec![between.clone()], ..maker };
            let (inputs, outputs) = (vec![between, scale.clone(), zero.clone()], vec![output.clone()]);
            let node = wire::Node { operator: operator.into(), inputs, outputs, ..Default::default() };
            self.graph.nodes.extend([maker, node].map(|node| node.encode_to_vec().into()));
        }
        self
    }

    pub fn also_taking(mut self, name: &str, shape: &[i64]) -> Self {
        self.graph.inputs.push(value(name, shape));
        self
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
