//! One instance from the pieces that show one object.

use super::piece::{Piece, is_clear_of_seams};
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::mask::Mask;

/// Windows show all of an object if they show this share of it.
pub const NEARLY_ALL: f32 = 0.9;
/// Two boxes with a greater IoU have the same extent, as far as a coarse view can tell.
pub const SAME_EXTENT_IOU: f32 = 0.5;

/// The object has its best piece's class and confidence. Its box and mask are the sharpest that show all of it.
pub fn assemble(mut pieces: Vec<&Piece>) -> Option<Instance> {
    pieces.sort_by(|a, b| b.instance.confidence.total_cmp(&a.instance.confidence));
    let Instance { class_id, confidence, .. } = pieces.first()?.instance;
    let (in_whole, in_tiles): (Vec<&Piece>, Vec<&Piece>) = pieces.into_iter().partition(|piece| piece.view.is_coarse);

    let extent = in_tiles.iter().filter(|piece| piece.passes).map(|piece| piece.instance.rect).reduce(Rect::union);
    let shows_all = |piece: &&&Piece| {
        let window = piece.view.window.rect();
        !piece.is_cut && extent.is_none_or(|extent| window.shared_area(extent) >= NEARLY_ALL * extent.area())
    };
    let shape = match (in_tiles.iter().find(shows_all), united(&in_tiles), coarse_piece(&in_whole)) {
        (Some(piece), ..) => piece.instance.clone(),
        (None, Some(united), Some(coarse)) if !spans(&united, &in_tiles, &coarse.instance) => coarse.instance,
        (None, Some(united), _) => united,
        (None, None, coarse) => coarse?.instance,
    };
    Some(Instance { class_id, confidence, ..shape })
}

/// One piece for all that the coarse views among these show: an uncut one, or else their union.
pub fn coarse_piece(pieces: &[&Piece]) -> Option<Piece> {
    let coarse: Vec<&Piece> = pieces.iter().copied().filter(|piece| piece.view.is_coarse).collect();
    let uncut = coarse.iter().find(|piece| !piece.is_cut).map(|&piece| piece.clone());
    uncut.or_else(|| Some(Piece { instance: united(&coarse)?, ..**coarse.first()? }))
}

/// One object, and the indices of the pieces that it is made of.
pub struct Object {
    pub instance: Instance,
    pub pieces: Vec<usize>,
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
pub fn is_complete(pieces: &[&Piece], picture: Size) -> bool {
    let Some(first) = pieces.first() else { return false };
    let tile = first.view.window;
    let extent = pieces.iter().map(|piece| piece.instance.rect).fold(first.instance.rect, Rect::union);
    let seen = pieces.iter().map(|piece| piece.view.window.rect()).fold(tile.rect(), Rect::union);
    is_clear_of_seams(extent, seen, tile.size, picture)
}

fn united(pieces: &[&Piece]) -> Option<Instance> {
    let first = &pieces.first()?.instance;
    let rect = pieces.iter().map(|piece| piece.instance.rect).fold(first.rect, Rect::union);
    let mask = first.mask.is_some().then(|| Mask::union(pieces.iter().flat_map(|piece| &piece.instance.mask)));
    Some(Instance { rect, mask, ..*first })
}

/// Whether the tiles' pieces, `united`, reach as far as what the whole picture shows of the object, with no gap.
/// A tile in the middle of a large object often recognises nothing.
fn spans(united: &Instance, pieces: &[&Piece], coarse: &Instance) -> bool {
    let is_seen_all_over = coarse.mask.as_ref().is_none_or(|mask| {
        let parts: Vec<Mask> = pieces.iter().map(|piece| mask.within(piece.view.window)).collect();
        Mask::union(&parts).area() as f32 >= NEARLY_ALL * mask.area() as f32
    });
    is_seen_all_over && united.rect.iou(coarse.rect) > SAME_EXTENT_IOU
}
