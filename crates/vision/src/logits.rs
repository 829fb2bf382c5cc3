//! A coarse grid of mask logits to a mask at the picture's own size.
//!
//! The logits are sampled bilinearly at the centre of each source pixel inside the box, and thresholded once,
//! last. Along a row they are linear between two cells, so only a stretch whose ends disagree needs a search; the
//! rest is filled or skipped whole.

use std::ops::Range;

use ndarray::ArrayView2;

use super::geometry::{Axis, Placement, Rect};
use super::mask::Mask;

/// Where the pixels of one box fall on a grid that covers the whole input.
pub struct Sampler {
    columns: Vec<Tap>,
    rows: Vec<Tap>,
    /// The cells that those pixels read. Neither range is empty.
    pub across: Range<usize>,
    pub down: Range<usize>,
}

/// Where a source pixel's centre falls along one axis: `weight` of the way from `cell` to the next.
#[derive(Clone, Copy)]
struct Tap {
    pixel: u32,
    cell: usize,
    weight: f32,
}

impl Sampler {
    /// `rect` is in source space, and the grid has at least one cell.
    pub fn new(rect: Rect, placement: Placement, [grid_height, grid_width]: [usize; 2]) -> Self {
        let (columns, rows) = rect.pixels();
        let (columns, across) = taps(placement.x, grid_width, columns);
        let (rows, down) = taps(placement.y, grid_height, rows);
        Self { columns, rows, across, down }
    }

    /// The pixels whose probability exceeds `threshold`. `logits` holds the cells `[down, across]`.
    pub fn mask(&self, logits: ArrayView2<f32>, threshold: f32) -> Mask {
        // The threshold as a logit saves a sigmoid for each sample.
        let cut = (threshold / (1.0 - threshold)).ln();
        let stretches: Vec<&[Tap]> = self.columns.chunk_by(|a, b| a.cell == b.cell).collect();

        let mut mask = Mask::default();
        let mut line = vec![0.0; logits.ncols()];
        for row in &self.rows {
            let above = logits.row(row.cell);
            let below = logits.row((row.cell + 1).min(logits.nrows() - 1));
            for ((logit, &above), &below) in line.iter_mut().zip(above).zip(below) {
                *logit = lerp(above, below, row.weight);
            }
            for stretch in &stretches {
                let Tap { pixel, cell, .. } = stretch[0];
                let left = line[cell];
                let right = line.get(cell + 1).copied().unwrap_or(left);
                let inside = |tap: &Tap| lerp(left, right, tap.weight) > cut;
                let (start, end) = match (left > cut, right > cut) {
                    (false, false) => continue,
                    (true, true) => (0, stretch.len()),
                    (true, false) => (0, stretch.partition_point(inside)),
                    (false, true) => (stretch.partition_point(|tap| !inside(tap)), stretch.len()),
                };
                mask.push(row.pixel, pixel + start as u32..pixel + end as u32);
            }
        }
        mask.shrink_to_fit();
        mask
    }
}

/// The taps of `pixels`, and the cells that they read. Taps count from the first of those cells.
fn taps(axis: Axis, cells: usize, pixels: Range<u32>) -> (Vec<Tap>, Range<usize>) {
    let position = |pixel| {
        let centre = axis.centre_in_input(pixel) * cells as f64 / f64::from(axis.input);
        (centre - 0.5).clamp(0.0, (cells - 1) as f64)
    };
    let first = position(pixels.start) as usize;
    let tap = |pixel| Tap { pixel, cell: position(pixel) as usize - first, weight: position(pixel).fract() as f32 };
    let taps: Vec<Tap> = (pixels.start..pixels.end.min(axis.source_end())).map(tap).collect();
    let end = first + taps.last().map_or(0, |tap| tap.cell) + 2;
    (taps, first..end.min(cells))
}

fn lerp(from: f32, to: f32, weight: f32) -> f32 {
    from + (to - from) * weight
}
