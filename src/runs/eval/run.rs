//! A whole evaluation: each model's scores, and the page that shows them.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use seggate_engine::options::{Options, Setting, as_query_text};
use seggate_engine::pipeline::Segmenter;
use seggate_vision::{Fonts, Tile};
use serde_json::{Value, json};

use super::scoring::{Pass, Scorer};
use super::timing::add_times;
use crate::evaluation::{self, Crowds, Goal, Matched, Overlays, Scoreboard, Scores, Threshold, Trial, Truth};
use crate::formats::json_line;
use crate::runs::journal::Console;
use crate::storage::{Claim, Draft};

pub struct Eval {
    pub segmenter: Arc<Segmenter>,
    pub truth: Arc<Truth>,
    /// Each names a model and a version, and gets scores of its own.
    pub models: Vec<Options>,
    pub as_json: bool,
    /// This becomes the HTML page.
    pub report: Option<Draft>,
    /// This becomes the TOML file that serves the models as they were scored.
    pub config: Option<Draft>,
    pub goal: Goal,
    pub fonts: Arc<Fonts>,
}

impl Eval {
    /// Prints the scores, and gives them.
    pub async fn run(mut self, console: &dyn Console) -> anyhow::Result<Vec<Scores>> {
        let mut scorers = Vec::new();
        for options in &self.models {
            let about = format!("cannot score {:?}", options.model.as_deref().unwrap_or_default());
            let has_source = self.segmenter.catalog.find(options.model.as_deref())?.source.is_some();
            ensure!(
                has_source || self.config.is_none(),
                "--write-config needs --model: a TOML file cannot name the built-in demo"
            );
            scorers.push(Scorer::new(&self.segmenter, options.clone(), &self.truth).await.context(about)?);
        }
        let mut passes = Vec::new();
        for scorer in &scorers {
            passes.push(scorer.pass(scorer.options.conf, console).await?);
        }
        let is_scored: Vec<bool> = (0..self.truth.pictures.len())
            .map(|picture| passes.iter().all(|pass| pass.matched[picture].is_some()))
            .collect();
        ensure!(is_scored.contains(&true), "no picture could be scored");

        let (mut boards, mut scores) = (Vec::new(), Vec::new());
        for (scorer, Pass { matched, version }) in scorers.iter().zip(passes) {
            let board = Scoreboard::new(&self.truth, &scorer.matcher, only(matched, &is_scored));
            scores.push(self.scores(scorer, &board, version, &is_scored, console).await?);
            boards.push(board);
        }
        add_times(&scorers, &mut scores, &is_scored, console).await;
        let against_first = |index| evaluation::compare((&boards[index], &scores[index]), (&boards[0], &scores[0]));
        let comparisons: Vec<_> = (1..scores.len()).map(against_first).collect();
        if self.as_json {
            let more = json!({"missing_pictures": self.truth.missing, "models": scores, "comparisons": comparisons});
            console.print(&json_line(scores.first(), more)?)?;
        } else {
            console.print(evaluation::table(&scores, &comparisons).as_bytes())?;
        }
        if let Some(draft) = self.config.take() {
            keep(draft, &self.config_text(&scorers, &scores)?, "config")
                .await
                .context("cannot write the --write-config file")?;
        }
        if let Some(draft) = self.report.take() {
            let mut overlays = Overlays::new();
            for [model, picture] in evaluation::shown_pictures(&scores, &comparisons) {
                overlays.insert(
                    [model, picture],
                    scorers[model].overlay(picture, scores[model].overall.best.conf as f32, &self.fonts).await?,
                );
            }
            keep(draft, &evaluation::page(&self.truth, &scores, &comparisons, &overlays), "report")
                .await
                .context("cannot write the --report file")?;
        }
        Ok(scores)
    }

    async fn scores(
        &self,
        scorer: &Arc<Scorer>,
        board: &Scoreboard<'_>,
        version: String,
        is_scored: &[bool],
        console: &dyn Console,
    ) -> anyhow::Result<Scores> {
        let Options { conf, tile, refine, .. } = scorer.options;
        let (model, is_tiled) = (scorer.options.model.clone().unwrap_or_default(), tile != Tile::Off);
        let mut scores = board.scores(Trial { model, version, conf, is_tiled }, self.goal);
        let chosen = scores.overall.best.conf;
        // With these, a threshold changes the objects that pass it, so only a run at that threshold tells what it gives.
        if is_tiled || refine {
            let matched = only(scorer.pass(chosen as f32, console).await?.matched, is_scored);
            let again = Scoreboard::new(&self.truth, &scorer.matcher, matched);
            ensure!(again.picture_count() == scores.pictures, "some pictures have failed on their second run");
            scores.overall.best = again.at(chosen);
        }
        if !self.goal.is_met_by(scores.overall.best) {
            tracing::warn!(
                "{:?} has a recall of only {:.3} at conf {chosen} (--recall)",
                scores.title(),
                scores.overall.best.recall
            );
        }
        scores.flags = flags(&scorer.serving(chosen as f32));
        Ok(scores)
    }

    fn config_text(&self, scorers: &[Arc<Scorer>], scores: &[Scores]) -> anyhow::Result<String> {
        let entry = |(scorer, own): (&Arc<Scorer>, &Scores)| {
            let Threshold { conf, precision, recall, .. } = own.overall.best;
            let has_namesake = scores.iter().filter(|other| other.model == own.model).count() > 1;
            let name = if has_namesake { format!("{}-{}", own.model, own.version) } else { own.model.clone() };
            let source = self
                .segmenter
                .catalog
                .find(Some(&own.model))?
                .source
                .as_ref()
                .context("the model has no file and no backend")?;
            let entry = source.entry(&name, &scorer.profile.names, &scorer.serving(conf as f32))?;
            let comment = format!(
                "# On {} pictures, this has a precision of {precision:.4} and a recall of {recall:.4}.",
                own.pictures
            );
            let per_class = (!own.class_conf.is_empty()).then(|| format!("# class_conf = {}\n", json!(own.class_conf)));
            anyhow::Ok(format!("{comment}\n{entry}{}", per_class.unwrap_or_default()))
        };
        Ok(scorers.iter().zip(scores).map(entry).collect::<anyhow::Result<Vec<_>>>()?.join("\n"))
    }
}

/// All models are scored on the same pictures.
fn only(matched: Vec<Option<Matched>>, is_scored: &[bool]) -> Vec<Option<Matched>> {
    matched.into_iter().zip(is_scored).map(|(matched, &is_scored)| matched.filter(|_| is_scored)).collect()
}

async fn keep(mut draft: Draft, text: &str, recipe: &str) -> std::io::Result<()> {
    draft.write_all(text.as_bytes())?;
    draft.keep(Claim::Replace(recipe.into())).await
}

/// `split` is the part of a data.yaml, and `images` the pictures' folder if it is not the usual one.
pub fn read_truth(path: &Path, split: &str, images: Option<&Path>, crowds: Option<Crowds>) -> anyhow::Result<Truth> {
    let is_named = |extension: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    ensure!(!path.is_dir(), "it is a folder; give a COCO JSON file, or a YOLO data.yaml");
    let truth = if is_named("yaml") || is_named("yml") {
        evaluation::read_yolo(path, split, images)?
    } else {
        evaluation::read_coco(path, images, crowds)?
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
    ensure!(failed == 0, "{failed} pictures failed, and are in no model's scores");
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

fn flags(options: &Options) -> Vec<String> {
    let words = |(setting, value): (&Setting, Value)| {
        let flag = format!("--{}", setting.flag());
        if value == true { vec![flag] } else { vec![flag, as_query_text(&value)] }
    };
    let others = options.detection_changes().into_iter().filter(|(setting, _)| setting.name != "conf");
    ["--conf".into(), options.conf.to_string()].into_iter().chain(others.flat_map(words)).collect()
}
