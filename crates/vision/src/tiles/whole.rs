//! What the coarse views show beyond the objects that the tiles have made.

use super::index::InstanceIndex;
use super::layout::Tiling;
use super::object::{NEARLY_ALL, Object, SAME_EXTENT_IOU, covering};
use super::piece::{Piece, any_shows_uncut};
use crate::error::Result;
use crate::geometry::Rect;
use crate::heads::Filter;

/// An object that the model was sure of in a coarse view.
pub struct Coarse {
    pub piece: Piece,
    /// The indices of the pieces in its group.
    pub group: Vec<usize>,
    /// The index of the object that it makes with pieces from tiles, if it has joined any.
    pub object: Option<usize>,
}

/// Each coarse piece becomes an object of its own, completes one of `objects`, or adds nothing to them.
pub fn complete(
    objects: &mut Vec<Object>,
    coarse: Vec<Coarse>,
    tiles: Tiling,
    filter: &Filter,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let index = InstanceIndex::new(objects.iter().map(|object| &object.instance), filter.agnostic)?;
    let boxes: Vec<Rect> = objects.iter().map(|object| object.instance.rect).collect();
    for Coarse { piece, group, object } in coarse {
        check_cancelled()?;
        let rect = piece.instance.rect;
        let near = index.overlapping(&piece.instance);
        // Coarse masks can be too rough to match those of the tiles, but their boxes still do.
        let twin = || near.iter().copied().find(|&sharp| rect.iou(boxes[sharp]) > SAME_EXTENT_IOU);
        let Some(joined) = object.or_else(twin) else {
            objects.push(Object { instance: piece.instance, pieces: group });
            continue;
        };
        if object.is_none() {
            objects[joined].pieces.extend(group);
        }
        // A coarse view may have taken several neighbours for one object, so they count for its extent.
        let inside =
            near.iter().map(|&sharp| boxes[sharp]).filter(|sharp| sharp.shared_area(rect) > sharp.area() / 2.0);
        let falls_short = inside.fold(boxes[joined], Rect::union).shared_area(rect) < NEARLY_ALL * rect.area();
        // A tile that shows only a hand does not see a person, but one that shows all of an object knows best.
        if filter.hides || (falls_short && !any_shows_uncut(tiles, rect)) {
            objects[joined].instance = covering(&objects[joined].instance, &[&piece]);
        }
    }
    Ok(())
}
