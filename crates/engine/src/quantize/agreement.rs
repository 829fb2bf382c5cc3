//! How nearly two models find the same objects, which needs no labels.

use std::iter::Sum;

use seggate_vision::Instance;

/// Objects count from this confidence, which is far below a server's, since accuracy is scored on those too.
pub const LOWEST_CONFIDENCE: f32 = 0.05;

/// Each object of either model weighs its confidence above the lowest, so none appears or vanishes with a jump.
#[derive(Clone, Copy, Debug, Default)]
pub struct Agreement {
    /// The weight that the other model confirms: for each object, the lesser of the two weights times the IoU.
    confirmed: f32,
    total: f32,
}

impl Agreement {
    /// For what two models have found in one picture.
    pub fn between(some: &[Instance], others: &[Instance]) -> Self {
        let one_way = |from: &[Instance], to: &[Instance]| {
            from.iter().map(|found| Self { confirmed: confirmed(found, to), total: weight(found) }).sum::<Self>()
        };
        [one_way(some, others), one_way(others, some)].into_iter().sum()
    }

    /// From 0 to 1. Two models that find nothing agree.
    pub fn share(self) -> f32 {
        if self.total > 0.0 { self.confirmed / self.total } else { 1.0 }
    }
}

impl Sum for Agreement {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            confirmed: sum.confirmed + part.confirmed,
            total: sum.total + part.total,
        })
    }
}

fn weight(found: &Instance) -> f32 {
    (found.confidence - LOWEST_CONFIDENCE).max(0.0)
}

fn confirmed(found: &Instance, others: &[Instance]) -> f32 {
    let rivals = others.iter().filter(|other| other.class_id == found.class_id && other.rect.iou(found.rect) > 0.0);
    rivals.map(|other| weight(found).min(weight(other)) * iou(found, other)).fold(0.0, f32::max)
}

/// The IoU of the masks, or of the boxes where there is no pixel of a mask to compare.
fn iou(one: &Instance, other: &Instance) -> f32 {
    match (&one.mask, &other.mask) {
        (Some(one), Some(other)) if one.area() + other.area() > 0 => {
            let shared = one.intersection(other).area();
            shared as f32 / (one.area() + other.area() - shared) as f32
        }
        _ => one.rect.iou(other.rect),
    }
}

#[cfg(test)]
mod tests {
    use seggate_vision::Rect;

    use super::*;

    fn object(class_id: usize, confidence: f32, width: f32) -> Instance {
        Instance { class_id, confidence, rect: Rect::around(50.0, 50.0, width, 20.0), mask: None }
    }

    #[test]
    fn another_class_outline_or_confidence_and_a_missing_or_extra_object_each_cost_their_share() {
        let truth = [object(0, 0.85, 40.0)];
        for (found, expected) in [
            (vec![object(0, 0.85, 40.0)], 1.0),
            (vec![object(1, 0.85, 40.0)], 0.0),
            (vec![object(0, 0.85, 30.0)], 0.75),
            (vec![object(0, 0.25, 40.0)], 0.4),
            (vec![object(0, 0.85, 40.0), object(1, 0.45, 40.0)], 0.8),
            (vec![], 0.0),
        ] {
            assert!((Agreement::between(&truth, &found).share() - expected).abs() < 1e-5, "{found:?}");
        }
    }
}
