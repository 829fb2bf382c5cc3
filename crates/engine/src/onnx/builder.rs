//! Writes new nodes for an ONNX graph, in forms that mean the same in every opset from 11 on.

use bytes::Bytes;
use prost::Message;
use seggate_vision::tensor::DataType;

use super::file::element_type;
use crate::wire::onnx::attribute::Kind;
use crate::wire::onnx::{Attribute, Constant, Node};

pub const OLDEST_OPSET: i64 = 11;

/// The builder's methods take the names of tensors, and return the name of their result.
pub struct Builder {
    opset: i64,
    /// The prefix of all names that this builder gives, so that two builders can add to one graph.
    prefix: &'static str,
    names_given: usize,
    pub nodes: Vec<Bytes>,
    pub constants: Vec<Bytes>,
}

impl Builder {
    pub fn new(opset: i64, prefix: &'static str) -> Self {
        Self { opset, prefix, names_given: 0, nodes: Vec::new(), constants: Vec::new() }
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> String {
        self.node(operator, inputs, Vec::new())
    }

    /// For an operator whose one attribute is `axis`.
    pub fn along(&mut self, axis: i64, operator: &str, inputs: &[&str]) -> String {
        self.node(operator, inputs, vec![int("axis", axis)])
    }

    pub fn cast(&mut self, input: &str, to: &DataType) -> String {
        self.node("Cast", &[input], vec![int("to", element_type(to).into())])
    }

    /// Casts, and gives the result a name of the caller's choosing.
    pub fn cast_into(&mut self, input: &str, to: &DataType, output: &str) {
        self.push("Cast", &[input], vec![output.into()], vec![int("to", element_type(to).into())]);
    }

    pub fn transpose(&mut self, input: &str, order: &[i64]) -> String {
        self.node("Transpose", &[input], vec![ints("perm", order)])
    }

    /// A convolution of 1x1. Its attributes are the usual ones, which rten needs spelt out.
    pub fn pointwise_convolution(&mut self, map: &str, weights: &str, biases: &str) -> String {
        let ones = ["kernel_shape", "strides", "dilations"].map(|name| ints(name, &[1, 1]));
        self.node("Conv", &[map, weights, biases], [&ones[..], &[ints("pads", &[0; 4])]].concat())
    }

    /// Rounds a map to the grid with this scale and zero point, and gives the result a name of the caller's choosing.
    pub fn round_into(&mut self, map: &str, [scale, zero_point]: [&str; 2], output: &str) {
        let integers = self.apply("QuantizeLinear", &[map, scale, zero_point]);
        self.push("DequantizeLinear", &[&integers, scale, zero_point], vec![output.into()], Vec::new());
    }

    /// Floats that are stored as integers, with a scale for each index of their first axis. This needs opset 13.
    pub fn scaled_by_channel<T: bytemuck::Pod>(
        &mut self,
        data_type: DataType,
        shape: &[i64],
        integers: &[T],
        scales: &[f32],
    ) -> String {
        let channels = vec![scales.len() as i64];
        let zero_points = self.constant(data_type.clone(), channels.clone(), &vec![0; scales.len() * size_of::<T>()]);
        let integers = self.constant(data_type, shape.into(), bytemuck::cast_slice(integers));
        let scales = self.constant(DataType::Fp32, channels, bytemuck::cast_slice(scales));
        self.along(0, "DequantizeLinear", &[&integers, &scales, &zero_points])
    }

    /// Takes columns of a table `[batch, rows, columns]`, here and below.
    pub fn columns(&mut self, table: &str, range: std::ops::Range<usize>) -> String {
        let [start, end, axis] = [range.start, range.end, 2].map(|value| self.integers(&[value as i64]));
        self.apply("Slice", &[table, &start, &end, &axis])
    }

    /// A shorter table stays whole.
    pub fn first_rows(&mut self, table: &str, count: usize) -> String {
        let [start, end, axis] = [0, count, 1].map(|value| self.integers(&[value as i64]));
        self.apply("Slice", &[table, &start, &end, &axis])
    }

    /// The highest value in each row, as `[batch, rows, 1]`.
    pub fn row_maxima(&mut self, table: &str) -> String {
        if self.opset < 18 {
            return self.node("ReduceMax", &[table], vec![ints("axes", &[2])]);
        }
        let axes = self.integers(&[2]);
        self.apply("ReduceMax", &[table, &axes])
    }

    /// The `count` highest of `[batch, rows, 1]`, best first, and their rows.
    pub fn top(&mut self, scores: &str, count: &str) -> [String; 2] {
        let outputs = [self.name(), self.name()];
        self.push("TopK", &[scores, count], outputs.to_vec(), vec![int("axis", 1)]);
        outputs
    }

    /// The number of rows of a table, or `limit` if that is less. Opset 11 has `Min` only for floats.
    pub fn row_count_up_to(&mut self, table: &str, limit: usize) -> String {
        let shape = self.apply("Shape", &[table]);
        let axis = self.integers(&[1]);
        let rows = self.apply("Gather", &[&shape, &axis]);
        let rows = self.cast(&rows, &DataType::Fp32);
        let limit = self.number(limit as f32);
        let least = self.apply("Min", &[&rows, &limit]);
        self.cast(&least, &DataType::Int64)
    }

    /// One value for each channel of a picture, in a shape that spreads over its pixels.
    pub fn per_channel(&mut self, values: &[f32], channels_last: bool) -> String {
        let channels = values.len() as i64;
        let shape = if channels_last { vec![channels] } else { vec![channels, 1, 1] };
        self.constant(DataType::Fp32, shape, bytemuck::cast_slice(values))
    }

    pub fn integers(&mut self, values: &[i64]) -> String {
        self.constant(DataType::Int64, vec![values.len() as i64], bytemuck::cast_slice(values))
    }

    /// A table of the numbers from `first` on, in reading order.
    pub fn numbered_cells(&mut self, first: i64, [height, width]: [i64; 2]) -> String {
        let numbers: Vec<i64> = (first..first + height * width).collect();
        self.constant(DataType::Int64, vec![height, width], bytemuck::cast_slice(&numbers))
    }

    pub fn number(&mut self, value: f32) -> String {
        self.constant(DataType::Fp32, Vec::new(), &value.to_le_bytes())
    }

    pub(super) fn constant(&mut self, data_type: DataType, shape: Vec<i64>, raw: &[u8]) -> String {
        let name = self.name();
        let element_type = element_type(&data_type);
        let raw = Bytes::copy_from_slice(raw);
        let constant = Constant { name: name.clone(), element_type, shape, raw, ..Constant::default() };
        self.constants.push(constant.encode_to_vec().into());
        name
    }

    fn node(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> String {
        let output = self.name();
        self.push(operator, inputs, vec![output.clone()], attributes);
        output
    }

    fn push(&mut self, operator: &str, inputs: &[&str], outputs: Vec<String>, attributes: Vec<Attribute>) {
        let inputs = inputs.iter().map(|&input| input.to_owned()).collect();
        let attributes = attributes.iter().map(|attribute| attribute.encode_to_vec().into()).collect();
        let node =
            Node { name: self.name(), operator: operator.into(), inputs, outputs, attributes, ..Node::default() };
        self.nodes.push(node.encode_to_vec().into());
    }

    fn name(&mut self) -> String {
        self.names_given += 1;
        format!("{}/{}", self.prefix, self.names_given)
    }
}

fn int(name: &str, value: i64) -> Attribute {
    Attribute { name: name.into(), kind: Kind::Int.into(), int: Some(value), ..Attribute::default() }
}

fn ints(name: &str, values: &[i64]) -> Attribute {
    Attribute { name: name.into(), kind: Kind::Ints.into(), ints: values.to_vec(), ..Attribute::default() }
}
