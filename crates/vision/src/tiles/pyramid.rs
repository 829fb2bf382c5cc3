//! The windows of a raster that is too large to be shown whole: its tiles, and those of a reduced level.

use super::layout::Tiling;
use crate::geometry::{Size, Window};

/// An object that just exceeds a tile still has an eighth of the model's input at the reduced level.
const MAX_REDUCTION: u32 = 8;

#[derive(Clone, Copy)]
pub struct Pyramid {
    pub tiles: Tiling,
    pub coarse: Tiling,
    /// The downscale factor from source space to the reduced level.
    pub reduction: u32,
}

/// One row of windows.
#[derive(Clone, Copy)]
pub struct Band {
    pub is_coarse: bool,
    /// The band's leftmost window, in source space. All of the band's windows cover the same rows.
    pub first: Window,
    row: u32,
}

impl Pyramid {
    pub fn new(tiles: Tiling, overlap: f32) -> Self {
        let (picture, tile) = (tiles.picture(), tiles.tile());
        let to_fit_one_window = picture.width.div_ceil(tile.width).max(picture.height.div_ceil(tile.height));
        let reduction = to_fit_one_window.min(MAX_REDUCTION);
        Self { tiles, coarse: tiles.coarser(reduction, overlap), reduction }
    }

    /// The bands of both levels, from the top down. Of two that start in one row, the coarse one comes first.
    pub fn bands(self) -> Vec<Band> {
        let of_level = |tiling: Tiling, is_coarse| {
            (0..tiling.rows()).map(move |row| Band { is_coarse, first: tiling.window(0, row), row })
        };
        let mut bands: Vec<Band> = of_level(self.coarse, true).chain(of_level(self.tiles, false)).collect();
        bands.sort_by_key(|band| band.first.y);
        bands
    }

    /// A coarse window in the pixels of the reduced level.
    pub fn reduced(self, Window { x, y, size }: Window) -> Window {
        let size = Size::new(size.width.div_ceil(self.reduction), size.height.div_ceil(self.reduction));
        Window { x: x / self.reduction, y: y / self.reduction, size }
    }

    pub fn windows(self, band: Band) -> impl Iterator<Item = Window> {
        if band.is_coarse { self.coarse } else { self.tiles }.row(band.row)
    }
}
