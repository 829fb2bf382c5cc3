//! What one window shows of an object.

use std::borrow::Cow;

use super::layout::Tiling;
use crate::geometry::{Rect, Size, Window};
use crate::heads::Filter;
use crate::instance::Instance;
use crate::mask::Mask;

/// A model ends the box of a cut object near the seam, and not on it: within this share of the tile's side.
const SEAM_MARGIN: f32 = 0.01;

/// What the model was shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct View {
    /// True for the whole picture or a window of the reduced level, and false for a tile.
    pub is_coarse: bool,
    pub window: Window,
}

#[derive(Clone)]
pub struct Piece {
    pub view: View,
    pub instance: Instance,
    pub is_cut: bool,
    /// Whether another window has had a better view of the object. Such pieces alone make no object.
    pub is_redundant: bool,
    /// Whether the piece passes its class's threshold. A fainter piece can only join an object that has a passing one.
    pub passes: bool,
}

impl Piece {
    pub fn new(view: View, instance: Instance, picture: Size, filter: &Filter) -> Self {
        let is_cut = !shows_uncut(view.window, picture, instance.rect);
        Self {
            view,
            is_cut,
            is_redundant: false,
            passes: filter.passes(instance.class_id, instance.confidence),
            instance,
        }
    }

    /// The piece's mask, or its box if the mask is absent or empty.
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

pub fn any_shows_uncut(tiling: Tiling, rect: Rect) -> bool {
    tiling.holding(rect).any(|tile| shows_uncut(tile, tiling.picture(), rect))
}

/// Whether all of `rect` lies in `window`, clear of its seams.
fn shows_uncut(window: Window, picture: Size, rect: Rect) -> bool {
    is_clear_of_seams(rect, window.rect(), window.size, picture)
}

/// As [`shows_uncut`], for a `window` that may span several tiles of the size `tile`.
pub fn is_clear_of_seams(rect: Rect, window: Rect, tile: Size, picture: Size) -> bool {
    let picture = Window::whole(picture).rect();
    let margin = SEAM_MARGIN * tile.width.max(tile.height) as f32;
    (window.x1 == picture.x1 || rect.x1 > window.x1 + margin)
        && (window.y1 == picture.y1 || rect.y1 > window.y1 + margin)
        && (window.x2 == picture.x2 || rect.x2 < window.x2 - margin)
        && (window.y2 == picture.y2 || rect.y2 < window.y2 - margin)
}
