//! Makes a YOLO graph that was exported at one size take smaller inputs too.
//!
//! Convolutions take any size. Only the targets of reshapes and the constants that hold a value for each cell are
//! fixed. Those are found by their lengths, which is a guess, so the caller must try the result.

use anyhow::{bail, ensure};
use prost::Message;
use seggate_vision::tensor::TensorSpec;

use super::builder::{Builder, OLDEST_OPSET};
use super::file::{Onnx, value};
use super::wiring::Wiring;
use crate::wire::onnx::Node;

const STRIDES: [i64; 5] = [4, 8, 16, 32, 64];
/// The strides of the levels whose cells a head lists in one table.
const PYRAMIDS: [&[i64]; 4] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32], &[16, 32]];
const MOST_ANCHORS: i64 = 6;
/// No model's input has a longer side.
const LONGEST_SIDE: usize = 1 << 14;

impl Onnx {
    /// Afterwards the graph takes any multiples of its stride, up to the size at which it was exported.
    pub fn free_sides(&mut self) -> anyhow::Result<()> {
        let [input] = &self.inputs()[..] else { bail!("it has several inputs") };
        let [batch, channels, Some(height @ 8..=LONGEST_SIDE), Some(width @ 8..=LONGEST_SIDE)] = input.shape[..] else {
            bail!("its input is not [batch, channels, height, width]");
        };
        ensure!(self.opset() >= OLDEST_OPSET, "its opset is older than {OLDEST_OPSET}");
        let wiring = Wiring::of(self)?;

        let mut graph = Builder::new(self.opset(), "/seggate/sides");
        let shape = graph.apply("Shape", &[&input.name]);
        let side_axes = graph.integers(&[2, 3]);
        let sides = graph.apply("Gather", &[&shape, &side_axes]);
        let mut rewriter = Rewriter { graph, fixed_sides: [height as i64, width as i64], sides };
        for node in wiring.nodes() {
            let node = rewriter.rewire(node.clone(), &wiring);
            rewriter.graph.nodes.push(node.encode_to_vec().into());
        }

        let freed = |output: TensorSpec| {
            let shape = output.shape.iter().enumerate().map(|(axis, length)| length.filter(|_| axis == 0));
            value(&TensorSpec { shape: shape.collect(), ..output })
        };
        self.graph.outputs = self.outputs().into_iter().map(freed).collect();
        self.graph.inputs = vec![value(&TensorSpec { shape: vec![batch, channels, None, None], ..input.clone() })];
        self.graph.value_info.clear();
        self.graph.nodes = rewriter.graph.nodes;
        self.graph.constants.extend(rewriter.graph.constants);
        Ok(())
    }
}

struct Rewriter {
    graph: Builder,
    /// The height and the width at which the model was exported.
    fixed_sides: [i64; 2],
    /// The name of a tensor with the height and the width of the input at hand.
    sides: String,
}

impl Rewriter {
    /// The node, with each constant that depends on the size replaced by a tensor that follows it.
    fn rewire(&mut self, mut node: Node, wiring: &Wiring) -> Node {
        for (index, input) in node.inputs.iter_mut().enumerate() {
            let Some(constant) = wiring.constant(input) else { continue };
            let replacement = match (node.operator.as_str(), index) {
                ("Reshape", 1) => {
                    let target = constant.to_integers();
                    self.with_live_grid(&target).or_else(|| self.with_free_cell_count(&target))
                }
                ("Resize", 3) => self.with_live_grid(&constant.to_integers()),
                ("Add" | "Sub" | "Mul" | "Div", _) => {
                    self.live_corner(input, &constant.shape).or_else(|| self.live_cells(input, &constant.shape))
                }
                _ => None,
            };
            if let Some(replacement) = replacement {
                *input = replacement;
            }
        }
        node
    }

    /// For a shape that ends in a grid's height and width.
    fn with_live_grid(&mut self, shape: &[i64]) -> Option<String> {
        let (leading, grid) = shape.split_last_chunk()?;
        let live_grid = self.live_grid(self.stride_of(grid)?);
        let leading = self.graph.integers(leading);
        Some(self.graph.along(0, "Concat", &[&leading, &live_grid]))
    }

    /// For a shape with an axis over the cells of one level or of all, perhaps for each of several anchors.
    fn with_free_cell_count(&mut self, shape: &[i64]) -> Option<String> {
        let single_levels = STRIDES.iter().map(std::slice::from_ref);
        let counts: Vec<i64> = single_levels.chain(PYRAMIDS).map(|strides| self.fixed_cells(strides)).collect();
        let counts_cells =
            |length: i64| (1..=MOST_ANCHORS).any(|anchors| counts.iter().any(|cells| anchors * cells == length));
        // The axis of the cells is the last or the last but one. A number of channels may look like it by chance.
        let last_two = shape.len().saturating_sub(2).max(1)..shape.len();
        let axis = last_two.filter(|&axis| counts_cells(shape[axis])).max_by_key(|&axis| shape[axis])?;
        let mut freed = shape.to_vec();
        freed[axis] = -1;
        (!shape.contains(&-1)).then(|| self.graph.integers(&freed))
    }

    /// For a constant that has a grid's two axes: its top left corner, as large as the grid at hand.
    fn live_corner(&mut self, constant: &str, shape: &[i64]) -> Option<String> {
        let (axis, stride) = (0..)
            .zip(shape.windows(2))
            .find_map(|(axis, grid)| Some((axis, self.stride_of(grid.try_into().ok()?)?)))?;
        Some(self.corner(constant, axis, stride))
    }

    /// For a constant with an axis over the cells of all levels: the entries of the cells at hand.
    fn live_cells(&mut self, constant: &str, shape: &[i64]) -> Option<String> {
        let pyramid_of = |length: i64| PYRAMIDS.into_iter().find(|strides| self.fixed_cells(strides) == length);
        let (axis, strides) = (0..).zip(shape).find_map(|(axis, &length)| Some((axis, pyramid_of(length)?)))?;
        let flat = self.graph.integers(&[-1]);
        let mut levels = Vec::new();
        for (level, &stride) in strides.iter().enumerate() {
            let numbers = self.graph.numbered_cells(self.fixed_cells(&strides[..level]), self.fixed_grid(stride));
            let corner = self.corner(&numbers, 0, stride);
            levels.push(self.graph.apply("Reshape", &[&corner, &flat]));
        }
        let numbers = self.graph.along(0, "Concat", &levels.iter().map(String::as_str).collect::<Vec<_>>());
        Some(self.graph.along(axis, "Gather", &[constant, &numbers]))
    }

    fn corner(&mut self, tensor: &str, first_axis: i64, stride: i64) -> String {
        let starts = self.graph.integers(&[0, 0]);
        let ends = self.live_grid(stride);
        let axes = self.graph.integers(&[first_axis, first_axis + 1]);
        self.graph.apply("Slice", &[tensor, &starts, &ends, &axes])
    }

    fn live_grid(&mut self, stride: i64) -> String {
        let stride = self.graph.integers(&[stride]);
        self.graph.apply("Div", &[&self.sides, &stride])
    }

    fn stride_of(&self, grid: &[i64; 2]) -> Option<i64> {
        STRIDES.into_iter().find(|&stride| grid.map(|cells| cells.saturating_mul(stride)) == self.fixed_sides)
    }

    fn fixed_grid(&self, stride: i64) -> [i64; 2] {
        self.fixed_sides.map(|side| side / stride)
    }

    fn fixed_cells(&self, strides: &[i64]) -> i64 {
        strides.iter().map(|&stride| self.fixed_grid(stride).iter().product::<i64>()).sum()
    }
}
