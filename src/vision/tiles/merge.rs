//! The windows' findings as one list, in which each object stands once.

use super::groups::groups;
use super::layout::Tiling;
use super::links::{Link, links};
use super::object::{assemble, covering, is_complete};
use super::piece::{Piece, Tiles, WHOLE, shows_uncut};
use super::whole::{self, Coarse};
use crate::error::Result;
use crate::vision::heads::Filter;
use crate::vision::instance::Detections;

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
    let tiles = Tiles::new(&windows)?;
    let any_was_capped = found.iter().any(|window| window.truncated);
    let mut pieces = Vec::new();
    for (window, Detections { instances, .. }) in found.into_iter().enumerate() {
        pieces.extend(instances.into_iter().map(|instance| {
            let is_cut = !shows_uncut(windows[window], windows[WHOLE], instance.rect);
            Piece { window, is_cut, passes: filter.passes(instance.class_id, instance.confidence), instance }
        }));
    }

    let links = links(&windows, &pieces, filter.agnostic, check_cancelled)?;
    let is_redundant = redundant_pieces(&tiles, &pieces, &links);
    let mut objects = Vec::new();
    let mut coarse = Vec::new();
    for group in groups(&pieces, links, check_cancelled)? {
        check_cancelled()?;
        let members: Vec<&Piece> = group.iter().map(|&index| &pieces[index]).collect();
        let passing: Vec<&Piece> = members.iter().copied().filter(|piece| piece.passes).collect();
        let is_leftover = group.iter().all(|&index| is_redundant[index]) && !is_complete(&members, &windows);
        if passing.is_empty() || is_leftover {
            continue;
        }
        let is_in_tiles = members.iter().any(|piece| piece.window != WHOLE);
        let sharp = is_in_tiles.then(|| assemble(members, &windows)).flatten();
        let object = sharp.is_some().then_some(objects.len());
        coarse.extend(passing.iter().find(|piece| piece.window == WHOLE).map(|piece| Coarse { piece, object }));
        objects.extend(sharp.map(|sharp| if filter.hides { covering(&sharp, &passing) } else { sharp }));
    }
    whole::complete(&mut objects, coarse, &tiles, filter, check_cancelled)?;

    objects.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
    let truncated = any_was_capped || objects.len() > filter.max_merged;
    objects.truncate(filter.max_merged);
    Ok(Detections { instances: objects, truncated })
}

/// Whether each piece is one that another window had a better view of. Such pieces alone make no object.
fn redundant_pieces(tiles: &Tiles, pieces: &[Piece], links: &[Link]) -> Vec<bool> {
    let mut is_redundant: Vec<bool> =
        pieces.iter().map(|piece| piece.is_cut && tiles.any_shows_uncut(piece.instance.rect)).collect();
    for link in links {
        let [first, second] = link.pieces;
        for (part, all) in [(first, second), (second, first)] {
            let is_inside = || link.common as f32 > REDUNDANT_CONTAINMENT * pieces[part].footprint().area() as f32;
            is_redundant[part] |= pieces[part].is_cut && !pieces[all].is_cut && pieces[all].passes && is_inside();
        }
    }
    is_redundant
}
