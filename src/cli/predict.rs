//! `seggate predict`

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::flags::ServingFlags;
use super::help::common;
use super::interruption;
use super::seconds::seconds;
use super::terminal::{Terminal, exit_status};
use crate::pipeline::Limits;
use crate::runs::is_batch;
use crate::runs::predict::{self, CocoMasks, Shard};
use crate::video::StreamAddress;

#[derive(Args)]
#[command(mut_args(common(&["model", "outputs", "format", "conf", "classes", "tile"])))]
pub struct Predict {
    /// Pictures, videos, rtsp:// addresses, folders to search, or - for one picture on standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Also take the videos that are found in folders
    #[arg(long, env = "SEGGATE_VIDEOS", value_parser = clap::builder::BoolishValueParser::new())]
    videos: bool,

    /// Leave out pictures whose results under --outputs were made by the same picture, model and options
    #[arg(long, env = "SEGGATE_SKIP_EXISTING", value_parser = clap::builder::BoolishValueParser::new())]
    skip_existing: bool,

    /// Take only this machine's share of the pictures: 1/3, 2/3 and 3/3 cover each of them once
    #[arg(long, env = "SEGGATE_SHARD", value_name = "K/N")]
    shard: Option<Shard>,

    /// Also write the whole run as one COCO dataset
    #[arg(long, env = "SEGGATE_COCO", value_name = "FILE")]
    coco: Option<PathBuf>,

    /// The form of that dataset's masks; Label Studio's importer takes only polygons
    #[arg(long, env = "SEGGATE_COCO_MASKS", value_name = "FORM", default_value = "rle", ignore_case = true)]
    coco_masks: MaskForm,

    /// Also write the whole run as a YOLO dataset: images, labels, a split and data.yaml
    #[arg(long, env = "SEGGATE_DATASET", value_name = "DIR")]
    dataset: Option<PathBuf>,

    /// How long to go on reconnecting to a live stream that has stopped
    #[arg(long, env = "SEGGATE_STREAM_WAIT", value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    stream_wait: Duration,

    #[command(flatten)]
    pub serving: ServingFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MaskForm {
    Rle,
    #[value(alias = "polygons")]
    Polygon,
}

impl Predict {
    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        let ServingFlags { outputs, pipeline: mut flags, passthrough, font, video } = self.serving;
        if is_batch(&self.paths) {
            flags.models.prefer_throughput();
        }
        let as_stream = |path: &PathBuf| StreamAddress::recognise(&path.to_string_lossy());
        let streams: Vec<StreamAddress> = self.paths.iter().filter_map(as_stream).collect();
        self.paths.retain(|path| as_stream(path).is_none());
        let fonts = font.fonts()?;
        let limits = Limits { videos: streams.len() + 1, ..flags.limits() };
        let pipeline = flags.start(limits, passthrough).await?;
        let options = pipeline.catalog.defaults.clone();
        let coco_masks = match self.coco_masks {
            MaskForm::Rle => CocoMasks::Rle,
            MaskForm::Polygon => CocoMasks::Polygons { tolerance: options.simplify },
        };
        let run = predict::Predict {
            pipeline: Arc::clone(&pipeline),
            options,
            fonts,
            ffmpeg: video.ffmpeg(&limits),
            paths: self.paths,
            streams,
            stream_wait: self.stream_wait,
            videos_in_folders: self.videos,
            shard: self.shard,
            outputs,
            skip_existing: self.skip_existing,
            coco: self.coco.map(|path| (path, coco_masks)),
            dataset: self.dataset,
        };
        let tally = run.run(&Terminal::new()?, &interruption::catch()?).await;
        pipeline.catalog.close().await;
        tally.map(exit_status)
    }
}
