//! Pixels that are not square on the ground, as those of a map in degrees.

use crate::geometry::{Placement, Resize, Size, Window};

/// Ordinary projections distort by a few percent. A model does not notice that, and resampling would only blur.
const SQUARE_TOLERANCE: f64 = 1.05;
/// A map in degrees reaches this ratio at a latitude of 86. The limit bounds the size of a tile.
const MAX_RATIO: f64 = 16.0;

/// How many source pixels, across and down, make a square on the ground. One of the two numbers is 1, so a model sees
/// the coarser axis as it is, and the finer axis reduced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PixelAspect {
    across: f64,
    down: f64,
}

impl PixelAspect {
    pub const SQUARE: Self = Self { across: 1.0, down: 1.0 };

    /// The aspect of a pixel with these sides on the ground, in any one unit.
    pub fn of_sides(width: f64, height: f64) -> Self {
        let count = |ratio: f64| if ratio > SQUARE_TOLERANCE { ratio.min(MAX_RATIO) } else { 1.0 };
        Self { across: count(height / width), down: count(width / height) }
    }

    /// The aspect once the picture is turned on its side.
    pub fn transposed(self) -> Self {
        Self { across: self.down, down: self.across }
    }

    /// The size in square pixels of so many source pixels.
    pub(crate) fn to_square(self, source: Size) -> Size {
        scaled(source, 1.0 / self.across, 1.0 / self.down)
    }

    /// The size in source pixels of so many square pixels.
    pub(crate) fn to_source(self, square: Size) -> Size {
        scaled(square, self.across, self.down)
    }
}

impl Placement {
    /// As [`Self::new`], but a letterbox keeps the window's shape on the ground, and not its shape in pixels.
    pub fn with_aspect(window: Window, aspect: PixelAspect, input: Size, resize: Resize) -> Self {
        Self::new(Window { size: aspect.to_square(window.size), ..window }, input, resize).for_source(window.size)
    }
}

fn scaled(size: Size, across: f64, down: f64) -> Size {
    let side = |pixels: u32, factor: f64| ((f64::from(pixels) * factor).round() as u32).max(1);
    Size::new(side(size.width, across), side(size.height, down))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Placement, Resize, Tile, Tiling};

    #[test]
    fn every_window_reaches_the_model_with_its_shape_on_the_ground() {
        let mut rng = fastrand::Rng::with_seed(38);
        let input = Size::new(640, 480);
        for _ in 0..300 {
            let long = 1.1 + 5.0 * rng.f64();
            let [width, height] = if rng.bool() { [1.0, long] } else { [long, 1.0] };
            let aspect = PixelAspect::of_sides(width, height);
            let picture = Size::new(rng.u32(1000..4000), rng.u32(1000..4000));
            let tile = rng.choice([Tile::Off, Tile::Auto { warn: false }, Tile::Side(300)]).unwrap();
            for window in Tiling::with_aspect(picture, aspect, input, tile, 0.2).windows() {
                let Placement { x, y } = Placement::with_aspect(window, aspect, input, Resize::Letterbox);
                let across = width * f64::from(x.source) / f64::from(x.length);
                let down = height * f64::from(y.source) / f64::from(y.length);
                assert!((across / down - 1.0).abs() < 0.03, "{aspect:?} {window:?}");
            }
        }
    }

    #[test]
    fn slight_distortions_are_left_and_extreme_ones_are_bounded() {
        for [width, height] in [[1.0, 1.04], [0.0, 0.0], [f64::NAN, 1.0]] {
            assert_eq!(PixelAspect::of_sides(width, height), PixelAspect::SQUARE);
        }
        assert_eq!(PixelAspect::of_sides(0.0, 1.0).to_source(Size::new(10, 10)), Size::new(160, 10));
    }
}
