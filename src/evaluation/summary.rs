//! One model's scores, from its scoreboard.

use super::curve::{STEPS, mean};
use super::matching::SIZES;
use super::scoreboard::{ClassMatches, Measure, Scoreboard, choose, thresholds};
use super::scores::{ClassScores, Figures, Goal, SHOWN_PICTURES, Scores, SizeScores};

/// With fewer labels than this, a class's own threshold is mostly chance.
const LABELS_FOR_A_THRESHOLD: usize = 10;
/// Nobody would serve a class at a threshold that has a lower precision.
const USABLE_PRECISION: f64 = 0.25;
/// Small objects lag if they have less than this share of the AP that the larger ones have.
const LAGGING: f64 = 0.5;
const SIZE_NAMES: [&str; 3] = ["small", "medium", "large"];

/// How a model was run.
pub struct Trial {
    pub model: String,
    pub version: String,
    /// Nothing is known below this threshold.
    pub conf: f32,
    pub is_tiled: bool,
}

impl Scoreboard<'_> {
    pub fn scores(&self, Trial { model, version, conf, is_tiled }: Trial, goal: Goal) -> Scores {
        let labelled = || self.classes.iter().enumerate().filter(|(_, class)| !class.labels.is_empty());
        let mut classes = Vec::new();
        let mut class_conf = Vec::new();
        for (index, class) in labelled() {
            let figures = self.figures(std::slice::from_ref(class), conf, goal);
            let is_usable = figures.labels >= LABELS_FOR_A_THRESHOLD
                && figures.best.precision >= USABLE_PRECISION
                && goal.is_met_by(figures.best);
            let name = self.matcher.classes.model_names[index].as_ref().filter(|_| is_usable);
            class_conf.extend(name.map(|name| format!("{name}:{}", figures.best.conf)));
            classes.push(ClassScores { name: self.truth.classes[index].clone(), figures });
        }
        let overall = self.figures(&self.classes, conf, goal);
        let curves: Vec<_> = self.classes.iter().filter_map(|class| class.curve(Measure::MASK, 0, &|_| 1.0)).collect();
        let sizes: Vec<SizeScores> =
            SIZE_NAMES.into_iter().zip(1..).map(|(name, size)| self.of_size(name, size)).collect();
        let by_picture = self.mistakes(overall.best.conf);
        let mut worst: Vec<_> =
            by_picture.iter().filter(|picture| picture.missed + picture.wrong > 0).cloned().collect();
        worst.sort_by(|one, other| other.badness().total_cmp(&one.badness()));
        worst.truncate(SHOWN_PICTURES);
        Scores {
            model,
            version,
            pictures: self.pictures.len(),
            class_conf: class_conf.join(","),
            flags: Vec::new(),
            ms_per_picture: None,
            errors: self.errors(overall.best.conf),
            confusions: self.confusions(overall.best.conf),
            advice: advice_to_tile(&sizes).filter(|_| !is_tiled),
            sizes,
            precision_by_recall: (0..STEPS).map(|step| mean(curves.iter().map(|curve| curve[step]))).collect(),
            by_conf: thresholds(&self.classes, conf),
            by_picture,
            worst,
            overall,
            classes,
        }
    }

    fn figures(&self, classes: &[ClassMatches], conf: f32, goal: Goal) -> Figures {
        let ap = |measure| mean(classes.iter().filter_map(|class| class.ap(measure, &|_| 1.0)));
        let mask_ap = |measure| self.matcher.with_masks.then(|| ap(measure));
        Figures {
            labels: classes.iter().map(|class| class.labels.len()).sum(),
            box_ap: ap(Measure::BOX),
            box_ap50: ap(Measure { iou_steps: 1, ..Measure::BOX }),
            mask_ap: mask_ap(Measure::MASK),
            mask_ap50: mask_ap(Measure { iou_steps: 1, ..Measure::MASK }),
            best: choose(&thresholds(classes, conf), goal),
        }
    }

    fn of_size(&self, name: &'static str, size: usize) -> SizeScores {
        SizeScores {
            size: name,
            labels: self
                .classes
                .iter()
                .flat_map(|class| &class.labels)
                .filter(|label| SIZES[size].contains(&label.area))
                .count(),
            box_ap: self.ap(Measure { size, ..Measure::BOX }, &|_| 1.0),
            mask_ap: self.ap(Measure { size, ..Measure::MASK }, &|_| 1.0).filter(|_| self.matcher.with_masks),
        }
    }
}

fn advice_to_tile(sizes: &[SizeScores]) -> Option<&'static str> {
    let (small, larger) = sizes.split_first()?;
    let lags = small.labels >= LABELS_FOR_A_THRESHOLD
        && small.ap()? < LAGGING * mean(larger.iter().filter_map(SizeScores::ap));
    lags.then_some("Small objects lag. Score again with --tile auto, or with a shorter side such as --tile 320.")
}
