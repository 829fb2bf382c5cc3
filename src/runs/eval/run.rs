//! A whole evaluation: each model's scores, and the page that shows them.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde_json::json;

use super::scoring::Scorer;
use crate::evaluation::{self, Scores, Truth};
use crate::formats::json_line;
use crate::options::Options;
use crate::pipeline::Pipeline;
use crate::runs::journal::Console;
use crate::storage::{Claim, Draft};
use crate::vision::Fonts;

pub struct Eval {
    pub pipeline: Arc<Pipeline>,
    pub truth: Arc<Truth>,
    /// Each names a model and a version, and gets a column of its own.
    pub models: Vec<Options>,
    pub as_json: bool,
    /// This becomes the HTML page.
    pub report: Option<Draft>,
    pub fonts: Arc<Fonts>,
}

impl Eval {
    /// Prints the scores, and gives them.
    pub async fn run(self, console: &dyn Console) -> anyhow::Result<Vec<Scores>> {
        let flags = serving_flags(self.models.first().context("there is no model to score")?);
        let mut scorers = Vec::new();
        for options in self.models {
            let about = format!("cannot score {:?}", options.model.as_deref().unwrap_or_default());
            scorers.push(Scorer::new(&self.pipeline, options, &self.truth).await.context(about)?);
        }
        let mut scores = Vec::new();
        let mut worst_pictures = Vec::new();
        for scorer in scorers {
            let own = scorer.scores(console).await?;
            ensure!(own.pictures > 0, "no picture could be scored");
            if self.report.is_some() {
                worst_pictures.push(scorer.worst_pictures(&own, &self.fonts).await?);
            }
            scores.push(own);
        }

        if self.as_json {
            console
                .print(&json_line(&scores[0], json!({"missing_pictures": self.truth.missing, "models": scores}))?)?;
        } else {
            console.print(evaluation::table(&scores, &flags).as_bytes())?;
        }
        if let Some(mut draft) = self.report {
            let page = evaluation::page(&self.truth, &scores, &worst_pictures, &flags);
            let written = draft.write_all(page.as_bytes()).and_then(|()| draft.keep(Claim::Replace("report")));
            written.context("cannot write the --report file")?;
        }
        Ok(scores)
    }
}

/// `split` is the part of a data.yaml, and `images` the pictures' folder if it is not the usual one.
pub fn read_truth(path: &Path, split: &str, images: Option<&Path>) -> anyhow::Result<Truth> {
    let is_named = |extension: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    ensure!(!path.is_dir(), "it is a folder; give a COCO JSON file, or a YOLO data.yaml");
    let truth = if is_named("yaml") || is_named("yml") {
        evaluation::read_yolo(path, split, images)?
    } else {
        evaluation::read_coco(path, images)?
    };
    let boxes = truth.labels().filter(|label| !label.has_outline()).count();
    if boxes > 0 && truth.has_masks() {
        tracing::warn!("{boxes} labels have no outline, so their boxes stand in for their masks");
    }
    Ok(truth)
}

/// A release must not pass on a part of its test.
pub fn check(scores: &Scores, truth: &Truth, min_mask_ap: Option<f64>) -> anyhow::Result<()> {
    let model = scores.title();
    let failed = truth.pictures.len() - scores.pictures;
    ensure!(failed == 0, "{failed} pictures failed with {model}, and are not in its scores");
    let Some(least) = min_mask_ap else { return Ok(()) };
    ensure!(truth.missing == 0, "--min-mask-ap needs all labelled pictures, and {} are missing", truth.missing);
    let mask_ap = scores.overall.mask_ap.context("--min-mask-ap needs masks in both the model and the labels")?;
    ensure!(
        mask_ap >= least,
        "{model} has a mask AP of {:.2}, below {:.2} (--min-mask-ap)",
        100.0 * mask_ap,
        100.0 * least
    );
    Ok(())
}

/// The flags besides the thresholds that a server needs, to give what was scored.
fn serving_flags(options: &Options) -> String {
    let switches =
        [("--multi-label", options.multi_label), ("--refine", options.refine), ("--agnostic", options.agnostic)];
    let on = switches.into_iter().filter(|(_, is_on)| *is_on).map(|(flag, _)| format!(" {flag}"));
    format!("--iou {}{}", options.iou, on.collect::<String>())
}
