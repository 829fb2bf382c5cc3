//! The matches of a whole run, and the scores that follow from them.

use std::cmp::Reverse;

use super::matching::{Hits, IOU_STEPS, Match, Matcher};
use super::scores::{ClassScores, Figures, Mistakes, Scores, Threshold};
use super::truth::Truth;

/// Precision is read at each hundredth of recall, and thresholds are tried at each hundredth of confidence.
const STEPS: usize = 101;
/// With fewer labels than this, a class's best threshold is mostly chance.
const LABELS_FOR_A_THRESHOLD: usize = 10;
const WORST_PICTURES: usize = 12;

pub struct Scoreboard<'a> {
    truth: &'a Truth,
    matcher: &'a Matcher,
    /// By the labels' class.
    classes: Vec<ClassMatches>,
    /// For each labelled picture, how many labels there are to find; `None` until it has been matched.
    labels_by_picture: Vec<Option<usize>>,
}

#[derive(Clone, Default)]
struct ClassMatches {
    labels: usize,
    matches: Vec<Match>,
}

impl<'a> Scoreboard<'a> {
    pub fn new(truth: &'a Truth, matcher: &'a Matcher) -> Self {
        let classes = vec![ClassMatches::default(); truth.classes.len()];
        Self { truth, matcher, classes, labels_by_picture: vec![None; truth.pictures.len()] }
    }

    /// Pictures come in their order, which settles ties of confidence.
    pub fn add(&mut self, picture: usize, matches: Vec<(usize, Match)>) {
        let labels = self.truth.pictures[picture].labels.iter();
        let to_find = labels.filter(|label| !label.is_crowd && self.matcher.classes.is_scored[label.class]);
        self.labels_by_picture[picture] = Some(to_find.map(|label| self.classes[label.class].labels += 1).count());
        matches.into_iter().for_each(|(class, found)| self.classes[class].matches.push(found));
    }

    /// `conf` is the threshold that the model ran at, below which nothing is known.
    pub fn scores(mut self, model: String, version: String, conf: f32) -> Scores {
        for class in &mut self.classes {
            class.matches.sort_by(|one, other| other.confidence.total_cmp(&one.confidence));
        }
        let labelled = || self.classes.iter().enumerate().filter(|(_, class)| class.labels > 0);
        let mut classes = Vec::new();
        let mut class_conf = Vec::new();
        for (index, class) in labelled() {
            let figures = self.figures(class, conf);
            let is_sure = class.labels >= LABELS_FOR_A_THRESHOLD && figures.best.f1 > 0.0;
            let name = self.matcher.classes.model_names[index].as_ref().filter(|_| is_sure);
            class_conf.extend(name.map(|name| format!("{name}:{}", figures.best.conf)));
            classes.push(ClassScores { name: self.truth.classes[index].clone(), figures });
        }

        let by_conf = thresholds(&self.classes, conf);
        let over_classes = |figure: fn(&Figures) -> Option<f64>| {
            classes.iter().map(|class| figure(&class.figures)).collect::<Option<Vec<f64>>>().map(mean)
        };
        let overall = Figures {
            labels: self.classes.iter().map(|class| class.labels).sum(),
            box_ap: over_classes(|class| Some(class.box_ap)).unwrap_or_default(),
            box_ap50: over_classes(|class| Some(class.box_ap50)).unwrap_or_default(),
            mask_ap: over_classes(|class| class.mask_ap),
            mask_ap50: over_classes(|class| class.mask_ap50),
            best: best(&by_conf),
        };
        let curves: Vec<_> = labelled().map(|(_, class)| class.precision_by_recall(|one| one.by_mask, 0)).collect();
        Scores {
            model,
            version,
            pictures: self.labels_by_picture.iter().flatten().count(),
            class_conf: class_conf.join(","),
            precision_by_recall: (0..STEPS).map(|step| mean(curves.iter().map(|curve| curve[step]))).collect(),
            worst: self.worst(overall.best.conf),
            overall,
            classes,
            by_conf,
        }
    }

    fn figures(&self, class: &ClassMatches, conf: f32) -> Figures {
        let ap = |hits_of: fn(&Match) -> Hits, steps: usize| {
            mean((0..steps).flat_map(|step| class.precision_by_recall(hits_of, step)))
        };
        let mask_ap = |steps| self.matcher.with_masks.then(|| ap(|one| one.by_mask, steps));
        Figures {
            labels: class.labels,
            box_ap: ap(|one| one.by_box, IOU_STEPS),
            box_ap50: ap(|one| one.by_box, 1),
            mask_ap: mask_ap(IOU_STEPS),
            mask_ap50: mask_ap(1),
            best: best(&thresholds(std::slice::from_ref(class), conf)),
        }
    }

    fn worst(&self, conf: f64) -> Vec<Mistakes> {
        let unmatched =
            |(picture, labels): (usize, &Option<usize>)| Mistakes { picture, missed: labels.unwrap_or(0), wrong: 0 };
        let mut pictures: Vec<Mistakes> = self.labels_by_picture.iter().enumerate().map(unmatched).collect();
        for found in self.classes.iter().flat_map(|class| class.above(conf)) {
            match found.by_mask.is_hit(0) {
                Some(true) => pictures[found.picture as usize].missed -= 1,
                Some(false) => pictures[found.picture as usize].wrong += 1,
                None => {}
            }
        }
        pictures.retain(|picture| picture.missed + picture.wrong > 0);
        pictures.sort_by_key(|picture| Reverse(picture.missed + picture.wrong));
        pictures.truncate(WORST_PICTURES);
        pictures
    }
}

/// In these, the matches are sorted with the best first.
impl ClassMatches {
    fn above(&self, conf: f64) -> &[Match] {
        &self.matches[..self.matches.partition_point(|found| found.confidence > conf as f32)]
    }

    /// For each hundredth of recall, the best precision at that recall or a higher one.
    fn precision_by_recall(&self, hits_of: fn(&Match) -> Hits, iou_step: usize) -> [f64; STEPS] {
        let mut precisions = [0f64; STEPS];
        let mut hits = 0.0;
        let counted = self.matches.iter().filter_map(|found| hits_of(found).is_hit(iou_step));
        for (rank, _) in counted.enumerate().filter(|&(_, is_hit)| is_hit) {
            hits += 1.0;
            let recall = hits / self.labels as f64;
            for step in (0..STEPS).take_while(|&step| step as f64 * 0.01 <= recall) {
                precisions[step] = precisions[step].max(hits / (rank + 1) as f64);
            }
        }
        precisions
    }
}

/// What each threshold from `lowest` up gives, with these classes' instances counted together.
fn thresholds(classes: &[ClassMatches], lowest: f32) -> Vec<Threshold> {
    let labels = classes.iter().map(|class| class.labels).sum::<usize>() as f64;
    let at = |conf: f64| {
        let counted = classes.iter().flat_map(|class| class.above(conf)).filter_map(|found| found.by_mask.is_hit(0));
        let (hits, found) = counted.fold((0.0, 0f64), |(hits, found), is_hit| (hits + f64::from(is_hit), found + 1.0));
        let precision = if found > 0.0 { hits / found } else { 1.0 };
        Threshold { conf, precision, recall: hits / labels.max(1.0), f1: 2.0 * hits / (found + labels).max(1.0) }
    };
    (1..STEPS).map(|step| step as f64 / 100.0).filter(|&conf| conf as f32 >= lowest).map(at).collect()
}

/// The one with the best F1. Of several in a row, the middle one is furthest from any that is worse.
fn best(thresholds: &[Threshold]) -> Threshold {
    let plateau =
        thresholds.chunk_by(|one, next| one.f1 == next.f1).max_by(|one, other| one[0].f1.total_cmp(&other[0].f1));
    plateau.map_or_else(Threshold::default, |plateau| plateau[plateau.len() / 2])
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0f64), |(sum, count), value| (sum + value, count + 1.0));
    sum / count.max(1.0)
}
