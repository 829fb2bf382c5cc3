//! The table's rows from one level of the pyramid, decoded as the graph itself would decode them.

use anyhow::{Context, ensure};
use ndarray::{Array2, Array3, ArrayView1, ArrayView3, Axis, s};
use seggate_vision::tensor::Tensor;

use super::branch::{Branch, find};
use crate::backend::interface::Demand;

/// In YOLOv5's rows, this column follows the box.
pub const OBJECTNESS: usize = 4;
/// Rounding must not lose a row that the caller would take, so the threshold's logit is lowered by this.
const LOGIT_SLACK: f32 = 0.01;

pub struct Level {
    pub branch: Branch,
    /// The name of the trunk's map with the logits of each class, or of each anchor's objectness.
    pub scores: String,
    /// The width and height of YOLOv5's anchors, in input pixels. YOLOv8 has none.
    pub anchors: Vec<[f32; 2]>,
    pub columns: usize,
    /// How many of the columns, at their end, are mask coefficients.
    pub coefficients: usize,
}

impl Level {
    /// Which rows the caller reads, as `[anchors, height, width]`. `maps` are the trunk's outputs.
    pub fn wanted(&self, maps: &[Tensor], demand: Option<&dyn Demand>) -> anyhow::Result<Array3<bool>> {
        let scores = find(maps, &self.scores)?;
        let (_, height, width) = scores.dim();
        let mut wanted = Array3::from_elem([self.anchors.len().max(1), height, width], demand.is_none());
        let Some(demand) = demand else { return Ok(wanted) };
        let cut = |class_id| logit(demand.threshold(class_id)) - LOGIT_SLACK;
        if self.anchors.is_empty() {
            for (class_id, plane) in scores.axis_chunks_iter(Axis(0), 1).enumerate() {
                let cut = cut(class_id);
                wanted.zip_mut_with(&plane, |wanted, &score| *wanted |= score > cut);
            }
        } else {
            // A confidence is the objectness times a class score, and so never more than the objectness.
            let classes = self.columns - self.coefficients - (OBJECTNESS + 1);
            let cut = (0..classes).map(cut).fold(f32::INFINITY, f32::min);
            wanted.zip_mut_with(&scores, |wanted, &objectness| *wanted = objectness > cut);
        }
        Ok(wanted)
    }

    /// The wanted rows, in the table's order.
    pub fn rows(&self, maps: &[Tensor], wanted: ArrayView3<bool>, input_height: usize) -> anyhow::Result<Array2<f32>> {
        let feature = find(maps, &self.branch.cut.feature)?;
        let scores = find(maps, &self.scores)?;
        ensure!(feature.shape()[1..] == wanted.shape()[1..], "its scores and its features have different sizes");
        let stride = input_height as f32 / feature.dim().1 as f32;
        let cells = wanted.fold_axis(Axis(0), false, |&any, &wanted| any || wanted);
        let patches = self.branch.run(feature, cells.view())?;

        let (mut values, mut count) = (Vec::new(), 0);
        for ((anchor, row, column), _) in wanted.indexed_iter().filter(|&(_, &wanted)| wanted) {
            let outputs = patches.cell([row, column])?;
            let (first, others) = outputs.split_first().context("a branch gave nothing")?;
            let corner = [column as f32, row as f32];
            if let Some(&size) = self.anchors.get(anchor) {
                ensure!(first.len() == self.anchors.len() * self.columns, "its maps do not fit its table");
                let logits = first.slice(s![anchor * self.columns..(anchor + 1) * self.columns]);
                let (squashed, coefficients) = logits.split_at(Axis(0), self.columns - self.coefficients);
                values.extend(anchored_box(squashed, corner, stride, size));
                values.extend(squashed.iter().skip(OBJECTNESS).copied().map(sigmoid));
                values.extend(coefficients);
            } else {
                ensure!(!first.is_empty() && first.len().is_multiple_of(4), "its boxes do not have four sides");
                values.extend(anchor_free_box(first.view(), corner, stride));
                values.extend(scores.slice(s![.., row, column]).iter().copied().map(sigmoid));
                values.extend(others.iter().flatten());
            }
            count += 1;
        }
        Array2::from_shape_vec([count, self.columns], values).ok().context("its maps do not fit its table")
    }
}

/// YOLOv5's `cx, cy, w, h` in input pixels, from the first four logits of the cell with this top left corner.
fn anchored_box(logits: ArrayView1<f32>, corner: [f32; 2], stride: f32, anchor: [f32; 2]) -> [f32; 4] {
    let doubled = |index: usize| 2.0 * sigmoid(logits[index]);
    let [cx, cy] = [0, 1].map(|axis| (doubled(axis) + corner[axis] - 0.5) * stride);
    let [width, height] = [0, 1].map(|axis| doubled(2 + axis).powi(2) * anchor[axis]);
    [cx, cy, width, height]
}

/// YOLOv8's `cx, cy, w, h` in input pixels. For the left, top, right and bottom side in turn, `logits` has a
/// distribution over its distance from the cell's centre, in cells; or, since YOLO26, that distance itself.
fn anchor_free_box(logits: ArrayView1<f32>, corner: [f32; 2], stride: f32) -> [f32; 4] {
    let bins = logits.len() / 4;
    let distance = |side: usize| match bins {
        1 => logits[side],
        _ => expected_bin(logits.slice(s![side * bins..(side + 1) * bins])),
    };
    let [left, top, right, bottom] = [0, 1, 2, 3].map(distance);
    let centre = |corner: f32, before: f32, after: f32| corner + 0.5 + (after - before) / 2.0;
    [centre(corner[0], left, right), centre(corner[1], top, bottom), left + right, top + bottom]
        .map(|cells| cells * stride)
}

/// The mean index under the softmax of these logits.
fn expected_bin(logits: ArrayView1<f32>) -> f32 {
    let highest = logits.fold(f32::NEG_INFINITY, |highest, &logit| highest.max(logit));
    let (mut total, mut moment) = (0.0, 0.0);
    for (bin, logit) in logits.iter().enumerate() {
        let weight = (logit - highest).exp();
        total += weight;
        moment += weight * bin as f32;
    }
    moment / total
}

fn sigmoid(logit: f32) -> f32 {
    1.0 / (1.0 + (-logit).exp())
}

fn logit(probability: f32) -> f32 {
    let probability = probability.clamp(0.0, 1.0);
    (probability / (1.0 - probability)).ln()
}
