//! One instance from the pieces that show one object.

use super::piece::{Piece, WHOLE, is_clear_of_seams};
use crate::vision::geometry::{Rect, Window};
use crate::vision::instance::Instance;
use crate::vision::mask::Mask;

/// Windows show all of an object if they show this share of it.
pub const NEARLY_ALL: f32 = 0.9;
/// Two boxes with a greater IoU have the same extent, as far as a coarse view can tell.
pub const SAME_EXTENT_IOU: f32 = 0.5;

/// The object has its best piece's class and confidence. Its box and mask are the sharpest that show all of it.
pub fn assemble(mut pieces: Vec<&Piece>, windows: &[Window]) -> Option<Instance> {
    pieces.sort_by(|a, b| b.instance.confidence.total_cmp(&a.instance.confidence));
    let Instance { class_id, confidence, .. } = pieces.first()?.instance;
    let (in_whole, in_tiles): (Vec<&Piece>, Vec<&Piece>) = pieces.into_iter().partition(|piece| piece.window == WHOLE);

    let extent = in_tiles.iter().filter(|piece| piece.passes).map(|piece| piece.instance.rect).reduce(Rect::union);
    let shows_all = |piece: &&&Piece| {
        let window = windows[piece.window].rect();
        !piece.is_cut && extent.is_none_or(|extent| window.shared_area(extent) >= NEARLY_ALL * extent.area())
    };
    let shape = match (in_tiles.iter().find(shows_all), united(&in_tiles), in_whole.first()) {
        (Some(piece), ..) => piece.instance.clone(),
        (None, Some(united), Some(coarse)) if !spans(&united, &in_tiles, &coarse.instance, windows) => {
            coarse.instance.clone()
        }
        (None, Some(united), _) => united,
        (None, None, coarse) => coarse?.instance.clone(),
    };
    Some(Instance { class_id, confidence, ..shape })
}

/// The object, grown to have all that these pieces have.
pub fn covering(object: &Instance, pieces: &[&Piece]) -> Instance {
    let rect = pieces.iter().map(|piece| piece.instance.rect).fold(object.rect, Rect::union);
    let mask = object.mask.as_ref().map(|own| {
        let footprints: Vec<_> = pieces.iter().map(|piece| piece.footprint()).collect();
        Mask::union(footprints.iter().map(|footprint| &**footprint).chain([own]))
    });
    Instance { rect, mask, ..*object }
}

/// Whether the pieces together end where their object does, and not at a seam.
pub fn is_complete(pieces: &[&Piece], windows: &[Window]) -> bool {
    let Some(first) = pieces.first() else { return false };
    let tile = windows[first.window];
    let extent = pieces.iter().map(|piece| piece.instance.rect).fold(first.instance.rect, Rect::union);
    let seen = pieces.iter().map(|piece| windows[piece.window].rect()).fold(tile.rect(), Rect::union);
    is_clear_of_seams(extent, seen, tile.size, windows[WHOLE].rect())
}

fn united(pieces: &[&Piece]) -> Option<Instance> {
    let first = &pieces.first()?.instance;
    let rect = pieces.iter().map(|piece| piece.instance.rect).fold(first.rect, Rect::union);
    let mask = first.mask.is_some().then(|| Mask::union(pieces.iter().flat_map(|piece| &piece.instance.mask)));
    Some(Instance { rect, mask, ..*first })
}

/// Whether the tiles' pieces, `united`, reach as far as what the whole picture shows of the object, with no gap.
/// A tile in the middle of a large object often recognises nothing.
fn spans(united: &Instance, pieces: &[&Piece], coarse: &Instance, windows: &[Window]) -> bool {
    let is_seen_all_over = coarse.mask.as_ref().is_none_or(|mask| {
        let parts: Vec<Mask> = pieces.iter().map(|piece| mask.within(windows[piece.window])).collect();
        Mask::union(&parts).area() as f32 >= NEARLY_ALL * mask.area() as f32
    });
    is_seen_all_over && united.rect.iou(coarse.rect) > SAME_EXTENT_IOU
}
