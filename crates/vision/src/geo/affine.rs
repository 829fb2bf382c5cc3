//! The transform from pixels to map coordinates.

use image::metadata::Orientation;

use crate::Size;

/// `x = a * column + b * row + c` and `y = d * column + e * row + f`, as `[[a, b, c], [d, e, f]]`. Column 0 and row 0
/// are the outer corner of the first pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Affine(pub [[f64; 3]; 2]);

impl Affine {
    pub fn scaling(x: f64, y: f64) -> Self {
        Self([[x, 0.0, 0.0], [0.0, y, 0.0]])
    }

    pub fn shift(x: f64, y: f64) -> Self {
        Self([[1.0, 0.0, x], [0.0, 1.0, y]])
    }

    /// From the pixels of a picture that was turned upright to those of the file, which are what a map places.
    pub(super) fn upright_to_stored(orientation: Orientation, upright: Size) -> Self {
        let (x, y) = ([1.0, 0.0, 0.0], [0.0, 1.0, 0.0]);
        let (from_right, from_bottom) = ([-1.0, 0.0, upright.width.into()], [0.0, -1.0, upright.height.into()]);
        Self(match orientation {
            Orientation::NoTransforms => [x, y],
            Orientation::FlipHorizontal => [from_right, y],
            Orientation::FlipVertical => [x, from_bottom],
            Orientation::Rotate180 => [from_right, from_bottom],
            Orientation::Rotate90 => [y, from_right],
            Orientation::Rotate270 => [from_bottom, x],
            Orientation::Rotate90FlipH => [y, x],
            Orientation::Rotate270FlipH => [from_bottom, from_right],
        })
    }

    pub fn apply(self, [x, y]: [f64; 2]) -> [f64; 2] {
        self.0.map(|[a, b, c]| a * x + b * y + c)
    }

    /// The transform that applies `first`, and then this one.
    pub fn after(self, first: Self) -> Self {
        let [x, y] = first.0;
        Self(self.0.map(|[a, b, c]| [a * x[0] + b * y[0], a * x[1] + b * y[1], a * x[2] + b * y[2] + c]))
    }

    /// The transform that undoes this one, which must be [proper](Self::is_proper).
    pub fn inverse(self) -> Self {
        let [[a, b, c], [d, e, f]] = self.0;
        let determinant = a * e - b * d;
        let linear = [[e, -b, 0.0], [-d, a, 0.0]].map(|row| row.map(|number| number / determinant));
        Self(linear).after(Self::shift(-c, -f))
    }

    /// Whether its numbers are finite, and it gives a pixel an area.
    pub fn is_proper(self) -> bool {
        let [[a, b, c], [d, e, f]] = self.0;
        (a * e - b * d).is_normal() && c.is_finite() && f.is_finite()
    }
}

#[cfg(test)]
mod tests {
    use image::{DynamicImage, Rgb, RgbImage};

    use super::*;

    #[test]
    fn each_upright_pixel_leads_back_to_the_one_that_it_came_from() {
        for exif in 1..=8 {
            let orientation = Orientation::from_exif(exif).unwrap();
            let mut image = DynamicImage::from(RgbImage::from_fn(5, 3, |x, y| Rgb([x as u8, y as u8, 0])));
            image.apply_orientation(orientation);
            let back = Affine::upright_to_stored(orientation, Size::new(image.width(), image.height()));
            for (x, y, stored) in image.into_rgb8().enumerate_pixels() {
                let centre = |x: u32, y: u32| [f64::from(x) + 0.5, f64::from(y) + 0.5];
                assert_eq!(back.apply(centre(x, y)), centre(stored[0].into(), stored[1].into()), "{exif}");
            }
        }
    }

    #[test]
    fn two_transforms_in_one_do_what_they_do_in_turn() {
        let mut rng = fastrand::Rng::with_seed(27);
        let mut number = || f64::from(rng.i8(..));
        for _ in 0..100 {
            let [first, second] = [(); 2].map(|()| Affine([(); 2].map(|()| [(); 3].map(|()| number()))));
            let point = [number(), number()];
            assert_eq!(second.after(first).apply(point), second.apply(first.apply(point)));
        }
    }
}
