//! `seggate eval`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Context;
use clap::Args;
use seggate_engine::options::{Group, Options, Setting};

use super::flags::{FontFlag, SegmenterFlags};
use super::help::common;
use super::interruption;
use super::locations::draft_for;
use super::option_flags::OptionSet;
use super::terminal::Terminal;
use crate::evaluation::{Crowds, Goal};
use crate::runs::eval;
use crate::storage::Location;

#[derive(Args)]
#[command(mut_args(common(&["model", "images", "report", "write_config"])))]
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

    /// Also write a TOML file for --config, which serves each model as it was scored
    #[arg(long, env = "SEGGATE_WRITE_CONFIG", value_name = "FILE")]
    write_config: Option<PathBuf>,

    /// Choose the thresholds that reach this recall, such as 0.95, and not those with the best F1
    #[arg(long, env = "SEGGATE_RECALL", value_name = "SHARE", value_parser = share)]
    recall: Option<f64>,

    /// What labels with iscrowd are; by default the file must show it
    #[arg(long, env = "SEGGATE_CROWDS", value_name = "MEANING", ignore_case = true)]
    crowds: Option<CrowdMeaning>,

    /// Fail unless each model has this mask AP: a share up to 1, such as 0.35, or else points, such as 35
    #[arg(long, env = "SEGGATE_MIN_MASK_AP", value_name = "AP", value_parser = share)]
    min_mask_ap: Option<f64>,

    #[command(flatten)]
    pub segmenter: SegmenterFlags<EvalOptions>,

    #[command(flatten)]
    font: FontFlag,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum CrowdMeaning {
    Ignore,
    Objects,
}

pub struct EvalOptions;

impl OptionSet for EvalOptions {
    fn has(setting: &Setting) -> bool {
        matches!(setting.group, Group::Model | Group::Detection)
    }

    fn defaults() -> Options {
        Options::default().for_validation()
    }
}

impl Eval {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        Location::parse(&self.truth)?
            .require_disk("eval reads its labels and pictures from a disk; download them first")?;
        let crowds =
            self.crowds.map(|meaning| if meaning == CrowdMeaning::Objects { Crowds::Objects } else { Crowds::Ignore });
        let truth = eval::read_truth(&self.truth, &self.split, self.images.as_deref(), crowds);
        let truth = Arc::new(truth.with_context(|| format!("cannot use {:?}", self.truth))?);
        let fonts = self.font.fonts()?;
        let mut flags = self.segmenter;
        flags.models.allow_namesakes();
        let segmenter = flags.open(1, Vec::new()).await?;

        let mut models = Vec::new();
        for model in segmenter.catalog.models() {
            let options = flags.options.environment.over(&model.defaults.serving.for_validation())?;
            let options = flags.options.command_line.over(&options)?;
            let options = Options { model: Some(model.name.clone()), ..options };
            let of_version = |version: &String| Options { version: Some(version.trim().into()), ..options.clone() };
            models.extend(self.versions.iter().map(of_version));
            models.extend(self.versions.is_empty().then_some(options));
        }
        let interrupted = interruption::catch()?;
        let report = draft_for("--report", self.report)?;
        let config = draft_for("--write-config", self.write_config)?;
        let run = eval::Eval {
            config,
            goal: self.recall.map_or(Goal::BestF1, Goal::Recall),
            segmenter: Arc::clone(&segmenter),
            truth: Arc::clone(&truth),
            models,
            as_json: self.json,
            report,
            fonts,
        };
        let scores = interrupted.run_until_cancelled(run.run(&Terminal::new()?)).await;
        segmenter.close().await;
        for scores in scores.context("interrupted")?? {
            eval::check(&scores, &truth, self.min_mask_ap)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    match text.trim().parse::<f64>() {
        Ok(share @ 0.0..=1.0) => Ok(share),
        Ok(points @ 1.0..=100.0) => Ok(points / 100.0),
        _ => Err("expected a share such as 0.35, or points such as 35"),
    }
}
