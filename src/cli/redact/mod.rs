//! `seggate redact`

mod defaults;
mod file;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, ensure};
use clap::Args;
use futures_util::{StreamExt, stream};

use self::file::Run;
use super::flags::PipelineFlags;
use super::interruption;
use super::media::{Media, is_batch, media_of};
use super::tally::{Tally, print};
use crate::formats::redaction::Painter;
use crate::pipeline::{Job, Patience};
use crate::storage::{self, FoundFile, Outputs};
use crate::video::StreamAddress;

/// Such files lie among pictures, and show none.
const NOTES: [&str; 10] = ["txt", "md", "csv", "json", "xml", "xmp", "yaml", "yml", "srt", "log"];

#[derive(Args)]
#[command(
    mut_arg("outputs", |outputs| outputs.required(true).default_value(None)),
    mut_args(defaults::describe),
)]
pub struct Redact {
    /// Pictures, videos, and folders to search for both
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    pub pipeline: PipelineFlags,
}

impl Redact {
    pub async fn run(mut self) -> anyhow::Result<ExitCode> {
        ensure!(
            self.pipeline.models.name_a_model(),
            "redact needs --model or --config: the built-in demo finds only drawn shapes, and would hide nothing"
        );
        let folder = self.pipeline.outputs.clone();
        check_paths(&self.paths, &folder)?;
        if is_batch(&self.paths) {
            self.pipeline.models.prefer_throughput();
        }
        let fonts = self.pipeline.fonts()?;
        let ffmpeg = self.pipeline.ffmpeg();
        let flags = self.pipeline.options.clone();
        let pipeline = self.pipeline.start(None, 1).await?;
        let [for_pictures, for_videos] =
            [Media::Picture, Media::Video].map(|media| defaults::options(media, &pipeline.catalog.defaults, &flags));
        let painter = |options| Painter { options: Arc::new(options), fonts: Arc::clone(&fonts) };
        let (for_pictures, for_videos) = (for_pictures?, for_videos?);
        let patience = Patience::new(pipeline.limits.backend_wait);
        patience.until_ready(pipeline.catalog.find(None)?).await?.filter(&for_pictures, true)?;
        let run = Arc::new(Run {
            job: Job::open(&pipeline, for_pictures.clone())?,
            picture_painter: painter(for_pictures),
            video_painter: painter(for_videos),
            pipeline: Arc::clone(&pipeline),
            patience,
            ffmpeg,
            outputs: Outputs::new(folder.clone()),
        });

        let interrupted = interruption::catch()?;
        let finished = interrupted.run_until_cancelled(redact_all(&run, storage::walk(self.paths, vec![folder]))).await;
        pipeline.catalog.close().await;
        finished.context("interrupted; the files that have no line yet have not been redacted")?
    }
}

/// The pictures run together, and then the videos one by one.
async fn redact_all(run: &Arc<Run>, files: impl Iterator<Item = FoundFile>) -> anyhow::Result<ExitCode> {
    let mut videos = Vec::new();
    let pictures = files.filter_map(|found| {
        match media_of(&found) {
            Some(Media::Video) => videos.push(found),
            None if !found.named && is_note(&found.path) => {
                tracing::info!("passed over the text file {:?}", found.path)
            }
            // What is neither is refused as a picture, and so named.
            _ => return Some(found),
        }
        None
    });
    let mut tally = Tally::default();
    let mut count = 0;
    let mut report = |(status, line): (_, Vec<u8>)| {
        tally.count(status);
        count += 1;
        print(&line)
    };
    let start = |found| tokio::spawn(Arc::clone(run).redact(found, Media::Picture));
    let mut results = stream::iter(pictures).map(start).buffered(run.pipeline.limits.running);
    while let Some(result) = results.next().await {
        report(result??)?;
    }
    drop(results);
    for found in videos {
        report(Arc::clone(run).redact(found, Media::Video).await?)?;
    }
    ensure!(count > 0, "there are no pictures or videos in these folders");
    Ok(tally.finish())
}

fn is_note(path: &Path) -> bool {
    path.extension().is_some_and(|own| NOTES.iter().any(|note| own.eq_ignore_ascii_case(note)))
}

/// Results keep their names, so the outputs folder must hold no input. It may itself lie in a folder of inputs.
fn check_paths(paths: &[PathBuf], outputs: &Path) -> anyhow::Result<()> {
    for path in paths {
        let is_file = path != Path::new("-") && StreamAddress::recognise(&path.to_string_lossy()).is_none();
        ensure!(is_file, "redact takes files and folders, and neither standard input nor a live stream");
        ensure!(
            !file::lies_in(path, outputs),
            "{path:?} lies in the --outputs folder, where results could take the place of their originals; give another"
        );
    }
    Ok(())
}
