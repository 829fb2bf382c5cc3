//! Which of a picture's instances are right, by COCO's rules, and what is wrong with the others.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use ndarray::{Array2, ArrayView1, Axis};
use seggate_vision::error::Result;
use seggate_vision::{ColumnMask, Instance, Size};

use super::class_map::ClassMap;
use super::truth::{Label, LabelledPicture};

/// An instance is matched at each IoU from 0.5 to 0.95.
pub const IOU_STEPS: usize = 10;
/// The areas of all objects, and of COCO's small, medium and large ones, in pixels.
pub const SIZES: [RangeInclusive<f64>; 4] = [0.0..=f64::MAX, 0.0..=1024.0, 1024.0..=9216.0, 9216.0..=f64::MAX];
pub const ALL_SIZES: usize = 0;
/// With a lower IoU than this, an instance has nothing to do with a label.
const UNRELATED: f64 = 0.1;

pub struct Matcher {
    pub classes: ClassMap,
    /// Whether both the model and the labels have masks.
    pub with_masks: bool,
    /// Only so many of the best instances of each class count in a picture.
    pub most_per_class: usize,
}

/// All that is kept of one picture.
pub struct Matched {
    pub matches: Vec<Match>,
    /// The area of each of the picture's labels, in pixels.
    pub label_areas: Vec<f64>,
}

/// What has become of one instance.
#[derive(Clone, Copy)]
pub struct Match {
    pub confidence: f32,
    /// The index of the instance's class among the labels' classes.
    pub class: u32,
    pub picture: u32,
    /// The hits by box IoU, for each range of areas in [`SIZES`].
    pub by_box: [Hits; SIZES.len()],
    /// The hits by mask IoU. Without masks, this repeats `by_box`.
    pub by_mask: [Hits; SIZES.len()],
    pub verdict: Verdict,
}

/// What an instance is at an IoU of 0.5. A number is the index of a label in its picture.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Hit(u32),
    InCrowd,
    /// A better instance has found the same label.
    Duplicate,
    WrongClass(u32),
    BadOutline(u32),
    Background,
}

/// Bit sets with one bit for each IoU threshold, the loosest in the lowest bit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hits {
    hits: u16,
    ignored: u16,
}

impl Hits {
    /// Whether the instance found a label; `None` if it lies in a crowd or is of another size, and so counts neither
    /// way.
    pub fn is_hit(self, step: usize) -> Option<bool> {
        (self.ignored >> step & 1 == 0).then_some(self.hits >> step & 1 == 1)
    }
}

/// How a picture's instances overlap its labels, by boxes or by masks.
struct Overlaps {
    /// The axes are `[instance, label]`.
    ious: Array2<f64>,
    instance_areas: Vec<f64>,
}

/// One class's instances and labels in a picture, by their places there.
struct Contest<'a> {
    rows: &'a [usize],
    columns: &'a [usize],
    labels: &'a [Label],
    label_areas: &'a [f64],
}

impl Matcher {
    /// `instances` has the best first, and `number` is the picture's index.
    pub fn matches(
        &self,
        number: u32,
        picture: &LabelledPicture,
        size: Size,
        instances: &[Instance],
    ) -> Result<Matched> {
        picture.check_size(size)?;
        let (mut found, mut rows_by_class) = (Vec::new(), BTreeMap::<usize, Vec<usize>>::new());
        for (class, instance) in
            instances.iter().filter_map(|instance| Some((self.classes.of(instance.class_id)?, instance)))
        {
            let rows = rows_by_class.entry(class).or_default();
            if rows.len() < self.most_per_class {
                rows.push(found.len());
                found.push((class, instance));
            }
        }
        let labels = &picture.labels;
        let masks = labels
            .iter()
            .filter(|_| self.with_masks)
            .map(|label| picture.mask_of(label, size))
            .collect::<Result<Vec<_>>>()?;
        let area_of = |(column, label): (usize, &Label)| {
            let [.., width, height] = picture.box_of(label, size);
            label.area.or(masks.get(column).map(|mask| mask.area() as f64)).unwrap_or(width * height)
        };
        let label_areas: Vec<f64> = labels.iter().enumerate().map(area_of).collect();
        let by_box = Overlaps::of_boxes(&found, picture, size);
        let by_mask = self.with_masks.then(|| Overlaps::of_masks(&found, labels, &masks, &by_box, size));
        let by_mask = by_mask.as_ref().unwrap_or(&by_box);

        let mut matches = Vec::new();
        for (class, rows) in &rows_by_class {
            let columns: Vec<usize> = (0..labels.len()).filter(|&column| labels[column].class == *class).collect();
            let contest = Contest { rows, columns: &columns, labels, label_areas: &label_areas };
            let [boxes, masks] = [&by_box, by_mask].map(|overlaps| SIZES.map(|areas| contest.hits(overlaps, &areas)));
            for (place, &row) in rows.iter().enumerate() {
                let verdict = match masks[ALL_SIZES][place] {
                    (hits, _) if hits.is_hit(0).is_none() => Verdict::InCrowd,
                    (_, Some(label)) => Verdict::Hit(label as u32),
                    (_, None) => fault(by_mask.ious.row(row), *class, labels),
                };
                let [by_box, by_mask] = [&boxes, &masks].map(|by_size| by_size.each_ref().map(|hits| hits[place].0));
                matches.push(Match {
                    confidence: found[row].1.confidence,
                    class: *class as u32,
                    picture: number,
                    by_box,
                    by_mask,
                    verdict,
                });
            }
        }
        Ok(Matched { matches, label_areas })
    }
}

impl Overlaps {
    fn of_boxes(found: &[(usize, &Instance)], picture: &LabelledPicture, size: Size) -> Self {
        let corners = |row: usize| {
            [found[row].1.rect.x1, found[row].1.rect.y1, found[row].1.rect.x2, found[row].1.rect.y2].map(f64::from)
        };
        let instance_areas: Vec<f64> =
            (0..found.len()).map(corners).map(|[x1, y1, x2, y2]| (x2 - x1) * (y2 - y1)).collect();
        let ious = Array2::from_shape_fn((found.len(), picture.labels.len()), |(row, column)| {
            let ([x1, y1, x2, y2], label) = (corners(row), &picture.labels[column]);
            let [left, top, width, height] = picture.box_of(label, size);
            let shared = (x2.min(left + width) - x1.max(left)).max(0.0) * (y2.min(top + height) - y1.max(top)).max(0.0);
            iou(shared, instance_areas[row], width * height, label)
        });
        Self { ious, instance_areas }
    }

    fn of_masks(
        found: &[(usize, &Instance)],
        labels: &[Label],
        masks: &[ColumnMask],
        by_box: &Self,
        size: Size,
    ) -> Self {
        let label_areas: Vec<f64> = masks.iter().map(|mask| mask.area() as f64).collect();
        let instance_areas: Vec<f64> = found.iter().map(|(_, instance)| instance.region().area() as f64).collect();
        let mut ious = Array2::zeros(by_box.ious.raw_dim());
        for (row, &(class, instance)) in found.iter().enumerate() {
            // Most instances are far from all labels, and need no second form of their mask.
            let mask = std::cell::LazyCell::new(|| ColumnMask::of(&instance.region(), size));
            for (column, label) in labels.iter().enumerate() {
                if label.class == class || by_box.ious[(row, column)] > UNRELATED {
                    ious[(row, column)] =
                        iou(mask.shared_area(&masks[column]) as f64, instance_areas[row], label_areas[column], label);
                }
            }
        }
        Self { ious, instance_areas }
    }
}

/// Intersection over union. Against a crowd, the share of the instance that lies inside the crowd.
fn iou(shared: f64, found: f64, labelled: f64, label: &Label) -> f64 {
    let whole = if label.is_crowd { found } else { found + labelled - shared };
    if shared > 0.0 { shared / whole } else { 0.0 }
}

impl Contest<'_> {
    /// From the best instance down, each takes the free label that it overlaps most. Labels of other `areas` come after
    /// the rest, as crowds do. Each instance's hits come with the label that it has at the loosest step.
    fn hits(&self, overlaps: &Overlaps, areas: &RangeInclusive<f64>) -> Vec<(Hits, Option<usize>)> {
        let ious = overlaps.ious.select(Axis(0), self.rows).select(Axis(1), self.columns);
        let is_crowd = |label: usize| self.labels[self.columns[label]].is_crowd;
        let counts = |label: usize| !is_crowd(label) && areas.contains(&self.label_areas[self.columns[label]]);
        let mut results = vec![(Hits::default(), None); self.rows.len()];
        for step in 0..IOU_STEPS {
            // The thresholds are computed as pycocotools does, to the last bit.
            let least = 0.5 + step as f64 * ((0.95 - 0.5) / (IOU_STEPS - 1) as f64);
            let mut is_taken = vec![false; self.columns.len()];
            for (((hits, loosest), ious), &row) in results.iter_mut().zip(ious.outer_iter()).zip(self.rows) {
                let free = (0..self.columns.len()).filter(|&label| ious[label] >= least && !is_taken[label]);
                let best =
                    free.max_by(|&one, &other| counts(one).cmp(&counts(other)).then(ious[one].total_cmp(&ious[other])));
                if let Some(label) = best {
                    is_taken[label] = !is_crowd(label);
                    *loosest = loosest.or((step == 0).then_some(self.columns[label]));
                }
                match best {
                    Some(label) if counts(label) => hits.hits |= 1 << step,
                    None if areas.contains(&overlaps.instance_areas[row]) => {}
                    _ => hits.ignored |= 1 << step,
                }
            }
        }
        results
    }
}

/// What is wrong with an instance that has found no label. `ious` are its IoUs with all of the picture's labels.
fn fault(ious: ArrayView1<f64>, class: usize, labels: &[Label]) -> Verdict {
    let nearest = |is_own_class: bool| {
        let candidates = labels
            .iter()
            .zip(ious)
            .zip(0..)
            .filter(|((label, _), _)| !label.is_crowd && (label.class == class) == is_own_class);
        candidates.map(|((_, &iou), place)| (iou, place)).max_by(|one, other| one.0.total_cmp(&other.0))
    };
    match (nearest(true), nearest(false)) {
        (Some((0.5.., _)), _) => Verdict::Duplicate,
        (_, Some((0.5.., label))) => Verdict::WrongClass(label),
        (Some((UNRELATED.., label)), _) => Verdict::BadOutline(label),
        _ => Verdict::Background,
    }
}
