//! A reduced picture of a raster, on which its objects are drawn as they come.

use image::RgbImage;

use super::overlay::tint;
use super::palette::class_colour;
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::mask::Mask;
use crate::picture::Picture;

const MAX_SIDE: u32 = 4096;
/// A smaller object is drawn as a dot of this side, or it would not be seen.
const DOT: f32 = 3.0;

pub struct Overview {
    pub picture: Picture,
    /// The downscale factor from the raster to the overview.
    pub reduction: u32,
    /// The downscale factor from the pyramid's reduced level, which the overview is made from.
    step: u32,
    rows_filled: u32,
}

impl Overview {
    /// `level_reduction` is the downscale factor of the rows that [`Self::add_rows`] will be given.
    pub fn new(raster: Size, level_reduction: u32) -> Self {
        let step = Self::step(raster, level_reduction);
        let reduction = step * level_reduction;
        let picture = Picture(RgbImage::new(raster.width.div_ceil(reduction), raster.height.div_ceil(reduction)));
        Self { picture, reduction, step, rows_filled: 0 }
    }

    /// The memory for the picture, and for its file.
    pub fn byte_size(raster: Size, level_reduction: u32) -> u64 {
        6 * raster.pixels() / u64::from(Self::step(raster, level_reduction) * level_reduction).pow(2)
    }

    fn step(raster: Size, level_reduction: u32) -> u32 {
        raster.width.max(raster.height).div_ceil(level_reduction * MAX_SIDE)
    }

    /// Takes the next rows of the reduced level, from its row `top` on. They may overlap earlier ones, or leave a
    /// gap where the raster has no data, which stays black.
    pub fn add_rows(&mut self, top: u32, rows: &Picture) {
        let end = (top + rows.size().height).div_ceil(self.step);
        for y in self.rows_filled.max(top.div_ceil(self.step))..end {
            for x in 0..self.picture.size().width {
                let pixel = rows.0[(x * self.step, y * self.step - top)];
                // Memory that is never written to costs nothing, and most of a sparse raster stays black.
                if pixel.0 != [0; 3] {
                    self.picture.0[(x, y)] = pixel;
                }
            }
        }
        self.rows_filled = end;
    }

    /// Draws an instance that is in the raster's source space. The rows under the instance must already have been
    /// added.
    pub fn draw(&mut self, instance: &Instance, opacity: f32) {
        let (size, scale) = (self.picture.size(), self.reduction as f32);
        let colour = class_colour(instance.class_id);
        if instance.rect.width().max(instance.rect.height()) < DOT * scale {
            let [x, y] = instance.rect.centre();
            let dot = Mask::filling(Rect::around(x / scale, y / scale, DOT, DOT).inside(size));
            return tint(&mut self.picture, &dot, colour, 1.0);
        }
        let covered = Size::new(size.width * self.reduction, size.height * self.reduction);
        let mask = instance.region().into_owned().resized(covered, size);
        tint(&mut self.picture, &mask, colour, opacity);
        tint(&mut self.picture, &mask.outline(1), colour, 1.0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_that_overlap_or_leave_gaps_land_in_their_places() {
        let mut rng = fastrand::Rng::with_seed(38);
        for _ in 0..30 {
            let raster = Size::new(4, rng.u32(100..4 * MAX_SIDE));
            let mut overview = Overview::new(raster, 1);
            let shade = |row: u32| (1 + row % 255) as u8;
            let (mut is_given, mut top) = (vec![false; raster.height as usize], rng.u32(0..100));
            while top < raster.height {
                let height = 64.min(raster.height - top);
                overview.add_rows(top, &Picture(RgbImage::from_fn(4, height, |_, y| [shade(top + y); 3].into())));
                is_given[top as usize..][..height as usize].fill(true);
                top += rng.u32(32..200);
            }
            for (_, y, pixel) in overview.picture.0.enumerate_pixels() {
                let row = y * overview.reduction;
                assert_eq!(pixel.0, [if is_given[row as usize] { shade(row) } else { 0 }; 3]);
            }
        }
    }
}
