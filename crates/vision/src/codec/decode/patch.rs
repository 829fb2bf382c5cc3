//! A part of a raster, and how the rows of a reduced level are made of such parts.

use std::ops::Range;

use image::{RgbImage, imageops};

use crate::error::Result;
use crate::warning::Warning;
use crate::{Mask, Picture, Size, Window};

/// Reduced rows are made in slices of this size, so that little of the full detail is in memory at once.
pub const SLICE: Size = Size::new(256, 32);

/// A part of the picture. Its pixels with no data are black.
pub struct Patch {
    pub picture: Picture,
    /// The pixels that have data, in the coordinates of the whole picture at its full size.
    pub data_area: Mask,
    pub warnings: Vec<Warning>,
}

/// Some rows of a reduced picture, over its whole width.
pub struct ReducedRows<'a> {
    pub rows: Range<u32>,
    /// The picture's full size.
    pub size: Size,
    /// The downscale factor from the full picture to the reduced one.
    pub reduction: u32,
    /// Whether a window of the full picture is to be read. Any other counts as having no data.
    pub is_wanted: &'a dyn Fn(Window) -> bool,
}

impl ReducedRows<'_> {
    /// Makes the rows from a level of the size `level`: the full picture or an overview. `read` takes a window in that
    /// level's pixels, and gives its data area in them too.
    pub fn read_from(&self, level: Size, read: impl Fn(Window) -> Result<Option<Patch>>) -> Result<Patch> {
        let (rows, width) = (&self.rows, self.size.width.div_ceil(self.reduction));
        let mut picture = RgbImage::new(width, rows.len() as u32);
        let mut data_areas = Vec::new();
        for y in rows.clone().step_by(SLICE.height as usize) {
            for x in (0..width).step_by(SLICE.width as usize) {
                let size = Size::new(SLICE.width.min(width - x), SLICE.height.min(rows.end - y));
                let slice = Window { x, y, size };
                if !(self.is_wanted)(self.source_of(slice, self.size)) {
                    continue;
                }
                let Some(patch) = read(self.source_of(slice, level))? else { continue };
                let reduced = imageops::thumbnail(&patch.picture.0, size.width, size.height);
                imageops::replace(&mut picture, &reduced, x.into(), (y - rows.start).into());
                data_areas.push(patch.data_area);
            }
        }
        let data_area = Mask::union(&data_areas).resized(level, self.size);
        Ok(Patch { picture: Picture(picture), data_area, warnings: Vec::new() })
    }

    /// The part of a level that shows this slice of the reduced picture.
    fn source_of(&self, slice: Window, level: Size) -> Window {
        let axis = |start: u32, length: u32, full: u32, own: u32| {
            let in_level = |reduced: u32| {
                (u64::from((reduced * self.reduction).min(full)) * u64::from(own) / u64::from(full)) as u32
            };
            let first = in_level(start).min(own - 1);
            (first, (in_level(start + length) - first).max(1))
        };
        let (x, width) = axis(slice.x, slice.size.width, self.size.width, level.width);
        let (y, height) = axis(slice.y, slice.size.height, self.size.height, level.height);
        Window { x, y, size: Size::new(width, height) }
    }
}
