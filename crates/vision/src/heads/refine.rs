//! Better results from the same YOLO weights: box voting, sharper masks, and confidences that follow the masks.
//!
//! The constants were chosen on COCO photos with yolov5n-seg and yolov8n-seg. Each gains little alone.

use ndarray::{Array2, ArrayView2, Axis};

use super::candidates::Candidate;
use super::filter::Filter;
use crate::geometry::Rect;

/// A suppressed box votes on the place of the box that suppressed it, if their IoU exceeds this.
const VOTING_IOU: f32 = 0.7;
/// Masks come out a little too large. So many input pixels are taken off each side of the box that cuts them.
const BOX_TRIM: f32 = 0.5;
/// For the same reason, this is taken off every logit.
pub const LOGIT_TRIM: f32 = 0.2;
/// Bilinear sampling blurs the logits. Taking this share of each neighbour off a cell makes it close to bicubic.
const SHARPENING: f32 = 0.16;
/// A mask whose pixels have this mean probability leaves its confidence as it is.
const USUAL_CLARITY: f32 = 0.8;
/// The odds of an instance follow its mask's clarity to this power.
const CLARITY_POWER: i32 = 4;

/// `filter` with its thresholds lowered to admit every candidate that [`rescored`] could lift over them.
pub fn before_rescoring(filter: &Filter) -> Filter {
    let thresholds = filter.thresholds.iter().copied().map(lowered).collect();
    let piece_threshold = filter.piece_threshold.map(lowered);
    Filter { thresholds, other_classes: lowered(filter.other_classes), piece_threshold, ..*filter }
}

/// The lowest confidence that [`rescored`] could lift to `threshold`.
pub fn lowered(threshold: f32) -> f32 {
    if threshold < 1.0 { with_odds(threshold, USUAL_CLARITY.powi(CLARITY_POWER)) } else { threshold }
}

/// The mean of the boxes that agree with `winner`, weighted by their confidences. `candidates` has the best first.
pub fn voted(winner: &Candidate, candidates: &[Candidate], filter: &Filter) -> Rect {
    let confident = candidates.iter().take_while(|other| other.confidence > winner.confidence / 2.0);
    let agrees = |other: &Candidate| other.class_id == winner.class_id && other.rect.iou(winner.rect) > VOTING_IOU;
    let voters = confident.filter(|other| agrees(other) && other.may_affect(winner, filter));
    let mut weight = 0.0;
    voters.fold(winner.rect, |mean, voter| {
        weight += voter.confidence;
        mean.towards(voter.rect, voter.confidence / weight)
    })
}

/// The part of a box in input space that its mask may fill.
pub fn trimmed(rect: Rect) -> Rect {
    let [x, y] = rect.centre();
    let trim = |side: f32| (side - 2.0 * BOX_TRIM).max(side / 2.0);
    Rect::around(x, y, trim(rect.width()), trim(rect.height()))
}

pub fn sharpened(mut logits: Array2<f32>) -> Array2<f32> {
    for axis in [Axis(0), Axis(1)] {
        for mut line in logits.lanes_mut(axis) {
            let mut before = line.first().copied().unwrap_or_default();
            for index in 0..line.len() {
                let own = line[index];
                let after = line.get(index + 1).copied().unwrap_or(own);
                line[index] += SHARPENING * (2.0 * own - before - after);
                before = own;
            }
        }
    }
    logits
}

/// A clear mask raises a confidence, and a vague one lowers it. `logits` are the cells under the box.
pub fn rescored(confidence: f32, logits: ArrayView2<f32>) -> f32 {
    let inside = logits.iter().filter(|&&logit| logit > 0.0).map(|logit| 1.0 / (1.0 + (-logit).exp()));
    let (sum, count) = inside.fold((0.0, 0.0), |(sum, count), probability| (sum + probability, count + 1.0));
    let clarity: f32 = if count > 0.0 { sum / count } else { 0.5 };
    with_odds(confidence.min(1.0), (clarity / USUAL_CLARITY).powi(CLARITY_POWER))
}

/// The probability whose odds are `factor` times the odds of `probability`.
fn with_odds(probability: f32, factor: f32) -> f32 {
    probability * factor / (probability * factor + 1.0 - probability)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowered_filter_loses_nothing_that_would_pass() {
        let mut rng = fastrand::Rng::with_seed(73);
        for _ in 0..5000 {
            let (confidence, filter) = (rng.f32(), Filter::above(rng.f32()));
            let logits = Array2::from_shape_fn((rng.usize(..4), 2), |_| 20.0 * rng.f32() - 5.0);
            let new = rescored(confidence, logits.view());
            assert!((0.0..=1.0).contains(&new));
            assert!(!filter.admits(0, new - 1e-5) || before_rescoring(&filter).admits(0, confidence));
        }
    }

    #[test]
    fn only_boxes_of_its_class_that_agree_and_are_confident_vote() {
        let at = |class_id, confidence, x| Candidate {
            row: 0,
            class_id,
            confidence,
            rect: Rect::around(x, 0.0, 100.0, 100.0),
        };
        let candidates = [at(0, 0.75, 0.0), at(1, 0.7, 5.0), at(0, 0.6, 40.0), at(0, 0.5, 10.0), at(0, 0.3, 9.0)];
        assert_eq!(voted(&candidates[0], &candidates, &Filter::above(0.25)), Rect::around(4.0, 0.0, 100.0, 100.0));
    }
}
