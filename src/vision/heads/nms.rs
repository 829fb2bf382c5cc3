//! Non-maximum suppression, with bounded work.

use super::filter::Filter;
use super::reader::Candidate;

/// Only this many of the best candidates are compared. A 640x640 YOLOv5 has 25,200 rows in all.
pub const MAX_CANDIDATES: usize = 30_000;

/// The survivors, best first, and whether a cap left any out. The candidates are left in that order too.
pub fn suppress(candidates: &mut [Candidate], filter: &Filter) -> (Vec<Candidate>, bool) {
    let place = |candidate: &Candidate| (candidate.row, candidate.class_id);
    candidates.sort_unstable_by(|a, b| b.confidence.total_cmp(&a.confidence).then(place(a).cmp(&place(b))));
    let hides = |winner: &Candidate, other: &Candidate| {
        (filter.agnostic || winner.class_id == other.class_id) && {
            let shared = winner.rect.shared_area(other.rect);
            shared > filter.iou * (winner.rect.area() + other.rect.area() - shared)
        }
    };
    let mut kept: Vec<Candidate> = Vec::new();
    for candidate in candidates.iter().take(MAX_CANDIDATES) {
        if kept.iter().any(|winner| hides(winner, candidate)) {
            continue;
        }
        if kept.len() == filter.max_detections {
            return (kept, true);
        }
        kept.push(*candidate);
    }
    (kept, candidates.len() > MAX_CANDIDATES)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::Rect;

    const FILTER: Filter = Filter::above(0.0);

    /// Squares of side 10, from `(class, confidence, cx)`.
    fn survivors(boxes: &[(usize, f32, f32)], filter: Filter) -> (Vec<usize>, bool) {
        let candidates = boxes.iter().enumerate().map(|(row, &(class_id, confidence, cx))| Candidate {
            row,
            class_id,
            confidence,
            rect: Rect::around(cx, 0.0, 10.0, 10.0),
        });
        let (kept, truncated) = suppress(&mut candidates.collect::<Vec<_>>(), &filter);
        (kept.iter().map(|candidate| candidate.row).collect(), truncated)
    }

    #[test]
    fn a_box_hides_only_its_own_class_unless_agnostic() {
        let boxes = [(0, 0.5, 0.0), (0, 0.9, 1.0), (1, 0.7, 1.0), (0, 0.6, 30.0)];
        assert_eq!(survivors(&boxes, FILTER), (vec![1, 2, 3], false));
        assert_eq!(survivors(&boxes, Filter { agnostic: true, ..FILTER }), (vec![1, 3], false));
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
