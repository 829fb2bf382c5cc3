//! Mask coefficients to a mask at the picture's own size.
//!
//! The logits are sampled bilinearly at the centre of each source pixel inside the box, and thresholded once,
//! last. Along a row they are linear between two prototype cells, so only a stretch whose ends disagree needs a
//! search; the rest is filled or skipped whole.

use std::ops::Range;

use super::geometry::Axis;
use super::{Mask, Placement, Rect};
use crate::error::{Code, Result};
use crate::tensor::Tensor;

pub struct Prototypes<'a> {
    /// `[1, coefficients, height, width]`
    tensor: &'a Tensor,
    width: usize,
    height: usize,
    placement: Placement,
    /// The threshold as a logit, which saves a sigmoid per sample.
    cut: f32,
}

/// Where a source pixel's centre falls along one axis: `weight` of the way from `cell` to the next.
#[derive(Clone, Copy)]
struct Tap {
    pixel: u32,
    cell: usize,
    weight: f32,
}

impl<'a> Prototypes<'a> {
    pub fn new(tensor: &'a Tensor, placement: Placement, threshold: f32) -> Result<Self> {
        let &[1, _, height @ (1..), width @ (1..)] = tensor.shape() else {
            return Err(Code::BadBackendReply.because(format!("{} cannot be mask prototypes", tensor.spec())));
        };
        Ok(Self { tensor, width, height, placement, cut: (threshold / (1.0 - threshold)).ln() })
    }

    /// `rect` is in source space; there is one coefficient for each prototype.
    pub fn mask(&self, coefficients: &[f32], rect: Rect) -> Mask {
        let (columns, rows) = rect.pixels();
        let (columns, across) = taps(self.placement.x, self.width, columns);
        let (rows, down) = taps(self.placement.y, self.height, rows);
        let logits = self.logits(coefficients, &across, down);
        let stretches: Vec<&[Tap]> = columns.chunk_by(|a, b| a.cell == b.cell).collect();

        let mut mask = Mask::default();
        let mut line = vec![0.0; across.len()];
        for row in rows {
            let above = &logits[row.cell * across.len()..];
            let below = above.get(across.len()..).filter(|below| !below.is_empty()).unwrap_or(above);
            for ((logit, &above), &below) in line.iter_mut().zip(above).zip(below) {
                *logit = lerp(above, below, row.weight);
            }
            for stretch in &stretches {
                let Tap { pixel, cell, .. } = stretch[0];
                let (left, right) = (line[cell], *line.get(cell + 1).unwrap_or(&line[cell]));
                let inside = |tap: &Tap| lerp(left, right, tap.weight) > self.cut;
                let (start, end) = match (left > self.cut, right > self.cut) {
                    (false, false) => continue,
                    (true, true) => (0, stretch.len()),
                    (true, false) => (0, stretch.partition_point(inside)),
                    (false, true) => (stretch.partition_point(|tap| !inside(tap)), stretch.len()),
                };
                mask.push(row.pixel, pixel + start as u32..pixel + end as u32);
            }
        }
        mask
    }

    /// Coefficients times prototypes in a window of cells, as `[down, across]`.
    fn logits(&self, coefficients: &[f32], across: &Range<usize>, down: Range<usize>) -> Vec<f32> {
        let mut logits = vec![0.0; down.len() * across.len()];
        let mut values = vec![0.0; across.len()];
        for (y, sums) in down.zip(logits.chunks_exact_mut(across.len())) {
            for (plane, coefficient) in coefficients.iter().enumerate() {
                self.tensor.read((plane * self.height + y) * self.width + across.start, &mut values);
                sums.iter_mut().zip(&values).for_each(|(sum, value)| *sum += coefficient * value);
            }
        }
        logits
    }
}

/// The taps of `pixels`, and the window of cells (never empty) that they read. Taps count from the window's start.
fn taps(axis: Axis, cells: usize, pixels: Range<u32>) -> (Vec<Tap>, Range<usize>) {
    let position = |pixel| {
        let centre = axis.centre_in_input(pixel) * cells as f64 / f64::from(axis.input);
        (centre - 0.5).clamp(0.0, (cells - 1) as f64)
    };
    let first = position(pixels.start) as usize;
    let tap = |pixel| Tap { pixel, cell: position(pixel) as usize - first, weight: position(pixel).fract() as f32 };
    let taps: Vec<Tap> = (pixels.start..pixels.end.min(axis.source)).map(tap).collect();
    let end = first + taps.last().map_or(0, |tap| tap.cell) + 2;
    (taps, first..end.min(cells))
}

fn lerp(from: f32, to: f32, weight: f32) -> f32 {
    from + (to - from) * weight
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::{Resize, Size};

    const INPUT: Size = Size::new(640, 640);

    /// One prototype, from the logit at each cell's centre in input space.
    fn mask(source: Size, rect: Rect, threshold: f32, logit: impl Fn(f32, f32) -> f32) -> Mask {
        let values = (0..160 * 160).map(|i| logit((i % 160) as f32 * 4.0 + 2.0, (i / 160) as f32 * 4.0 + 2.0));
        let tensor = Tensor::from_vec("p", vec![1, 1, 160, 160], values.collect()).unwrap();
        let placement = Placement::new(source, INPUT, Resize::Letterbox);
        Prototypes::new(&tensor, placement, threshold).unwrap().mask(&[1.0], rect)
    }

    fn whole(size: Size) -> Rect {
        Rect { x1: 0.0, y1: 0.0, x2: size.width as f32, y2: size.height as f32 }
    }

    #[test]
    fn padding_of_half_a_cell_does_not_shift_the_mask() {
        // 1200x800 has 106 rows of padding: 26.5 cells. Source row 400 starts at 106 + 427 / 2.
        let size = Size::new(1200, 800);
        assert_eq!(mask(size, whole(size), 0.5, |_, y| y - 319.5), Mask::from_fn(size, |_, y| y >= 400));
    }

    #[test]
    fn no_pixel_lies_outside_the_box() {
        let rect = Rect { x1: 10.4, y1: 20.6, x2: 30.4, y2: 40.6 };
        let expected = Mask::from_fn(INPUT, |x, y| (10..30).contains(&x) && (21..41).contains(&y));
        assert_eq!(mask(INPUT, rect, 0.5, |_, _| 5.0), expected);
        assert_eq!(mask(INPUT, rect, 0.2, |_, _| 0.0), expected);
        assert_eq!(mask(INPUT, rect, 0.0, |_, _| -99.0), expected);
        assert_eq!(mask(INPUT, rect, 1.0, |_, _| 99.0).area(), 0);
    }

    #[test]
    fn a_box_smaller_than_a_cell_keeps_its_mask() {
        let rect = Rect { x1: 101.0, y1: 201.0, x2: 103.0, y2: 202.0 };
        assert_eq!(mask(INPUT, rect, 0.5, |x, _| x - 102.0), Mask::from_fn(INPUT, |x, y| (x, y) == (102, 201)));
    }

    #[test]
    fn holes_and_separate_parts_stay() {
        let ring = |x: f32, y: f32| 20.0 - ((x - 200.0).hypot(y - 200.0) - 80.0).abs();
        let mask = mask(INPUT, whole(INPUT), 0.5, |x, y| ring(x, y).max(30.0 - (x - 500.0).hypot(y - 200.0)));
        let inside = [120, 200, 280, 400, 500].map(|x| mask.contains(x, 200));
        assert_eq!(inside, [true, false, true, false, true]);
    }

    #[test]
    fn any_mask_equals_sampling_each_pixel_on_its_own() {
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..300 {
            let (source, width, height) =
                (Size::new(rng.u32(1..70), rng.u32(1..70)), rng.usize(1..12), rng.usize(1..12));
            let resize = [Resize::Letterbox, Resize::Stretch][rng.usize(..2)];
            let placement = Placement::new(source, Size::new(width as u32 * 4, height as u32 * 4), resize);
            let values: Vec<f32> = (0..2 * width * height).map(|_| rng.f32() - 0.5).collect();
            let tensor = Tensor::from_vec("p", vec![1, 2, height, width], values.clone()).unwrap();
            let corner = Rect::around(rng.f32() * 48.0, rng.f32() * 48.0, rng.f32() * 60.0, rng.f32() * 60.0);
            let rect = placement.to_source(corner);
            let mask = Prototypes::new(&tensor, placement, 0.5).unwrap().mask(&[2.0, -1.0], rect);

            // A tent of width one cell around each cell's centre is bilinear interpolation.
            let tent = |axis: Axis, cells: usize, pixel, cell: usize| {
                let position = (axis.centre_in_input(pixel) / 4.0 - 0.5).clamp(0.0, cells as f64 - 1.0);
                (1.0 - (position - cell as f64).abs()).max(0.0) as f32
            };
            for (x, y) in (0..source.width).flat_map(|x| (0..source.height).map(move |y| (x, y))) {
                let share = |i| tent(placement.x, width, x, i % width) * tent(placement.y, height, y, i / width);
                let logit: f32 =
                    (0..width * height).map(|i| (2.0 * values[i] - values[width * height + i]) * share(i)).sum();
                let boxed =
                    (rect.x1..rect.x2).contains(&(x as f32 + 0.5)) && (rect.y1..rect.y2).contains(&(y as f32 + 0.5));
                assert!(logit.abs() < 1e-5 || mask.contains(x, y) == (boxed && logit > 0.0), "{placement:?} {x},{y}");
            }
        }
    }
}
