//! What an evaluation has found. All figures of quality go from 0 to 1.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

pub(super) const SHOWN_PICTURES: usize = 12;

/// What thresholds are chosen for.
#[derive(Clone, Copy)]
pub enum Goal {
    BestF1,
    Recall(f64),
}

#[derive(Serialize)]
pub struct Scores {
    pub model: String,
    pub version: String,
    pub pictures: usize,
    #[serde(flatten)]
    pub overall: Figures,
    /// The median time of a picture that runs alone, at the threshold that was chosen. It is null if such a run failed.
    pub ms_per_picture: Option<f64>,
    /// The best thresholds of the classes that have enough labels to tell, as the option takes them.
    pub class_conf: String,
    /// The words of a command line that serves what was scored, at the threshold that was chosen.
    pub flags: Vec<String>,
    pub sizes: Vec<SizeScores>,
    pub advice: Option<&'static str>,
    pub errors: BTreeMap<ErrorKind, Cost>,
    pub confusions: Vec<Confusion>,
    /// The scores of the classes that have labels.
    pub classes: Vec<ClassScores>,
    /// The precision at each hundredth of recall, as a mean over the classes.
    #[serde(skip)]
    pub precision_by_recall: Vec<f64>,
    /// Over all classes, at each hundredth of confidence.
    #[serde(skip)]
    pub by_conf: Vec<Threshold>,
    /// At the threshold that was chosen.
    #[serde(skip)]
    pub by_picture: Vec<Mistakes>,
    #[serde(rename = "worst_pictures")]
    pub worst: Vec<Mistakes>,
}

/// An AP is null if there is no label of that size.
#[derive(Serialize)]
pub struct SizeScores {
    pub size: &'static str,
    pub labels: usize,
    pub box_ap: Option<f64>,
    pub mask_ap: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "title_case")]
pub enum ErrorKind {
    Missed,
    WrongClass,
    BadOutline,
    Duplicate,
    Background,
}

#[derive(Serialize)]
pub struct Cost {
    /// At the threshold that was chosen.
    pub count: usize,
    /// How much higher the AP50 would be without this kind of error.
    pub ap50_lost: f64,
}

#[derive(Serialize)]
pub struct Confusion {
    pub labelled: String,
    pub found: String,
    pub count: usize,
}

/// A model against the first one.
#[derive(Serialize)]
pub struct Comparison {
    pub model: String,
    pub against: String,
    pub figure: &'static str,
    /// The difference is above 0 if this model is the better one.
    pub difference: f64,
    /// The 95% bootstrap confidence interval of the difference.
    pub interval: [f64; 2],
    pub is_significant: bool,
    /// Each has this model's mistakes, and then those of the first.
    pub worse_pictures: Vec<[Mistakes; 2]>,
    pub better_pictures: Vec<[Mistakes; 2]>,
}

#[derive(Serialize)]
pub struct ClassScores {
    pub name: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct Figures {
    /// Crowds are not counted.
    pub labels: usize,
    /// The mean over IoUs from 0.5 to 0.95.
    pub box_ap: f64,
    pub box_ap50: f64,
    /// These are null unless both the model and the labels have masks.
    pub mask_ap: Option<f64>,
    pub mask_ap50: Option<f64>,
    #[serde(flatten)]
    pub best: Threshold,
}

/// What a threshold of confidence gives at an IoU of 0.5, which is of the masks if there are any.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Threshold {
    #[serde(rename = "best_conf")]
    pub conf: f64,
    pub precision: f64,
    pub recall: f64,
    pub f1: f64,
}

#[derive(Clone, Default, Serialize)]
pub struct Mistakes {
    /// The picture's index among the labelled pictures.
    #[serde(skip)]
    pub picture: usize,
    pub file: String,
    pub right: usize,
    pub missed: usize,
    pub wrong: usize,
}

impl Scores {
    /// Gives `None` if no classes are confused.
    pub(super) fn confusions_sentence(&self) -> Option<String> {
        let pairs: Vec<String> = self
            .confusions
            .iter()
            .take(5)
            .map(|pair| format!("{} for {} ({})", pair.labelled, pair.found, pair.count))
            .collect();
        (!pairs.is_empty()).then(|| format!("It most often takes {}.", pairs.join(", ")))
    }

    pub(super) fn time_cell(&self) -> String {
        self.ms_per_picture.map_or("-".into(), |ms| format!("{ms:.1}"))
    }

    /// Each word that a shell would change is quoted.
    pub(super) fn quoted_flags(&self) -> Vec<String> {
        self.flags.iter().map(|word| quoted(word)).collect()
    }

    pub fn title(&self) -> String {
        if self.version.is_empty() { self.model.clone() } else { format!("{}, version {}", self.model, self.version) }
    }
}

impl Goal {
    pub fn is_met_by(self, threshold: Threshold) -> bool {
        !matches!(self, Self::Recall(wanted) if threshold.recall < wanted)
    }
}

impl ErrorKind {
    pub(super) const ALL: [Self; 5] =
        [Self::Missed, Self::WrongClass, Self::BadOutline, Self::Duplicate, Self::Background];
}

impl SizeScores {
    pub(super) fn ap(&self) -> Option<f64> {
        self.mask_ap.or(self.box_ap)
    }
}

impl Mistakes {
    /// The share of a picture's objects and instances that are wrong. A plain count would always pick crowded pictures.
    /// One extra right answer is counted, which keeps a lone miss from being the worst.
    pub(super) fn badness(&self) -> f64 {
        (self.missed + self.wrong) as f64 / (self.missed + self.wrong + self.right + 1) as f64
    }
}

impl Comparison {
    pub(super) fn sentence(&self) -> String {
        let [low, high] = self.interval.map(|share| 100.0 * share);
        let verdict = if self.is_significant { "That is more than chance" } else { "That may be chance" };
        format!(
            "{} has a {} AP {} points {} that of {}. {verdict}: 95% of resamples of the pictures give from {low:+.1} to {high:+.1}.",
            self.model,
            self.figure.trim_end_matches("_ap"),
            points(self.difference.abs()),
            if self.difference < 0.0 { "below" } else { "above" },
            self.against,
        )
    }
}

impl Figures {
    pub(super) const HEADINGS: [&str; 6] = ["box AP", "mask AP", "AP50", "precision", "recall", "conf"];

    /// A class with no hit has no precision and no threshold.
    pub(super) fn cells(&self) -> [String; 6] {
        let if_any_hit = |text: String| if self.best.recall > 0.0 { text } else { "-".into() };
        [
            points(self.box_ap),
            self.mask_ap.map_or("-".into(), points),
            points(self.mask_ap50.unwrap_or(self.box_ap50)),
            if_any_hit(points(self.best.precision)),
            points(self.best.recall),
            if_any_hit(if self.best.conf < 0.01 {
                self.best.conf.to_string()
            } else {
                format!("{:.2}", self.best.conf)
            }),
        ]
    }
}

/// From 0 to 100, as papers give them.
pub(super) fn points(share: f64) -> String {
    format!("{:.1}", 100.0 * share)
}

/// Each row has a class's name, its number of labels, and each model's figures if it has any. Those with the most
/// labels come first.
pub(super) fn class_rows(models: &[Scores]) -> Vec<(&str, usize, Vec<Option<&Figures>>)> {
    let mut rows: Vec<(&str, usize, Vec<Option<&Figures>>)> = Vec::new();
    for class in models.iter().flat_map(|model| &model.classes) {
        if rows.iter().all(|(name, ..)| *name != class.name) {
            let alike = models.iter().map(|model| model.classes.iter().find(|other| other.name == class.name));
            rows.push((&class.name, class.figures.labels, alike.map(|other| Some(&other?.figures)).collect()));
        }
    }
    rows.sort_by_key(|&(_, labels, _)| Reverse(labels));
    rows
}

/// The rows that say why each model fails: a heading, and a cell for each model.
pub(super) fn diagnosis_rows(models: &[Scores]) -> Vec<(String, Vec<String>)> {
    let row = |heading: String, cell: &dyn Fn(&Scores) -> String| (heading, models.iter().map(cell).collect());
    let overall = Figures::HEADINGS
        .iter()
        .enumerate()
        .map(|(index, heading)| row(heading.to_string(), &|model| model.overall.cells()[index].clone()));
    let sizes = models.first().into_iter().flat_map(|first| first.sizes.iter().enumerate()).map(
        |(index, SizeScores { size, labels, .. })| {
            row(format!("AP of {labels} {size}"), &|model| model.sizes[index].ap().map_or("-".into(), points))
        },
    );
    let errors = ErrorKind::ALL.into_iter().map(|kind| {
        let cell =
            |model: &Scores| format!("{} (-{})", model.errors[&kind].count, points(model.errors[&kind].ap50_lost));
        row(kind.to_string().to_lowercase(), &cell)
    });
    overall.chain([row("ms for a picture".into(), &Scores::time_cell)]).chain(sizes).chain(errors).collect()
}

pub(super) const LEGEND: &str = "AP50, precision, recall and the errors are at an IoU of 0.5. Precision, recall and the counts of \
    errors are at conf. In brackets is the AP50 that each kind of error costs.";

pub(super) const TIME_LEGEND: &str = "The time is the median for a picture that runs alone at conf, from reading its file \
    to its last mask, with nothing drawn.";

pub(super) fn quoted(word: &str) -> String {
    let is_plain = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.,:=/".contains(&byte));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
