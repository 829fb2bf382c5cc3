//! `seggate eval`

mod contender;
mod defaults;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use serde_json::json;

use self::contender::Contender;
use super::flags::PipelineFlags;
use super::tally::print;
use crate::evaluation::{self, Scores, Truth};
use crate::formats::json_line;
use crate::options::Options;
use crate::storage::write_whole;

#[derive(Args)]
#[command(mut_args(defaults::describe))]
pub struct Eval {
    /// The labels: a COCO JSON file, or a YOLO data.yaml
    truth: PathBuf,

    /// The pictures' folder; by default that of the JSON file, or the one that data.yaml names
    #[arg(long, env = "SEGGATE_IMAGES", value_name = "DIR")]
    images: Option<PathBuf>,

    /// The part of a data.yaml to score
    #[arg(long, env = "SEGGATE_SPLIT", value_name = "NAME", default_value = "val")]
    split: String,

    /// Versions of each model to show side by side, separated by commas
    #[arg(long, env = "SEGGATE_VERSIONS", value_name = "LIST", value_delimiter = ',')]
    versions: Vec<String>,

    /// Print one JSON object in place of the table
    #[arg(long, env = "SEGGATE_JSON", value_parser = clap::builder::BoolishValueParser::new())]
    json: bool,

    /// Also write an HTML page with the curves and the worst pictures
    #[arg(long, env = "SEGGATE_REPORT", value_name = "FILE")]
    report: Option<PathBuf>,

    /// Fail unless each model has this mask AP: a share up to 1, such as 0.35, or else points, such as 35
    #[arg(long, env = "SEGGATE_MIN_MASK_AP", value_name = "AP", value_parser = share)]
    min_mask_ap: Option<f64>,

    #[command(flatten)]
    pub pipeline: PipelineFlags,
}

impl Eval {
    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        let truth = Arc::new(self.read_truth().with_context(|| format!("cannot use {:?}", self.truth))?);
        let report = self.report.as_deref().map(prepare).transpose().context("cannot write the --report file")?;
        let fonts = self.pipeline.fonts()?;
        let flags = self.pipeline.options.clone();
        self.pipeline.models.prefer_throughput();
        self.pipeline.models.allow_namesakes();
        let pipeline = self.pipeline.start(None, 1).await?;

        let mut contenders = Vec::new();
        for model in pipeline.catalog.models() {
            let options = defaults::options(&model.defaults, &flags)?;
            let mut versions: Vec<_> = self.versions.iter().map(|version| Some(version.trim().to_owned())).collect();
            if versions.is_empty() {
                versions.push(options.version.clone());
            }
            for version in versions {
                let contender = Contender::new(&pipeline, model, Options { version, ..options.clone() }, &truth).await;
                contenders.push(Arc::new(contender.with_context(|| format!("cannot score {:?}", model.name))?));
            }
        }
        let flags = defaults::serving_flags(&contenders.first().context("there is no model to score")?.options);
        let mut scores = Vec::new();
        let mut exhibits = Vec::new();
        for contender in &contenders {
            let own = contender.scores().await?;
            ensure!(own.pictures > 0, "no picture could be scored");
            if report.is_some() {
                exhibits.push(contender.exhibits(&own, &fonts).await?);
            }
            scores.push(own);
        }
        pipeline.catalog.close().await;

        if self.json {
            print(&json_line(&scores[0], json!({"missing_pictures": truth.missing, "models": scores}))?)?;
        } else {
            print(evaluation::table(&scores, &flags).as_bytes())?;
        }
        if let Some(path) = report {
            let page = evaluation::page(&truth, &scores, &exhibits, &flags);
            write_whole(&path, Some("report"), |file| file.write_all(page.as_bytes()))
                .context("cannot write the --report file")?;
        }
        scores.iter().try_for_each(|scores| check(scores, &truth, self.min_mask_ap)).map(|()| ExitCode::SUCCESS)
    }

    fn read_truth(&self) -> anyhow::Result<Truth> {
        let is_named = |extension: &str| self.truth.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
        ensure!(!self.truth.is_dir(), "it is a folder; give a COCO JSON file, or a YOLO data.yaml");
        let truth = if is_named("yaml") || is_named("yml") {
            evaluation::read_yolo(&self.truth, &self.split, self.images.as_deref())?
        } else {
            evaluation::read_coco(&self.truth, self.images.as_deref())?
        };
        let boxes = truth.labels().filter(|label| !label.has_outline()).count();
        if boxes > 0 && truth.has_masks() {
            tracing::warn!("{boxes} labels have no outline, so their boxes stand in for their masks");
        }
        Ok(truth)
    }
}

/// Fails now, and not after the run, if the file's folder cannot be made.
fn prepare(report: &Path) -> anyhow::Result<PathBuf> {
    let path = std::path::absolute(report)?;
    std::fs::create_dir_all(path.parent().filter(|_| !path.is_dir()).context("it is a folder")?)?;
    Ok(path)
}

/// A release must not pass on a part of its test.
fn check(scores: &Scores, truth: &Truth, min_mask_ap: Option<f64>) -> anyhow::Result<()> {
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

fn share(text: &str) -> Result<f64, &'static str> {
    match text.trim().parse::<f64>() {
        Ok(share @ 0.0..=1.0) => Ok(share),
        Ok(points @ 1.0..=100.0) => Ok(points / 100.0),
        _ => Err("expected a share such as 0.35, or points such as 35"),
    }
}
