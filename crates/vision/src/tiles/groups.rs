//! Which pieces make one object.

use std::collections::{BTreeSet, HashSet};

use super::links::Link;
use super::piece::{Piece, View};
use crate::error::Result;

/// Two pieces that agree by more than this IoU, where both of their windows look, are one object.
const SAME_OBJECT_IOU: f32 = 0.5;
/// A cut piece is an arm of another if this share of the smaller piece lies in the larger.
const ARM_CONTAINMENT: f32 = 0.95;

/// The indices of each object's pieces. Links are followed from the surest down.
pub fn groups(
    pieces: &[Piece],
    mut links: Vec<Link>,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Vec<Vec<usize>>> {
    let passing = |link: &Link| link.pieces.iter().filter(|&&index| pieces[index].passes).count();
    links.sort_by(|a, b| passing(b).cmp(&passing(a)).then(b.iou().total_cmp(&a.iou())));
    let mut groups = Groups::of_one_each(pieces);

    // The model has told the instances of one window apart, so no two of them become one.
    let are_alike = |link: &&Link| link.iou() > SAME_OBJECT_IOU;
    groups.join(links.iter().filter(are_alike), |_, _| false, check_cancelled)?;
    // But a seam can leave a tile with two separate arms of one object, whose body only its neighbour shows.
    let is_arm =
        |link: &&Link| link.containment() > ARM_CONTAINMENT && link.pieces.iter().all(|&index| pieces[index].is_cut);
    let are_arms =
        |one: &Piece, other: &Piece| one.is_cut && other.is_cut && !one.footprint().touches(&other.footprint());
    groups.join(links.iter().filter(is_arm), are_arms, check_cancelled)?;

    let objects = groups.members.into_iter().filter(|members| !members.is_empty());
    Ok(objects.map(|members| members.into_iter().map(|(_, piece)| piece).collect()).collect())
}

struct Groups<'a> {
    pieces: &'a [Piece],
    of_piece: Vec<usize>,
    /// Each member is a window and one of its pieces. A group that has joined another is left empty.
    members: Vec<BTreeSet<(View, usize)>>,
}

impl<'a> Groups<'a> {
    fn of_one_each(pieces: &'a [Piece]) -> Self {
        let members = pieces.iter().enumerate().map(|(index, piece)| [(piece.view, index)].into()).collect();
        Self { pieces, of_piece: (0..pieces.len()).collect(), members }
    }

    /// Joins the groups of each link, unless that would bring together two pieces of one window that `may_be_together`
    /// rejects.
    fn join<'l>(
        &mut self,
        links: impl Iterator<Item = &'l Link>,
        may_be_together: impl Fn(&Piece, &Piece) -> bool,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        // Groups only grow, so two that could not join never can.
        let mut refused = HashSet::new();
        for link in links {
            let mut pair = link.pieces.map(|piece| self.of_piece[piece]);
            pair.sort_by_key(|&group| (self.members[group].len(), std::cmp::Reverse(group)));
            let [smaller, larger] = pair;
            if smaller == larger || refused.contains(&pair) {
                continue;
            }
            if !self.fit(pair, &may_be_together, check_cancelled)? {
                refused.insert(pair);
                continue;
            }
            for member @ (_, piece) in std::mem::take(&mut self.members[smaller]) {
                self.of_piece[piece] = larger;
                self.members[larger].insert(member);
            }
        }
        Ok(())
    }

    fn fit(
        &self,
        [smaller, larger]: [usize; 2],
        may_be_together: impl Fn(&Piece, &Piece) -> bool,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        for &(view, one) in &self.members[smaller] {
            check_cancelled()?;
            let mut in_same_window = self.members[larger].range((view, 0)..=(view, usize::MAX));
            if !in_same_window.all(|&(_, other)| may_be_together(&self.pieces[one], &self.pieces[other])) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
