//! The rows of a reply that pass the confidence thresholds, before NMS.

use std::cmp::Ordering;

use super::checks::BoxUnit;
use super::filter::Filter;
use super::head::MAX_CLASSES;
use crate::geometry::Rect;

/// Only this many of the best candidates are compared. A 640x640 YOLOv5 has 25,200 rows in all.
pub const MAX_CANDIDATES: usize = 30_000;

pub struct Candidates {
    pub list: Vec<Candidate>,
    pub unit: BoxUnit,
    /// The highest confidence that a cap may have dropped, or 0. The model's own cap counts too.
    pub cut_at: f32,
}

impl Candidates {
    pub fn new(unit: BoxUnit) -> Self {
        Self { list: Vec::new(), unit, cut_at: 0.0 }
    }

    /// With `multi_label` there may be a candidate for each row and class, so the weakest are dropped whenever there
    /// are far too many.
    pub fn extend(&mut self, more: impl IntoIterator<Item = Candidate>) {
        self.list.extend(more);
        if self.list.len() > 2 * MAX_CANDIDATES {
            let (_, best_dropped, _) = self.list.select_nth_unstable_by(MAX_CANDIDATES, Candidate::best_first);
            self.cut_at = self.cut_at.max(best_dropped.confidence);
            self.list.truncate(MAX_CANDIDATES);
        }
    }

    /// Notes that the model kept only its best rows, of which the last has this confidence.
    pub fn cut_by_model(mut self, confidence: f32) -> Self {
        self.cut_at = self.cut_at.max(confidence);
        self
    }
}

/// A row of the model's output that passed the confidence threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub row: usize,
    pub class_id: usize,
    pub confidence: f32,
    /// The box in input space. A reader gives it in the table's [`BoxUnit`], and the head converts it to pixels.
    pub rect: Rect,
}

impl Candidate {
    /// From a row that names its own class: `x1, y1, x2, y2, confidence, class`.
    pub fn from_xyxy_row(row: usize, [x1, y1, x2, y2, confidence, class]: [f32; 6], filter: &Filter) -> Option<Self> {
        let class_id = class.round() as usize;
        let passes = class >= 0.0 && class_id < MAX_CLASSES && filter.admits(class_id, confidence);
        passes.then_some(Self { row, class_id, confidence, rect: Rect { x1, y1, x2, y2 } })
    }

    pub fn best_first(&self, other: &Self) -> Ordering {
        other.confidence.total_cmp(&self.confidence).then((self.row, self.class_id).cmp(&(other.row, other.class_id)))
    }

    /// Whether this candidate may suppress `other`, or move its box. A faint piece must not change what passes, or a
    /// picture would lose with tiles what it has without them.
    pub fn may_affect(&self, other: &Self, filter: &Filter) -> bool {
        filter.passes(self.class_id, self.confidence) || !filter.passes(other.class_id, other.confidence)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_candidates_takes_bounded_memory_and_keeps_the_best() {
        let mut rng = fastrand::Rng::with_seed(81);
        let rect = Rect::around(0.0, 0.0, 1.0, 1.0);
        let mut all: Vec<_> =
            (0..200_000).map(|row| Candidate { row, class_id: 0, confidence: rng.f32(), rect }).collect();
        let mut kept = Candidates::new(BoxUnit::Pixels);
        for row in all.chunks(80) {
            kept.extend(row.iter().copied());
            assert!(kept.list.len() <= 2 * MAX_CANDIDATES);
        }
        all.sort_by(Candidate::best_first);
        kept.list.sort_by(Candidate::best_first);
        assert!(kept.list[..MAX_CANDIDATES] == all[..MAX_CANDIDATES]);
        assert!(kept.cut_at > 0.0);
        assert!(kept.cut_at <= all[MAX_CANDIDATES].confidence);
    }
}
