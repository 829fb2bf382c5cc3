//! YOLO's masks. A model gives a few coarse prototypes for the whole input, and each instance's mask logits are
//! their sum, weighted by its coefficients.

use std::ops::Range;

use ndarray::{Array2, Ix3, s};

use super::floats::Floats;
use super::refine;
use crate::error::{Code, Result};
use crate::geometry::{Placement, Rect};
use crate::logits::Sampler;
use crate::mask::Mask;
use crate::tensor::{Tensor, TensorSpec};

/// The output that holds a model's prototypes.
#[derive(Clone, Debug)]
pub struct PrototypeOutput {
    pub spec: TensorSpec,
    pub count: usize,
    /// Whether the shape is `[1, height, width, count]`, as TensorFlow has it, and not `[1, count, height, width]`.
    pub channels_last: bool,
}

pub struct Prototypes<'a> {
    /// The axes are `[coefficients, height, width]`.
    planes: Floats<'a, Ix3>,
    placement: Placement,
    threshold: f32,
}

/// A rectangle `[down, across]` that holds every cell which [`Prototypes`] reads for a box in input space.
pub fn cells_read(rect: Rect, grid: [usize; 2], placement: Placement) -> [Range<usize>; 2] {
    let Sampler { down, across, .. } = Sampler::new(placement.to_source(rect), placement, grid);
    let [inner_down, inner_across] = cells_in(rect, grid, placement);
    let hull = |one: Range<usize>, other: Range<usize>| one.start.min(other.start)..one.end.max(other.end);
    [widened(&hull(down, inner_down), grid[0]), widened(&hull(across, inner_across), grid[1])]
}

/// The cells whose centres lie in a box in input space, as `[down, across]`.
fn cells_in(rect: Rect, [height, width]: [usize; 2], placement: Placement) -> [Range<usize>; 2] {
    let cells = |from: f32, to: f32, cells: usize, input: u32| {
        let first_from = |edge: f32| ((edge * cells as f32 / input as f32 - 0.5).ceil() as usize).min(cells);
        first_from(from)..first_from(to).max(first_from(from))
    };
    let input = placement.input();
    [cells(rect.y1, rect.y2, height, input.height), cells(rect.x1, rect.x2, width, input.width)]
}

fn widened(cells: &Range<usize>, limit: usize) -> Range<usize> {
    cells.start.saturating_sub(1)..limit.min(cells.end + 1)
}

impl<'a> Prototypes<'a> {
    /// A pixel belongs to a mask when its probability exceeds `threshold`.
    pub fn new(tensor: &'a Tensor, channels_last: bool, placement: Placement, threshold: f32) -> Result<Self> {
        if tensor.bytes().is_empty() {
            return Err(Code::BadBackendReply.because(format!("{} cannot be mask prototypes", tensor.spec())));
        }
        let planes = Floats::<Ix3>::of(tensor)?;
        let planes = if channels_last { planes.permuted_axes(Ix3(2, 0, 1)) } else { planes };
        Ok(Self { planes, placement, threshold })
    }

    /// `rect` is in source space. Only the cells under it are converted and summed.
    pub fn mask(&self, coefficients: &[f32], rect: Rect) -> Mask {
        let sampler = self.sampler(rect);
        sampler.mask(self.logits(coefficients, &sampler.down, &sampler.across).view(), self.threshold)
    }

    /// As [`Self::mask`], for `refine`.
    pub fn refined_mask(&self, coefficients: &[f32], rect: Rect) -> Mask {
        let sampler = self.sampler(rect);
        let logits = self.sharp_logits(coefficients, &sampler.down, &sampler.across) - refine::LOGIT_TRIM;
        sampler.mask(logits.view(), self.threshold)
    }

    /// The sharpened logits of the cells whose centres lie in a box in input space.
    pub fn sharp_logits_in(&self, coefficients: &[f32], rect: Rect) -> Array2<f32> {
        let (_, height, width) = self.planes.dim();
        let [down, across] = cells_in(rect, [height, width], self.placement);
        self.sharp_logits(coefficients, &down, &across)
    }

    fn sampler(&self, rect: Rect) -> Sampler {
        let (_, height, width) = self.planes.dim();
        Sampler::new(rect, self.placement, [height, width])
    }

    fn logits(&self, coefficients: &[f32], down: &Range<usize>, across: &Range<usize>) -> Array2<f32> {
        let under_box = self.planes.slice(s![.., down.clone(), across.clone()]);
        let mut logits = Array2::zeros((down.len(), across.len()));
        for (plane, &coefficient) in (0..under_box.dim().0).zip(coefficients) {
            logits.scaled_add(coefficient, &under_box.at(plane).to_array());
        }
        logits
    }

    /// Sharpening looks one cell further each way.
    fn sharp_logits(&self, coefficients: &[f32], down: &Range<usize>, across: &Range<usize>) -> Array2<f32> {
        let (_, height, width) = self.planes.dim();
        let (rows, columns) = (widened(down, height), widened(across, width));
        let within = |cells: &Range<usize>, wide: &Range<usize>| cells.start - wide.start..cells.end - wide.start;
        let logits = refine::sharpened(self.logits(coefficients, &rows, &columns));
        logits.slice_move(s![within(down, &rows), within(across, &columns)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::{Axis, Resize, Size, Window};

    const INPUT: Size = Size::new(640, 640);

    /// One prototype, from the logit at each cell's centre in input space.
    fn mask(source: Size, rect: Rect, threshold: f32, logit: impl Fn(f32, f32) -> f32) -> Mask {
        let values = (0..160 * 160).map(|i| logit((i % 160) as f32 * 4.0 + 2.0, (i / 160) as f32 * 4.0 + 2.0));
        let tensor = Tensor::from_vec("p", vec![1, 1, 160, 160], values.collect()).unwrap();
        let placement = Placement::new(Window::whole(source), INPUT, Resize::Letterbox);
        Prototypes::new(&tensor, false, placement, threshold).unwrap().mask(&[1.0], rect)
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
            let source = Size::new(rng.u32(1..70), rng.u32(1..70));
            let (width, height) = (rng.usize(1..12), rng.usize(1..12));
            let resize = [Resize::Letterbox, Resize::Stretch][rng.usize(..2)];
            let placement =
                Placement::new(Window::whole(source), Size::new(width as u32 * 4, height as u32 * 4), resize);
            let values: Vec<f32> = (0..2 * width * height).map(|_| rng.f32() - 0.5).collect();
            let tensor = Tensor::from_vec("p", vec![1, 2, height, width], values.clone()).unwrap();
            let corner = Rect::around(rng.f32() * 48.0, rng.f32() * 48.0, rng.f32() * 60.0, rng.f32() * 60.0);
            let rect = placement.to_source(corner);
            let mask = Prototypes::new(&tensor, false, placement, 0.5).unwrap().mask(&[2.0, -1.0], rect);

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
