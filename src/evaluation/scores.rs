//! What an evaluation has found. All figures go from 0 to 1.

use serde::Serialize;

#[derive(Serialize)]
pub struct Scores {
    pub model: String,
    pub version: String,
    pub pictures: usize,
    #[serde(flatten)]
    pub overall: Figures,
    /// The best thresholds of the classes that have enough labels to tell, as the option takes them.
    pub class_conf: String,
    /// Those that have labels.
    pub classes: Vec<ClassScores>,
    /// The precision at each hundredth of recall, as a mean over the classes.
    #[serde(skip)]
    pub precision_by_recall: Vec<f64>,
    /// Over all classes, at each hundredth of confidence.
    #[serde(skip)]
    pub by_conf: Vec<Threshold>,
    /// The pictures with the most mistakes at the best threshold.
    #[serde(skip)]
    pub worst: Vec<Mistakes>,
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

#[derive(Clone, Copy, Default)]
pub struct Mistakes {
    /// Its place among the labelled pictures.
    pub picture: usize,
    pub missed: usize,
    pub wrong: usize,
}

impl Scores {
    pub fn title(&self) -> String {
        if self.version.is_empty() { self.model.clone() } else { format!("{}, version {}", self.model, self.version) }
    }
}

impl Figures {
    pub(super) const HEADINGS: [&str; 6] = ["box AP", "mask AP", "AP50", "precision", "recall", "conf"];

    /// In points from 0 to 100, as papers give them, but for the threshold.
    pub(super) fn cells(&self) -> [String; 6] {
        let points = |share: f64| format!("{:.1}", 100.0 * share);
        [
            points(self.box_ap),
            self.mask_ap.map_or("-".into(), points),
            points(self.mask_ap50.unwrap_or(self.box_ap50)),
            points(self.best.precision),
            points(self.best.recall),
            format!("{:.2}", self.best.conf),
        ]
    }
}

/// The first row is that of all classes. Each has a name, its number of labels, and each model's figures if it has any.
pub(super) fn rows(models: &[Scores]) -> Vec<(&str, usize, Vec<Option<&Figures>>)> {
    let Some(first) = models.first() else { return Vec::new() };
    let mut rows = vec![("all", first.overall.labels, models.iter().map(|model| Some(&model.overall)).collect())];
    for class in &first.classes {
        let alike = models.iter().map(|model| model.classes.iter().find(|other| other.name == class.name));
        rows.push((&class.name, class.figures.labels, alike.map(|other| Some(&other?.figures)).collect()));
    }
    rows
}
