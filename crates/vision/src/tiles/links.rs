//! Which pieces of different windows cover the same pixels.
//!
//! Two pieces are compared only inside the part that both of their windows show. There, the halves of a long object
//! are alike however little of it that is, and two neighbours differ however alike their boxes are.

use super::index::InstanceIndex;
use super::piece::Piece;
use crate::error::{Code, Result};

/// Boxes that all overlap make as many pairs as the square of their number, so this bounds the work. An object in a
/// crowd makes about ten.
pub(super) const MAX_PAIRS: usize = 2_000_000;

/// Two pieces that have pixels in common.
#[derive(Clone, Copy)]
pub struct Link {
    /// The indices of the two pieces.
    pub pieces: [usize; 2],
    /// How many pixels each has in the part that their windows share.
    areas: [u64; 2],
    pub common: u64,
}

impl Link {
    pub fn iou(self) -> f32 {
        self.common as f32 / (self.areas[0] + self.areas[1] - self.common) as f32
    }

    /// The share of the smaller piece that lies in the larger one.
    pub fn containment(self) -> f32 {
        self.common as f32 / self.areas[0].min(self.areas[1]) as f32
    }
}

/// Only pieces whose boxes overlap are compared. With `agnostic`, pieces of different classes are linked too.
pub fn links(pieces: &[Piece], agnostic: bool, check_cancelled: &dyn Fn() -> Result<()>) -> Result<Vec<Link>> {
    let index = InstanceIndex::new(pieces.iter().map(|piece| &piece.instance), agnostic)?;
    let mut pairs = Vec::new();
    for (one, piece) in pieces.iter().enumerate() {
        check_cancelled()?;
        let later = index.overlapping(&piece.instance).into_iter().filter(|&other| other > one);
        pairs.extend(later.map(|other| [one, other]));
        if pairs.len() > MAX_PAIRS {
            return Err(Code::TooManyTiles.because(format!(
                "the tiles show over {MAX_PAIRS} pairs of boxes that overlap; \
                 lower tile_overlap, iou or max_det, or raise conf"
            )));
        }
    }
    let mut links = Vec::new();
    for pair in pairs {
        check_cancelled()?;
        links.extend(link(pieces, pair));
    }
    Ok(links)
}

fn link(pieces: &[Piece], pair: [usize; 2]) -> Option<Link> {
    let [one, other] = pair.map(|index| &pieces[index]);
    let part = one.view.window.shared_with(other.view.window).filter(|_| one.view != other.view)?;
    let [ours, theirs] = [one, other].map(|piece| piece.footprint_within(part));
    let common = ours.intersection(&theirs).area();
    (common > 0).then(|| Link { pieces: pair, areas: [ours.area(), theirs.area()], common })
}
