//! The windows' findings as one list, in which each object stands once.

use super::layout::Tiling;
use super::links::{Link, links};
use super::object::{SAME_EXTENT_IOU, assemble, is_complete};
use super::piece::{Piece, WHOLE, shows_uncut};
use crate::error::Result;
use crate::vision::geometry::Window;
use crate::vision::heads::Filter;
use crate::vision::instance::{Detections, Instance};

/// Two pieces that agree by more than this IoU, where both of their windows look, are one object.
const SAME_OBJECT_IOU: f32 = 0.5;
/// A cut piece is an arm of another if this share of it lies in that one.
const ARM_CONTAINMENT: f32 = 0.95;
/// A cut piece adds nothing to an uncut one that holds this share of it.
const REDUNDANT_CONTAINMENT: f32 = 0.8;

/// `found` has each of the tiling's windows in order, decoded with [`Filter::for_pieces`] of `filter`.
/// `check_cancelled` is asked often, and its error stops the work.
pub fn merge(
    tiling: Tiling,
    found: Vec<Detections>,
    filter: &Filter,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Detections> {
    let windows = tiling.windows();
    let passes = |instance: &Instance| filter.admits(instance.class_id, instance.confidence);
    let mut merged = Detections { warnings: tiling.warning().into_iter().collect(), ..Detections::default() };
    let mut pieces = Vec::new();
    for (window, Detections { instances, truncated, warnings }) in found.into_iter().enumerate() {
        // A cap that only dropped pieces below the threshold has lost no object.
        merged.truncated |= truncated && instances.last().is_none_or(passes);
        for warning in warnings {
            if !merged.warnings.contains(&warning) {
                merged.warnings.push(warning);
            }
        }
        pieces.extend(instances.into_iter().map(|instance| {
            let is_cut = !shows_uncut(windows[window], windows[WHOLE], instance.rect);
            Piece { window, is_cut, passes: passes(&instance), instance }
        }));
    }

    let links = links(&windows, &pieces, filter.agnostic, check_cancelled)?;
    let is_redundant = redundant_pieces(&windows, &pieces, &links);
    let mut from_tiles = Vec::new();
    let mut from_whole = Vec::new();
    for group in groups(&pieces, links) {
        check_cancelled()?;
        let members: Vec<&Piece> = group.iter().map(|&index| &pieces[index]).collect();
        let is_leftover = group.iter().all(|&index| is_redundant[index]) && !is_complete(&members, &windows);
        if members.iter().any(|piece| piece.passes) && !is_leftover {
            let is_coarse = group.iter().all(|&index| pieces[index].window == WHOLE);
            let object = assemble(members, &windows);
            if is_coarse { &mut from_whole } else { &mut from_tiles }.extend(object);
        }
    }
    // The whole picture's masks can be too coarse to match those of the tiles, but its boxes still do.
    let is_twin = |coarse: &Instance, sharp: &Instance| {
        (filter.agnostic || coarse.class_id == sharp.class_id) && coarse.rect.iou(sharp.rect) > SAME_EXTENT_IOU
    };
    from_whole.retain(|coarse| !from_tiles.iter().any(|sharp| is_twin(coarse, sharp)));

    merged.instances = from_tiles;
    merged.instances.append(&mut from_whole);
    merged.instances.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    merged.truncated |= merged.instances.len() > filter.max_detections;
    merged.instances.truncate(filter.max_detections);
    Ok(merged)
}

/// The indices of each object's pieces. Links are followed from the surest down.
fn groups(pieces: &[Piece], mut links: Vec<Link>) -> Vec<Vec<usize>> {
    let passing = |link: &Link| link.pieces.iter().filter(|&&index| pieces[index].passes).count();
    links.sort_by(|a, b| passing(b).cmp(&passing(a)).then(b.iou().total_cmp(&a.iou())));
    let mut groups =
        Groups { of_piece: (0..pieces.len()).collect(), members: (0..pieces.len()).map(|index| vec![index]).collect() };

    // The model has told the instances of one window apart, so no two of them become one.
    for link in links.iter().filter(|link| link.iou() > SAME_OBJECT_IOU) {
        groups.join(link.pieces, |one, other| pieces[one].window != pieces[other].window);
    }
    // But a seam can leave a tile with two separate arms of one object, whose body only its neighbour shows.
    let is_arm =
        |link: &&Link| link.containment() > ARM_CONTAINMENT && link.pieces.iter().all(|&index| pieces[index].is_cut);
    for link in links.iter().filter(is_arm) {
        groups.join(link.pieces, |one, other| {
            let (one, other) = (&pieces[one], &pieces[other]);
            one.window != other.window || (one.is_cut && other.is_cut && !one.footprint().touches(&other.footprint()))
        });
    }
    groups.members
}

struct Groups {
    of_piece: Vec<usize>,
    /// A group that has joined another is left empty.
    members: Vec<Vec<usize>>,
}

impl Groups {
    /// Makes one group of those of two pieces, if each member of the first may be with each of the second.
    fn join(&mut self, pieces: [usize; 2], may_be_together: impl Fn(usize, usize) -> bool) {
        let [kept, emptied] = pieces.map(|piece| self.of_piece[piece]);
        let fits = |&one: &usize| self.members[emptied].iter().all(|&other| may_be_together(one, other));
        if kept == emptied || !self.members[kept].iter().all(fits) {
            return;
        }
        for piece in std::mem::take(&mut self.members[emptied]) {
            self.of_piece[piece] = kept;
            self.members[kept].push(piece);
        }
    }
}

/// Whether each piece is one that another window had a better view of. Such pieces alone make no object.
fn redundant_pieces(windows: &[Window], pieces: &[Piece], links: &[Link]) -> Vec<bool> {
    let is_seen_uncut =
        |piece: &Piece| windows[WHOLE + 1..].iter().any(|&tile| shows_uncut(tile, windows[WHOLE], piece.instance.rect));
    let mut is_redundant: Vec<bool> = pieces.iter().map(|piece| piece.is_cut && is_seen_uncut(piece)).collect();
    for link in links {
        let [first, second] = link.pieces;
        for (part, all) in [(first, second), (second, first)] {
            let is_inside = || link.common as f32 > REDUNDANT_CONTAINMENT * pieces[part].footprint().area() as f32;
            is_redundant[part] |= pieces[part].is_cut && !pieces[all].is_cut && pieces[all].passes && is_inside();
        }
    }
    is_redundant
}
