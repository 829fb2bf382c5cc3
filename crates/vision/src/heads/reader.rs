//! What differs between YOLO's layouts: where the boxes, scores and mask coefficients lie in the outputs.

use std::fmt::Debug;

use super::candidates::Candidates;
use super::filter::Filter;
use crate::error::Result;
use crate::geometry::Size;
use crate::tensor::{Tensor, TensorSpec};

/// A model that chooses its own rows keeps 100 or 300. A longer table is more likely one of anchors.
pub const MAX_KEPT_ROWS: usize = 1000;

/// The strides of the P6 models.
const DEEP_PYRAMID: &[u32] = &[8, 16, 32, 64];

pub trait Reader: Debug + Send + Sync {
    fn outputs(&self) -> &[TensorSpec];

    /// An output that only `multi_label` needs.
    fn score_output(&self) -> Option<&TensorSpec> {
        None
    }

    fn class_count(&self) -> Option<usize>;

    /// Whether the model has already removed its duplicate boxes.
    fn has_suppressed(&self) -> bool;

    /// Whether rows that do not pass also bear on how the table is read.
    fn reads_every_row(&self) -> bool {
        false
    }

    /// The same reader for inputs of any size.
    fn for_any_size(&self) -> Box<dyn Reader>;

    /// The rows that pass the filter's confidence thresholds. It fails if the values are not those of this layout.
    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates>;

    /// The mask coefficients of one row.
    fn coefficients(&self, reply: &[Tensor], row: usize) -> Result<Vec<f32>>;
}

/// A model's input size and output shapes, by which each reader recognises its layout.
pub struct Signature<'a> {
    pub input: Size,
    pub outputs: &'a [TensorSpec],
    /// The number of mask coefficients in each row; 0 if the model only detects.
    pub coefficients: usize,
    /// Whether the user named the layout, so that any number of rows will do.
    pub forced: bool,
}

impl Signature<'_> {
    /// Each float output `[1, a, b]`, with `a` and `b`.
    pub fn tables(&self) -> impl Iterator<Item = (&TensorSpec, usize, usize)> {
        self.outputs.iter().filter(|output| output.is_float()).filter_map(|output| match output.shape[..] {
            [Some(1), Some(a @ 1..), Some(b @ 1..)] => Some((output, a, b)),
            _ => None,
        })
    }

    /// How many cells each of the usual feature pyramids has over this input.
    pub fn cell_counts(&self) -> impl Iterator<Item = usize> {
        const PYRAMIDS: [&[u32]; 4] = [&[8, 16, 32], DEEP_PYRAMID, &[4, 8, 16, 32], &[16, 32]];
        PYRAMIDS.iter().map(|strides| cells(self.input, strides))
    }
}

fn cells(input: Size, strides: &[u32]) -> usize {
    strides.iter().map(|&stride| (input.width.div_ceil(stride) * input.height.div_ceil(stride)) as usize).sum()
}

/// The stride of a model whose exporter does not say, as far as its outputs for this input show it.
pub fn stride_of(input: Size, outputs: &[TensorSpec]) -> u32 {
    let cells = cells(input, DEEP_PYRAMID);
    let mut axes = outputs.iter().flat_map(|output| output.shape.iter().flatten());
    if axes.any(|&length| length == cells || length == 3 * cells) { 64 } else { 32 }
}
