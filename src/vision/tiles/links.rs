//! Which pieces of different windows cover the same pixels.
//!
//! Two pieces are compared only inside the part that both of their windows show. There, the halves of a long object
//! are alike however little of it that is, and two neighbours differ however alike their boxes are.

use super::piece::Piece;
use crate::error::Result;
use crate::vision::geometry::Window;
use crate::vision::mask::Mask;

/// Two pieces that have pixels in common.
#[derive(Clone, Copy)]
pub struct Link {
    /// Their indices.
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

/// `pieces` are in the order of their windows. Only windows that overlap are compared, so the work grows with the
/// number of tiles, and not with its square. With `agnostic`, pieces of different classes are linked too.
pub fn links(
    windows: &[Window],
    pieces: &[Piece],
    agnostic: bool,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Vec<Link>> {
    let mut links = Vec::new();
    for (first, window) in windows.iter().enumerate() {
        for (second, other) in windows.iter().enumerate().skip(first + 1) {
            let Some(part) = window.shared_with(*other) else { continue };
            let theirs = clipped(pieces, second, part);
            for (one, our_mask) in clipped(pieces, first, part) {
                check_cancelled()?;
                let ours = &pieces[one].instance;
                for (another, their_mask) in &theirs {
                    let their = &pieces[*another].instance;
                    if (!agnostic && ours.class_id != their.class_id) || ours.rect.shared_area(their.rect) == 0.0 {
                        continue;
                    }
                    let common = our_mask.intersection(their_mask).area();
                    if common > 0 {
                        links.push(Link {
                            pieces: [one, *another],
                            areas: [our_mask.area(), their_mask.area()],
                            common,
                        });
                    }
                }
            }
        }
    }
    Ok(links)
}

/// The index of each piece of `window` that reaches into `part`, and what it covers there.
fn clipped(pieces: &[Piece], window: usize, part: Window) -> Vec<(usize, Mask)> {
    let start = pieces.partition_point(|piece| piece.window < window);
    let in_window = (start..).zip(&pieces[start..]).take_while(|(_, piece)| piece.window == window);
    let in_part = in_window.filter(|(_, piece)| piece.instance.rect.shared_area(part.rect()) > 0.0);
    in_part.map(|(index, piece)| (index, piece.footprint().within(part))).collect()
}
