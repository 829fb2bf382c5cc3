//! Which of a picture's instances are right, by COCO's rules.

use std::collections::BTreeMap;

use ndarray::Array2;

use super::class_map::ClassMap;
use super::truth::{Label, LabelledPicture};
use crate::error::Result;
use crate::vision::{ColumnMask, Instance, Size};

/// An instance is matched at each IoU from 0.5 to 0.95.
pub const IOU_STEPS: usize = 10;

pub struct Matcher {
    pub classes: ClassMap,
    /// Whether both the model and the labels have masks.
    pub with_masks: bool,
    /// Only so many of the best instances of each class count in a picture.
    pub most_per_class: usize,
}

/// What has become of one instance. This is all that is kept of it.
#[derive(Clone, Copy)]
pub struct Match {
    pub confidence: f32,
    pub picture: u32,
    pub by_box: Hits,
    /// Without masks, this repeats the other.
    pub by_mask: Hits,
}

/// Each has a bit for each step of IoU, the loosest first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hits {
    hits: u16,
    in_crowd: u16,
}

impl Hits {
    /// Whether it found a label; `None` if it lies in a crowd, and so counts neither way.
    pub fn is_hit(self, step: usize) -> Option<bool> {
        (self.in_crowd >> step & 1 == 0).then_some(self.hits >> step & 1 == 1)
    }
}

impl Matcher {
    /// Each match comes with the labels' class. `instances` has the best first, and `number` is the picture's.
    pub fn matches(
        &self,
        number: u32,
        picture: &LabelledPicture,
        size: Size,
        instances: &[Instance],
    ) -> Result<Vec<(usize, Match)>> {
        picture.check_size(size)?;
        let mut by_class: BTreeMap<usize, Vec<&Instance>> = BTreeMap::new();
        for instance in instances {
            if let Some(class) = self.classes.of(instance.class_id) {
                by_class.entry(class).or_default().push(instance);
            }
        }
        let mut matches = Vec::new();
        for (class, mut found) in by_class {
            found.truncate(self.most_per_class);
            let labels: Vec<&Label> = picture.labels.iter().filter(|label| label.class == class).collect();
            let by_box = hits(&box_ious(&found, &labels, picture, size), &labels);
            let by_mask = if self.with_masks {
                hits(&mask_ious(&found, &labels, picture, size)?, &labels)
            } else {
                by_box.clone()
            };
            for ((instance, by_box), by_mask) in found.iter().zip(by_box).zip(by_mask) {
                matches.push((class, Match { confidence: instance.confidence, picture: number, by_box, by_mask }));
            }
        }
        Ok(matches)
    }
}

/// The axes are `[instance, label]`, here and below.
fn box_ious(found: &[&Instance], labels: &[&Label], picture: &LabelledPicture, size: Size) -> Array2<f64> {
    Array2::from_shape_fn((found.len(), labels.len()), |(row, column)| {
        let rect = found[row].rect;
        let [x1, y1, x2, y2] = [rect.x1, rect.y1, rect.x2, rect.y2].map(f64::from);
        let [left, top, width, height] = picture.box_of(labels[column], size);
        let shared = (x2.min(left + width) - x1.max(left)).max(0.0) * (y2.min(top + height) - y1.max(top)).max(0.0);
        iou(shared, (x2 - x1) * (y2 - y1), width * height, labels[column])
    })
}

fn mask_ious(found: &[&Instance], labels: &[&Label], picture: &LabelledPicture, size: Size) -> Result<Array2<f64>> {
    let truths = labels.iter().map(|label| picture.mask_of(label, size)).collect::<Result<Vec<_>>>()?;
    let areas: Vec<f64> = truths.iter().map(|truth| truth.area() as f64).collect();
    let mut ious = Array2::zeros((found.len(), labels.len()));
    // Most instances are of classes that the picture has no label of, and need no second form of their mask.
    for (row, instance) in found.iter().enumerate().filter(|_| !labels.is_empty()) {
        let mask = ColumnMask::of(&instance.region(), size);
        let area = mask.area() as f64;
        for (column, truth) in truths.iter().enumerate() {
            ious[(row, column)] = iou(mask.shared_area(truth) as f64, area, areas[column], labels[column]);
        }
    }
    Ok(ious)
}

/// Against a crowd, it is the share of the instance that lies inside it.
fn iou(shared: f64, found: f64, labelled: f64, label: &Label) -> f64 {
    let whole = if label.is_crowd { found } else { found + labelled - shared };
    if shared > 0.0 { shared / whole } else { 0.0 }
}

/// From the best instance down, each takes the free label that it overlaps most.
fn hits(ious: &Array2<f64>, labels: &[&Label]) -> Vec<Hits> {
    let mut hits = vec![Hits::default(); ious.nrows()];
    for step in 0..IOU_STEPS {
        // The thresholds are computed as pycocotools does, to the last bit.
        let least = 0.5 + step as f64 * ((0.95 - 0.5) / (IOU_STEPS - 1) as f64);
        let mut is_taken = vec![false; labels.len()];
        for (hits, ious) in hits.iter_mut().zip(ious.outer_iter()) {
            let near = || (0..labels.len()).filter(|&label| ious[label] >= least);
            let free = near().filter(|&label| !labels[label].is_crowd && !is_taken[label]);
            if let Some(label) = free.max_by(|&one, &other| ious[one].total_cmp(&ious[other])) {
                is_taken[label] = true;
                hits.hits |= 1 << step;
            } else if near().any(|label| labels[label].is_crowd) {
                hits.in_crowd |= 1 << step;
            }
        }
    }
    hits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evaluation::truth::Outline;

    #[test]
    fn a_label_is_found_once_and_a_crowd_excuses_any_number() {
        let [one, crowd] =
            [false, true].map(|is_crowd| Label { class: 0, is_crowd, bbox: [0.0; 4], outline: Outline::None });
        let ious = ndarray::arr2(&[[0.62, 0.0], [0.91, 0.7], [0.0, 0.99], [0.55, 0.0]]);
        let at = |step| hits(&ious, &[&one, &crowd]).iter().map(|hits| hits.is_hit(step)).collect::<Vec<_>>();
        assert_eq!(at(0), [Some(true), None, None, Some(false)]);
        assert_eq!(at(5), [Some(false), Some(true), None, Some(false)]);
        assert_eq!(at(9), [Some(false), Some(false), None, Some(false)]);
    }
}
