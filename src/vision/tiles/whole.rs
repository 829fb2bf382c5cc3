//! What the whole picture shows beyond the objects that the tiles have made.

use super::index::InstanceIndex;
use super::object::{NEARLY_ALL, SAME_EXTENT_IOU, covering};
use super::piece::{Piece, Tiles};
use crate::error::Result;
use crate::vision::geometry::Rect;
use crate::vision::heads::Filter;
use crate::vision::instance::Instance;

/// An object that the model was sure of in the whole picture.
pub struct Coarse<'a> {
    pub piece: &'a Piece,
    /// The index of the object that it makes with pieces from tiles, if it has joined any.
    pub object: Option<usize>,
}

/// Each coarse piece becomes an object of its own, completes one of `objects`, or adds nothing to them.
pub fn complete(
    objects: &mut Vec<Instance>,
    coarse: Vec<Coarse>,
    tiles: &Tiles,
    filter: &Filter,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let index = InstanceIndex::new(&*objects, filter.agnostic)?;
    let boxes: Vec<Rect> = objects.iter().map(|object| object.rect).collect();
    for Coarse { piece, object } in coarse {
        check_cancelled()?;
        let rect = piece.instance.rect;
        let near = index.overlapping(&piece.instance);
        // The whole picture's masks can be too coarse to match those of the tiles, but its boxes still do.
        let twin = || near.iter().copied().find(|&sharp| rect.iou(boxes[sharp]) > SAME_EXTENT_IOU);
        let Some(object) = object.or_else(twin) else {
            objects.push(piece.instance.clone());
            continue;
        };
        // The whole picture may have taken several neighbours for one object, so they count for its extent.
        let inside =
            near.iter().map(|&sharp| boxes[sharp]).filter(|sharp| sharp.shared_area(rect) > sharp.area() / 2.0);
        let falls_short = inside.fold(boxes[object], Rect::union).shared_area(rect) < NEARLY_ALL * rect.area();
        // A tile that shows only a hand does not see a person, but one that shows all of an object knows best.
        if filter.hides || (falls_short && !tiles.any_shows_uncut(rect)) {
            objects[object] = covering(&objects[object], &[piece]);
        }
    }
    Ok(())
}
