//! The matches of a whole run, by class, and the APs and thresholds that follow from them.

use super::curve::{STEPS, mean, precision_by_recall};
use super::matching::{ALL_SIZES, IOU_STEPS, Match, Matched, Matcher, SIZES};
use super::scores::{Goal, Threshold};
use super::truth::{Label, Truth};

pub struct Scoreboard<'a> {
    pub(super) truth: &'a Truth,
    pub(super) matcher: &'a Matcher,
    /// By the labels' class.
    pub(super) classes: Vec<ClassMatches>,
    /// The indices of the pictures that are scored, among the labelled ones.
    pub(super) pictures: Vec<usize>,
}

#[derive(Clone, Default)]
pub(super) struct ClassMatches {
    /// The labels that the model should find.
    pub labels: Vec<LabelRef>,
    /// The best comes first.
    pub matches: Vec<Match>,
}

#[derive(Clone, Copy)]
pub(super) struct LabelRef {
    pub picture: u32,
    /// The label's index within its picture.
    pub place: u32,
    pub area: f64,
}

/// What an AP goes by.
#[derive(Clone, Copy)]
pub(super) struct Measure {
    pub by_mask: bool,
    /// An index into [`SIZES`].
    pub size: usize,
    /// How many IoU thresholds the AP is the mean over, from 0.5 up.
    pub iou_steps: usize,
}

impl Measure {
    pub const BOX: Self = Self { by_mask: false, size: ALL_SIZES, iou_steps: IOU_STEPS };
    pub const MASK: Self = Self { by_mask: true, ..Self::BOX };
}

impl<'a> Scoreboard<'a> {
    /// `matched` has an item for each labelled picture, which is `None` if it is left out.
    pub fn new(truth: &'a Truth, matcher: &'a Matcher, matched: Vec<Option<Matched>>) -> Self {
        let mut classes = vec![ClassMatches::default(); truth.classes.len()];
        let mut pictures = Vec::new();
        for (picture, matched) in matched.into_iter().enumerate() {
            let Some(Matched { matches, label_areas }) = matched else { continue };
            pictures.push(picture);
            for ((label, area), place) in truth.pictures[picture].labels.iter().zip(label_areas).zip(0..) {
                if !label.is_crowd && matcher.classes.is_scored[label.class] {
                    classes[label.class].labels.push(LabelRef { picture: picture as u32, place, area });
                }
            }
            matches.into_iter().for_each(|found| classes[found.class as usize].matches.push(found));
        }
        // The sort is stable, so the pictures' order settles ties.
        classes
            .iter_mut()
            .for_each(|class| class.matches.sort_by(|one, other| other.confidence.total_cmp(&one.confidence)));
        Self { truth, matcher, classes, pictures }
    }

    pub fn picture_count(&self) -> usize {
        self.pictures.len()
    }

    pub(super) fn label(&self, picture: u32, place: u32) -> &Label {
        &self.truth.pictures[picture as usize].labels[place as usize]
    }

    pub(super) fn matches_above(&self, conf: f64) -> impl Iterator<Item = &Match> {
        self.classes.iter().flat_map(move |class| class.above(conf))
    }

    /// The mean over the classes that have labels. Each picture counts as often as `weight` says.
    pub(super) fn ap(&self, measure: Measure, weight: &dyn Fn(u32) -> f64) -> Option<f64> {
        let of_classes: Vec<f64> = self.classes.iter().filter_map(|class| class.ap(measure, weight)).collect();
        (!of_classes.is_empty()).then(|| mean(of_classes))
    }

    /// What this threshold gives, with all classes' instances counted together.
    pub fn at(&self, conf: f64) -> Threshold {
        threshold(&self.classes, conf)
    }
}

impl ClassMatches {
    fn above(&self, conf: f64) -> &[Match] {
        &self.matches[..self.matches.partition_point(|found| found.confidence > conf as f32)]
    }

    /// Gives `None` if the class has no label of that size.
    pub fn ap(&self, measure: Measure, weight: &dyn Fn(u32) -> f64) -> Option<f64> {
        let curves: Option<Vec<_>> = (0..measure.iou_steps).map(|step| self.curve(measure, step, weight)).collect();
        curves.map(|curves| mean(curves.into_iter().flatten()))
    }

    pub fn curve(
        &self,
        Measure { by_mask, size, .. }: Measure,
        iou_step: usize,
        weight: &dyn Fn(u32) -> f64,
    ) -> Option<[f64; STEPS]> {
        let labels: f64 = self
            .labels
            .iter()
            .filter(|label| SIZES[size].contains(&label.area))
            .map(|label| weight(label.picture))
            .sum();
        let counted = self.matches.iter().filter_map(|found| {
            let hits = if by_mask { found.by_mask } else { found.by_box };
            Some((hits[size].is_hit(iou_step)?, weight(found.picture)))
        });
        (labels > 0.0).then(|| precision_by_recall(counted, labels))
    }
}

/// What each threshold from `lowest` up gives, with these classes' instances counted together.
pub(super) fn thresholds(classes: &[ClassMatches], lowest: f32) -> Vec<Threshold> {
    let confs = [0.001, 0.002, 0.005].into_iter().chain((1..=100).map(|step| f64::from(step) / 100.0));
    confs.filter(|&conf| conf as f32 >= lowest).map(|conf| threshold(classes, conf)).collect()
}

fn threshold(classes: &[ClassMatches], conf: f64) -> Threshold {
    let labels = classes.iter().map(|class| class.labels.len()).sum::<usize>() as f64;
    let counted =
        classes.iter().flat_map(|class| class.above(conf)).filter_map(|found| found.by_mask[ALL_SIZES].is_hit(0));
    let (hits, found) = counted.fold((0.0, 0f64), |(hits, found), is_hit| (hits + f64::from(is_hit), found + 1.0));
    Threshold {
        conf,
        precision: hits / found.max(1.0),
        recall: hits / labels.max(1.0),
        f1: 2.0 * hits / (found + labels).max(1.0),
    }
}

/// `thresholds` go from the lowest up.
pub(super) fn choose(thresholds: &[Threshold], goal: Goal) -> Threshold {
    let chosen = match goal {
        // Of several thresholds in a row with equal F1, the middle one is furthest from any that is worse.
        Goal::BestF1 => {
            let plateaus = thresholds.chunk_by(|one, next| one.f1 == next.f1);
            plateaus.max_by(|one, other| one[0].f1.total_cmp(&other[0].f1)).map(|plateau| &plateau[plateau.len() / 2])
        }
        Goal::Recall(wanted) => {
            let within_reach = thresholds.first().map_or(wanted, |lowest| lowest.recall.min(wanted));
            thresholds.iter().rfind(|threshold| threshold.recall >= within_reach)
        }
    };
    chosen.copied().unwrap_or_default()
}
