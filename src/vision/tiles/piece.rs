//! What one window shows of an object.

use std::borrow::Cow;

use super::index::BoxIndex;
use crate::error::Result;
use crate::vision::geometry::{Rect, Size, Window};
use crate::vision::instance::Instance;
use crate::vision::mask::Mask;

/// The index of the window that is the whole picture.
pub const WHOLE: usize = 0;
/// A model ends the box of a cut object near the seam, and not on it: within this share of the tile's side.
const SEAM_MARGIN: f32 = 0.01;

pub struct Piece {
    /// The index of the window that shows it.
    pub window: usize,
    pub instance: Instance,
    pub is_cut: bool,
    /// Whether it is confident enough by itself. The others can only be part of an object that has such a piece.
    pub passes: bool,
}

impl Piece {
    /// Its mask, or its box if it has no pixels in one.
    pub fn footprint(&self) -> Cow<'_, Mask> {
        self.mask().map_or_else(|| Cow::Owned(Mask::filling(self.instance.rect)), Cow::Borrowed)
    }

    /// The part of its footprint in `part`. The work follows the size of that part, and not of the piece.
    pub fn footprint_within(&self, part: Window) -> Mask {
        let (own, part_rect) = (self.instance.rect, part.rect());
        let rows_in_part = Rect { y1: own.y1.max(part_rect.y1), y2: own.y2.min(part_rect.y2), ..own };
        self.mask().map_or_else(|| Mask::filling(rows_in_part).within(part), |mask| mask.within(part))
    }

    fn mask(&self) -> Option<&Mask> {
        self.instance.mask.as_ref().filter(|mask| !mask.spans().is_empty())
    }
}

/// The tiles of a picture, without the window that is the whole of it.
pub struct Tiles<'a> {
    windows: &'a [Window],
    index: BoxIndex,
}

impl<'a> Tiles<'a> {
    pub fn new(windows: &'a [Window]) -> Result<Self> {
        let tiles = windows.iter().map(|window| window.rect()).enumerate().skip(WHOLE + 1);
        Ok(Self { windows, index: BoxIndex::new(tiles.collect())? })
    }

    pub fn any_shows_uncut(&self, rect: Rect) -> bool {
        self.index.overlapping(rect).into_iter().any(|tile| shows_uncut(self.windows[tile], self.windows[WHOLE], rect))
    }
}

/// Whether all of `rect` lies in `window`, clear of its seams.
pub fn shows_uncut(window: Window, picture: Window, rect: Rect) -> bool {
    is_clear_of_seams(rect, window.rect(), window.size, picture.rect())
}

/// The same for a `window` that may be several tiles of this size together.
pub fn is_clear_of_seams(rect: Rect, window: Rect, tile: Size, picture: Rect) -> bool {
    let margin = SEAM_MARGIN * tile.width.max(tile.height) as f32;
    (window.x1 == picture.x1 || rect.x1 > window.x1 + margin)
        && (window.y1 == picture.y1 || rect.y1 > window.y1 + margin)
        && (window.x2 == picture.x2 || rect.x2 < window.x2 - margin)
        && (window.y2 == picture.y2 || rect.y2 < window.y2 - margin)
}
