//! `seggate redact`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;

use super::flags::{PipelineFlags, VideoFlags};
use super::help::common;
use super::interruption;
use super::option_flags::OptionSet;
use super::terminal::{Terminal, exit_status};
use crate::options::{Group, MaxDet, Options, Setting};
use crate::runs::{is_batch, redact};
use crate::vision::{Fonts, Render, Tile};

#[derive(Args)]
#[command(
    mut_arg("render", |flag| flag.value_name("blur|pixelate|fill").help("How objects are hidden [default: blur]")),
    mut_args(common(&["model", "outputs", "classes", "render"])),
)]
pub struct Redact {
    /// Pictures, videos, and folders to search for both
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The folder for results
    #[arg(long, env = "SEGGATE_OUTPUTS", value_name = "DIR")]
    outputs: PathBuf,

    #[command(flatten)]
    pub pipeline: PipelineFlags<RedactOptions>,

    #[command(flatten)]
    video: VideoFlags,
}

pub struct RedactOptions;

impl OptionSet for RedactOptions {
    fn has(setting: &Setting) -> bool {
        matches!(setting.group, Group::Model | Group::Detection)
            || ["render", "margin", "quality"].contains(&setting.name)
    }

    fn defaults() -> Options {
        careful(&Options::default(), Tile::QuietAuto)
    }
}

/// The model's own defaults count only where they hide more.
fn careful(model: &Options, tile: Tile) -> Options {
    Options {
        margin: model.margin.max(0.08),
        render: if model.render.hides_objects() { model.render } else { Render::Blur },
        max_det: MaxDet::EachWindow(10_000),
        levels: Options::default().levels,
        tile: if model.tile == Tile::Off { tile } else { model.tile },
        format: Options::default().format,
        ..model.with_thresholds_down_to(0.1)
    }
}

impl Redact {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let Self { paths, outputs, pipeline: mut flags, video } = self;
        ensure!(
            flags.models.name_a_model(),
            "redact needs --model or --config: the built-in demo finds only drawn shapes, and would hide nothing"
        );
        redact::check_paths(&paths, &outputs)?;
        if is_batch(&paths) {
            flags.models.prefer_throughput();
        }
        let pipeline = flags.start(flags.limits(), Vec::new()).await?;
        let options = |tile| flags.options.over(&careful(&pipeline.catalog.defaults, tile)).map_err(anyhow::Error::msg);
        let (for_pictures, for_videos) = (options(Tile::QuietAuto)?, options(Tile::Off)?);
        let render = for_pictures.render;
        ensure!(render.hides_objects(), "--render {render} hides nothing; use blur, pixelate or fill");
        let run = redact::Redact {
            pipeline: Arc::clone(&pipeline),
            for_pictures,
            for_videos,
            fonts: Fonts::new(None).map(Arc::new)?,
            ffmpeg: video.ffmpeg(&pipeline.limits),
            paths,
            outputs,
        };
        let tally = interruption::catch()?.run_until_cancelled(run.run(&Terminal::new()?)).await;
        pipeline.catalog.close().await;
        tally.context("interrupted; the files that have no line yet have not been redacted")?.map(exit_status)
    }
}
