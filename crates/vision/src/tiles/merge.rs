//! The windows' findings as one list, in which each object occurs once.

use super::groups::groups;
use super::layout::Tiling;
use super::links::{Link, links};
use super::object::{Object, assemble, coarse_piece, covering, is_complete};
use super::piece::{Piece, View, any_shows_uncut};
use super::whole::{self, Coarse};
use crate::error::Result;
use crate::heads::Filter;
use crate::instance::{Detections, Instance};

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
    let any_was_capped = found.iter().any(|window| window.truncated);
    let mut pieces = Vec::new();
    for (index, (window, Detections { instances, .. })) in tiling.windows().into_iter().zip(found).enumerate() {
        let view = View { is_coarse: index == 0, window };
        pieces.extend(instances.into_iter().map(|instance| Piece::new(view, instance, tiling.picture(), filter)));
    }
    let joined = join(&mut pieces, tiling, tiling.undivided(), filter, check_cancelled)?;
    let mut objects: Vec<Instance> = joined.objects.into_iter().map(|object| object.instance).collect();
    objects.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let truncated = any_was_capped || objects.len() > filter.max_merged;
    objects.truncate(filter.max_merged);
    Ok(Detections { instances: objects, truncated })
}

/// Each piece is in one of these lists, once.
pub(super) struct Joined {
    pub objects: Vec<Object>,
    /// The groups of pieces that make no object.
    pub leftovers: Vec<Vec<usize>>,
}

/// Makes objects of pieces from the `tiles` and from the `coarse` views. It marks the pieces that are redundant.
pub(super) fn join(
    pieces: &mut [Piece],
    tiles: Tiling,
    coarse: Tiling,
    filter: &Filter,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Joined> {
    let links = links(pieces, filter.agnostic, check_cancelled)?;
    mark_redundant(pieces, &links, tiles, coarse);

    let mut objects = Vec::new();
    let mut leftovers = Vec::new();
    let mut seen_coarsely = Vec::new();
    for group in groups(pieces, links, check_cancelled)? {
        check_cancelled()?;
        let members: Vec<&Piece> = group.iter().map(|&index| &pieces[index]).collect();
        let passing: Vec<&Piece> = members.iter().copied().filter(|piece| piece.passes).collect();
        let is_leftover = members.iter().all(|piece| piece.is_redundant) && !is_complete(&members, tiles.picture());
        if passing.is_empty() || is_leftover {
            leftovers.push(group);
            continue;
        }
        let is_in_tiles = members.iter().any(|piece| !piece.view.is_coarse);
        let sharp = is_in_tiles.then(|| assemble(members)).flatten();
        let object = sharp.is_some().then_some(objects.len());
        seen_coarsely.extend(coarse_piece(&passing).map(|piece| Coarse { piece, group: group.clone(), object }));
        let instance = sharp.map(|sharp| if filter.hides { covering(&sharp, &passing) } else { sharp });
        objects.extend(instance.map(|instance| Object { instance, pieces: group }));
    }
    whole::complete(&mut objects, seen_coarsely, tiles, filter, check_cancelled)?;
    Ok(Joined { objects, leftovers })
}

fn mark_redundant(pieces: &mut [Piece], links: &[Link], tiles: Tiling, coarse: Tiling) {
    for piece in pieces.iter_mut().filter(|piece| piece.is_cut) {
        piece.is_redundant |= any_shows_uncut(if piece.view.is_coarse { coarse } else { tiles }, piece.instance.rect);
    }
    for link in links {
        let [first, second] = link.pieces;
        for (part, all) in [(first, second), (second, first)] {
            let is_inside = || link.common as f32 > REDUNDANT_CONTAINMENT * pieces[part].footprint().area() as f32;
            let is_part = pieces[part].is_cut && !pieces[all].is_cut && pieces[all].passes && is_inside();
            pieces[part].is_redundant |= is_part;
        }
    }
}
