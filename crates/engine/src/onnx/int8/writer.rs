//! Writes the graph in which some layers of a calibrated network are int8.

use std::collections::HashMap;

use anyhow::Context;
use ndarray::ArrayView3;
use prost::Message;
use seggate_vision::tensor::DataType;

use super::grid::Grid;
use super::network::{Layer, MOVING, Network};
use super::statistics::Statistics;
use super::weights::IntegerWeights;
use crate::onnx::builder::Builder;
use crate::onnx::file::Onnx;
use crate::wire::onnx::Node;

const PREFIX: &str = "/seggate/int8";
/// In float, activating and reordering one value takes as long as this many products, as ONNX Runtime's profiles show.
const PRODUCTS_PER_VALUE: usize = 150;

/// A network, and what the pictures have shown of each of its maps.
pub struct Calibration {
    pub network: Network,
    maps: HashMap<String, CalibratedMap>,
}

struct CalibratedMap {
    grid: Grid,
    channel_means: Vec<f32>,
    length: usize,
}

impl Calibration {
    /// `observed` has the outputs of [`Network::observer`], by their names.
    pub fn new(network: Network, observed: HashMap<String, Statistics>) -> Self {
        let calibrate = |(name, statistics): (String, Statistics)| {
            let grid = statistics.best_grid(network.feeds_silu(&name));
            (name, CalibratedMap { grid, channel_means: statistics.channel_means(), length: statistics.length })
        };
        Self { maps: observed.into_iter().map(calibrate).collect(), network }
    }

    /// An estimate of the time that a layer takes in float, as a number of products.
    pub fn cost(&self, layer: Layer) -> f64 {
        let output = self.maps.get(self.network.wiring.nodes()[layer.node].output());
        output.map_or(0.0, |map| map.length as f64 * (layer.products + PRODUCTS_PER_VALUE) as f64)
    }

    /// The model with these layers in int8. Its inputs, outputs and metadata stay as they are.
    pub fn quantised(&self, layers: &[Layer]) -> anyhow::Result<Onnx> {
        let Network { model, wiring, .. } = &self.network;
        let int8_nodes = self.network.int8_nodes(layers);
        let int8_maps = self.network.int8_maps(&int8_nodes);
        let mut graph = Builder::new(model.opset(), PREFIX);
        let mut grids: HashMap<&str, Grid> = HashMap::new();
        for (index, original) in wiring.nodes().iter().enumerate() {
            let input_grid = grids.get(original.input(0)).copied().filter(|_| int8_nodes.contains(&index));
            let mut node = original.clone();
            if let Some(grid) = input_grid.filter(|_| node.operator == "Conv") {
                self.use_integer_weights(&mut node, grid, &mut graph)?;
            }
            // A map keeps its name, which now belongs to its rounded values, so no reader has to change.
            let unrounded = |map: &str| format!("{map}/unrounded");
            for output in node.outputs.iter_mut().filter(|output| int8_maps.contains(output.as_str())) {
                *output = unrounded(output);
            }
            graph.nodes.push(node.encode_to_vec().into());

            let kept_grid = input_grid.filter(|_| MOVING.contains(&node.operator.as_str()));
            for map in original.outputs.iter().filter(|output| int8_maps.contains(output.as_str())) {
                let grid = kept_grid.unwrap_or(self.map(map)?.grid);
                let scale = graph.number(grid.scale);
                let zero_point = graph.constant(DataType::Uint8, Vec::new(), &[grid.zero_point]);
                graph.round_into(&unrounded(map), [&scale, &zero_point], map);
                grids.insert(map, grid);
            }
        }
        let mut quantised = model.clone();
        quantised.graph.nodes = graph.nodes;
        quantised.graph.constants.extend(graph.constants);
        quantised.graph.value_info.clear();
        quantised.drop_unused_constants();
        Ok(quantised)
    }

    fn use_integer_weights(&self, node: &mut Node, input: Grid, graph: &mut Builder) -> anyhow::Result<()> {
        let wiring = &self.network.wiring;
        let weights = wiring.constant(node.input(1)).context("a convolution has no weights")?;
        let shape = weights.shape.iter().map(|&length| usize::try_from(length)).collect::<Result<Vec<_>, _>>()?;
        let [outputs, inputs, height, width] = shape[..] else { anyhow::bail!("a convolution is not 2D") };
        let values = weights.to_floats();
        let filters = ArrayView3::from_shape([outputs, inputs, height * width], &values)?;
        let biases = wiring.constant(node.input(2)).map_or_else(|| vec![0.0; outputs], |biases| biases.to_floats());
        let integers = IntegerWeights::new(filters, &biases, &self.map(node.input(0))?.channel_means, input.scale)?;

        let bias_scales: Vec<f32> = integers.scales.iter().map(|scale| scale * input.scale).collect();
        node.inputs.truncate(1);
        node.inputs.push(graph.scaled_by_channel(DataType::Int8, &weights.shape, &integers.weights, &integers.scales));
        node.inputs.push(graph.scaled_by_channel(DataType::Int32, &weights.shape[..1], &integers.biases, &bias_scales));
        Ok(())
    }

    fn map(&self, name: &str) -> anyhow::Result<&CalibratedMap> {
        self.maps.get(name).with_context(|| format!("its map {name:?} was not calibrated"))
    }
}
