//! Non-maximum suppression, with bounded work.

use std::collections::BTreeMap;

use super::candidates::{Candidate, MAX_CANDIDATES};
use super::filter::Filter;

/// Gives the survivors, best first, and the highest confidence that a cap left out, or 0. Also sorts `candidates` best
/// first.
pub fn suppress(candidates: &mut [Candidate], filter: &Filter) -> (Vec<Candidate>, f32) {
    candidates.sort_unstable_by(Candidate::best_first);
    let hides = |winner: &Candidate, other: &Candidate| {
        let shared = winner.rect.shared_area(other.rect);
        shared > filter.iou * (winner.rect.area() + other.rect.area() - shared) && winner.may_affect(other, filter)
    };
    let mut kept = Vec::new();
    // A candidate is compared only with the survivors of its class, or with `agnostic` of any.
    let mut rivals: BTreeMap<Option<usize>, Vec<Candidate>> = BTreeMap::new();
    for candidate in candidates.iter().take(MAX_CANDIDATES) {
        let rivals = rivals.entry((!filter.agnostic).then_some(candidate.class_id)).or_default();
        if filter.iou < 1.0 && rivals.iter().any(|winner| hides(winner, candidate)) {
            continue;
        }
        if kept.len() == filter.max_detections {
            return (kept, candidate.confidence);
        }
        rivals.push(*candidate);
        kept.push(*candidate);
    }
    (kept, candidates.get(MAX_CANDIDATES).map_or(0.0, |best_dropped| best_dropped.confidence))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rect;

    const FILTER: Filter = Filter::above(0.0);

    /// Squares of side 10, from `(class, confidence, cx)`.
    fn survivors(boxes: &[(usize, f32, f32)], filter: Filter) -> (Vec<usize>, bool) {
        let candidates = boxes.iter().enumerate().map(|(row, &(class_id, confidence, cx))| Candidate {
            row,
            class_id,
            confidence,
            rect: Rect::around(cx, 0.0, 10.0, 10.0),
        });
        let (kept, cut_at) = suppress(&mut candidates.collect::<Vec<_>>(), &filter);
        (kept.iter().map(|candidate| candidate.row).collect(), cut_at > 0.0)
    }

    #[test]
    fn a_box_hides_only_its_own_class_unless_agnostic() {
        let boxes = [(0, 0.5, 0.0), (0, 0.9, 1.0), (1, 0.7, 1.0), (0, 0.6, 30.0)];
        assert_eq!(survivors(&boxes, FILTER), (vec![1, 2, 3], false));
        assert_eq!(survivors(&boxes, Filter { agnostic: true, ..FILTER }), (vec![1, 3], false));
    }

    #[test]
    fn a_faint_piece_does_not_hide_a_box_that_passes() {
        let filter = Filter { thresholds: vec![0.9, 0.2], agnostic: true, ..FILTER }.for_pieces();
        assert_eq!(survivors(&[(0, 0.5, 0.0), (1, 0.3, 0.0), (0, 0.2, 0.0)], filter).0, [0, 1]);
    }

    #[test]
    fn both_ends_of_iou_work() {
        let boxes = [(0, 0.9, 0.0), (0, 0.8, 0.0), (0, 0.7, 9.0), (0, 0.6, -10.0)];
        assert_eq!(survivors(&boxes, Filter { iou: 1.0, ..FILTER }).0, [0, 1, 2, 3]);
        assert_eq!(survivors(&boxes, Filter { iou: 0.0, ..FILTER }).0, [0, 3]);
    }

    #[test]
    fn truncated_means_that_a_survivor_was_dropped() {
        let two = || Filter { max_detections: 2, ..FILTER };
        assert_eq!(survivors(&[(0, 0.9, 0.0), (0, 0.8, 30.0), (0, 0.7, 31.0)], two()), (vec![0, 1], false));
        assert_eq!(survivors(&[(0, 0.9, 0.0), (0, 0.7, 30.0), (0, 0.8, 60.0)], two()), (vec![0, 2], true));
        assert_eq!(survivors(&vec![(0, 0.5, 0.0); MAX_CANDIDATES + 1], two()), (vec![0], true));
    }
}
