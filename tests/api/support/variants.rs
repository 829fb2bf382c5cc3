//! The demo model with its classes renamed and moved to other ids, so that one's names on another's outputs show.

use prost::Message;
use seggate_engine::wire::onnx as wire;
use serde_json::Value;

use super::{TEST_SHAPES, class_names};

const DEMO: &[u8] = include_bytes!("../../../models/demo.onnx");
const SHAPES: [&str; 4] = ["circle", "triangle", "star", "ring"];
/// A row of the demo's table has a box, its objectness, the classes' scores and the mask's coefficients.
const COLUMNS: usize = 41;
const FIRST_SCORE: usize = 5;
/// `data_location: EXTERNAL`, a field that seggate has no need to declare.
const IS_EXTERNAL: [u8; 2] = [14 << 3, 1];
pub const WEIGHTS: &str = "best.onnx.data";

/// Each class is `SHAPE-NUMBER`, and its id is the demo's plus the number, modulo 4.
#[derive(Clone, Copy)]
pub struct Variant(pub usize);

impl Variant {
    pub fn names(self) -> Vec<String> {
        let mut names = SHAPES.map(|shape| format!("{shape}-{}", self.0));
        names.rotate_right(self.0 % SHAPES.len());
        names.into()
    }

    pub fn file(self) -> Vec<u8> {
        self.with_matrix(wire::Constant { raw: self.weights().into(), ..Default::default() }, &[])
    }

    /// The same model, if [`Self::weights`] lie beside it in [`WEIGHTS`].
    pub fn graph(self) -> Vec<u8> {
        let place =
            [("location", WEIGHTS.into()), ("offset", "0".into()), ("length", self.weights().len().to_string())];
        let external_data = place.map(|(key, value)| wire::Entry { key: key.into(), value }).into();
        self.with_matrix(wire::Constant { external_data, ..Default::default() }, &IS_EXTERNAL)
    }

    /// The matrix that moves the table's columns.
    pub fn weights(self) -> Vec<u8> {
        let mut sources: Vec<usize> = (0..COLUMNS).collect();
        sources[FIRST_SCORE..][..SHAPES.len()].rotate_right(self.0 % SHAPES.len());
        let cells = (0..COLUMNS).flat_map(|row| sources.iter().map(move |&source| f32::from(source == row)));
        cells.flat_map(f32::to_le_bytes).collect()
    }

    /// Whether a report has this variant's name for each shape in inputs/test.png.
    pub fn has_answered(self, report: &Value) -> bool {
        class_names(report) == TEST_SHAPES.map(|shape| format!("{shape}-{}", self.0))
    }

    fn with_matrix(self, values: wire::Constant, more_fields: &[u8]) -> Vec<u8> {
        let mut model = wire::Model::decode(DEMO).unwrap();
        let graph = model.graph.as_mut().unwrap();
        let matrix = wire::Constant { name: "moves".into(), shape: vec![COLUMNS as i64; 2], element_type: 1, ..values };
        let table = std::mem::replace(&mut graph.outputs[0].name, "moved".into());
        let node = wire::Node {
            operator: "MatMul".into(),
            inputs: vec![table, matrix.name.clone()],
            outputs: vec!["moved".into()],
            ..Default::default()
        };
        graph.constants.push([&matrix.encode_to_vec(), more_fields].concat().into());
        graph.nodes.push(node.encode_to_vec().into());
        model.metadata.iter_mut().find(|entry| entry.key == "names").unwrap().value = format!("{:?}", self.names());
        model.encode_to_vec()
    }
}
