//! `seggate predict`

mod item;
mod opened;
mod picture;
mod results;
mod shard;
mod video;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::Args;
use futures_util::StreamExt;
use futures_util::future::join_all;
use indicatif::{ProgressBar, ProgressStyle};

use self::item::{Finds, Item, Search};
use self::picture::Run;
use self::results::Results;
use self::shard::Shard;
use self::video::Videos;
use super::flags::PipelineFlags;
use super::interruption;
use super::media::is_batch;
use super::seconds::seconds;
use super::tally::{Tally, print};
use crate::formats::{self, CocoDataset, CocoMasks, YoloDataset};
use crate::pipeline::{Job, Patience};
use crate::storage::{FoundFile, Outputs};
use crate::video::StreamAddress;

#[derive(Args)]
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
    pub pipeline: PipelineFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum MaskForm {
    Rle,
    #[value(alias = "polygons")]
    Polygon,
}

impl Predict {
    /// The pictures come first, and then the videos one by one, with all live streams beside them.
    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        if is_batch(&self.paths) {
            self.pipeline.models.prefer_throughput();
        }
        let as_stream = |path: &PathBuf| StreamAddress::recognise(&path.to_string_lossy());
        let streams: Vec<StreamAddress> = self.paths.iter().filter_map(as_stream).collect();
        self.paths.retain(|path| as_stream(path).is_none());
        let folder = self.pipeline.outputs.clone();
        let fonts = self.pipeline.fonts()?;
        let ffmpeg = self.pipeline.ffmpeg();
        let pipeline = self.pipeline.start(None, streams.len() + 1).await?;
        let options = pipeline.catalog.defaults.clone();
        let model = pipeline.catalog.find(options.model.as_deref())?;
        ensure!(
            !self.skip_existing || formats::suffix(&options).is_some(),
            "--skip-existing goes by stored results, and these flags store none"
        );
        let mut dataset =
            self.coco.as_deref().map(CocoDataset::create).transpose().context("cannot write the --coco file")?;
        let patience = Patience::new(pipeline.limits.backend_wait);
        let profile = patience.until_ready(model).await?;
        let yolo_dataset = self.dataset.as_deref().map(|folder| YoloDataset::open(folder, &profile.names));
        let run = Arc::new(Run {
            job: Job::open(&pipeline, options.clone())?,
            profile,
            limits: pipeline.limits,
            patience,
            fonts,
            coco_masks: dataset.is_some().then_some(match self.coco_masks {
                MaskForm::Rle => CocoMasks::Rle,
                MaskForm::Polygon => CocoMasks::Polygons { tolerance: options.simplify },
            }),
            yolo_dataset: yolo_dataset.transpose().context("cannot use the --dataset folder")?,
            results: Results { outputs: Outputs::new(folder.clone()), options, model: model.id(None).name },
            skip_existing: self.skip_existing,
        });

        let mut tally = Tally::default();
        let mut finds = Finds::default();
        let mut pictures = 0;
        let search = Search { paths: self.paths, outputs: folder, dataset: self.dataset };
        let progress = progress_bar(search.clone(), self.shard)?;
        // Pictures are numbered before they are shared out, so that the shards' datasets have no id in common.
        let items = item::find(search, &mut finds).inspect(|_| pictures += 1).zip(1..);
        run_pictures(&run, items.filter(|(item, _)| item.is_in(self.shard)), &progress, &mut dataset, &mut tally)
            .await?;
        let mut files = wanted_videos(finds, self.videos);
        let has_found_any = pictures > 0 || !files.is_empty() || !streams.is_empty();
        if let Some(dataset) = dataset.filter(|_| pictures > 0) {
            dataset.finish(&run.profile.names, tally.failed > 0).context("cannot write the --coco file")?;
        }
        if let Some(dataset) = &run.yolo_dataset {
            dataset.finish(&run.profile.names)?;
        }

        files.retain(|file| self.shard.is_none_or(|shard| shard.has(file)));
        if !files.is_empty() || !streams.is_empty() {
            let (pipeline, interrupted) = (Arc::clone(&pipeline), interruption::catch()?);
            let videos = Videos { run, pipeline, ffmpeg, stream_wait: self.stream_wait, interrupted };
            run_videos(&videos, files, streams, &mut tally).await?;
        }
        pipeline.catalog.close().await;
        ensure!(has_found_any, "there are no pictures in these folders");
        Ok(tally.finish())
    }
}

/// Each item comes with its image id.
async fn run_pictures(
    run: &Arc<Run>,
    items: impl Iterator<Item = (Item, u64)>,
    progress: &ProgressBar,
    dataset: &mut Option<CocoDataset>,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let mut results = futures_util::stream::iter(items)
        .map(|(item, image_id)| tokio::spawn(Arc::clone(run).picture(item, image_id)))
        .buffered(run.limits.running);
    while let Some(result) = results.next().await {
        let finished = result??;
        progress.suspend(|| print(&finished.line))?;
        progress.inc(1);
        tally.count(finished.status);
        if let (Some(dataset), Some(entry)) = (dataset.as_mut(), finished.entry) {
            dataset.add(entry).context("cannot write the --coco file")?;
        }
    }
    progress.finish_and_clear();
    Ok(())
}

/// The videos to work on. It logs what the search has passed over.
fn wanted_videos(Finds { videos, earlier_results }: Finds, also_from_folders: bool) -> Vec<FoundFile> {
    if earlier_results > 0 {
        tracing::info!("passed over {earlier_results} files under --outputs that are results of earlier runs");
    }
    let (wanted, others): (Vec<_>, Vec<_>) = videos.into_iter().partition(|video| video.named || also_from_folders);
    match others.len() {
        0 => {}
        1 => tracing::warn!("passed over 1 video; --videos takes it too"),
        count => tracing::warn!("passed over {count} videos; --videos takes them too"),
    }
    wanted
}

async fn run_videos(
    videos: &Videos,
    files: Vec<FoundFile>,
    streams: Vec<StreamAddress>,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    let one_by_one = async {
        for file in files {
            tally.count(videos.file(file).await?);
        }
        anyhow::Ok(())
    };
    let (files, streams) = tokio::join!(one_by_one, join_all(streams.into_iter().map(|stream| videos.stream(stream))));
    for status in streams {
        tally.count(status?);
    }
    files
}

/// It shows only on a terminal. The pictures are counted beside the run, which need not wait for the total.
fn progress_bar(search: Search, shard: Option<Shard>) -> anyhow::Result<ProgressBar> {
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} pictures, {eta} left")?);
    if !bar.is_hidden() {
        let bar = bar.clone();
        std::thread::spawn(move || {
            let count = item::find(search, &mut Finds::default()).filter(|item| item.is_in(shard)).count();
            bar.set_length(count as u64);
        });
    }
    Ok(bar)
}
