//! The videos and live streams of a run: a JSON line for each frame, and a result on the disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::Map;
use tokio::task::block_in_place;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::picture::Predictor;
use crate::error::{Code, Error, Result};
use crate::formats::video_suffix;
use crate::options::Format;
use crate::pipeline::{Pipeline, VideoJob, unreadable};
use crate::runs::journal::{Console, Entry, Journal};
use crate::runs::video::{Footage, FrameSink, PaintedFrame, Video};
use crate::storage::{Claim, Draft, FoundFile, Mark, Outputs, RelativePath, sha256};
use crate::video::{Camera, Clip, Encoder, Ffmpeg, Recording};

/// systemd signals seggate and its ffmpeg together, and ffmpeg's end may be noticed this much sooner than the signal.
const SIGNAL_DELAY: Duration = Duration::from_millis(500);

pub struct Videos<'a> {
    pub predictor: Arc<Predictor>,
    pub pipeline: Arc<Pipeline>,
    pub ffmpeg: Ffmpeg,
    pub interrupted: &'a CancellationToken,
    pub journal: &'a Journal<'a>,
}

/// Prints each frame's line, and appends the rows of `format=mot` to the result.
struct FrameLines<'a> {
    console: &'a dyn Console,
    target: Option<&'a Path>,
}

impl Videos<'_> {
    pub async fn run(&self, files: Vec<FoundFile>, cameras: Vec<Camera>) -> anyhow::Result<()> {
        let one_by_one = async {
            for found in files {
                let file_id = found.path.display().to_string();
                let result = self.interrupted.run_until_cancelled(self.file(found, &file_id)).await;
                let result = result.with_context(|| format!("interrupted; {file_id:?} has no result"))?;
                self.journal.record_video(&file_id, result)?;
            }
            anyhow::Ok(())
        };
        let live = cameras.into_iter().map(async |camera| {
            let file_id = camera.address.to_string();
            self.journal.record_video(&file_id, self.stream(camera, &file_id).await)
        });
        let (files, streams) = tokio::join!(one_by_one, join_all(live));
        streams.into_iter().chain([files]).collect()
    }

    async fn file(&self, FoundFile { path, name, .. }: FoundFile, file_id: &str) -> anyhow::Result<Entry> {
        let Predictor { results, profile, skip_existing, .. } = &*self.predictor;
        let name = self.result_name(name.map_err(unreadable)?.result_stem(&path))?;
        let clip = Clip::open(&self.ffmpeg, &path).await?;
        let digest = block_in_place(|| File::open(&path).and_then(sha256)).map_err(unreadable)?;
        let recipe = results.recipe(&digest, profile);
        let output = name.as_ref().map(|name| results.outputs.path_of(name));
        if let Some(output) = &output {
            if *skip_existing && block_in_place(|| results.is_there(output, &recipe)) {
                return Ok(Entry::Skipped(Some(output.display().to_string())));
            }
            block_in_place(|| results.withdraw_if_stale(output, &recipe))?;
        }
        let draft = name.map(|name| results.outputs.draft(&name)).transpose()?;
        self.process(Footage::File(Box::new(clip)), file_id, output.as_deref(), draft.as_ref().map(Draft::path))
            .await?;
        if let Some(draft) = draft {
            block_in_place(|| draft.keep(Claim::Replace(&recipe))).map_err(Outputs::unwritable)?;
        }
        Ok(Entry::Done(Vec::new()))
    }

    /// A recording cannot be made again. So it is written under its own name from the start, and is never deleted.
    async fn stream(&self, camera: Camera, file_id: &str) -> anyhow::Result<Entry> {
        let output = self.recording_path(&camera.address.stem())?;
        let mut frames = camera.frames();
        frames.stream = frames.stream.take_until(self.interrupted.clone().cancelled_owned()).boxed();
        let ended = self.process(Footage::Live(frames), file_id, output.as_deref(), output.as_deref()).await;
        if let Some(output) = output {
            _ = Mark::put_on_recording(&output);
        }
        let was_stopped =
            ended.as_ref().is_err_and(is_internal) && timeout(SIGNAL_DELAY, self.interrupted.cancelled()).await.is_ok();
        if was_stopped { Ok(()) } else { ended }.map(|()| Entry::Done(Vec::new()))
    }

    /// It is named by the time, or by the next second that no recording has yet.
    fn recording_path(&self, stem: &str) -> anyhow::Result<Option<PathBuf>> {
        let mut time = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        loop {
            let Some(name) = self.result_name(RelativePath::new(format!("{stem}-{time}"))?)? else { return Ok(None) };
            let path = self.predictor.results.outputs.make_way_to(&name)?;
            if path.symlink_metadata().is_err() {
                return Ok(Some(path));
            }
            time += 1;
        }
    }

    /// Gives `None` if the options store nothing.
    fn result_name(&self, stem: RelativePath) -> Result<Option<RelativePath>> {
        if self.predictor.has_dataset() {
            return Err(Code::BadOption.because("a dataset takes pictures, and this is a video"));
        }
        Ok(video_suffix(&self.predictor.results.options)?.map(|suffix| stem.with_suffix(suffix)))
    }

    /// The lines name `output` as the result, which is written to `target`.
    async fn process(
        &self,
        footage: Footage,
        file_id: &str,
        output: Option<&Path>,
        target: Option<&Path>,
    ) -> anyhow::Result<()> {
        let Predictor { results, fonts, .. } = &*self.predictor;
        let clip = if let Footage::File(clip) = &footage { Some(Clip::clone(clip)) } else { None };
        let video_target = target.filter(|_| results.options.format != Format::Mot);
        let video = Video {
            job: VideoJob::open(&self.pipeline, self.pipeline.video_slot()?, results.options.clone(), &[], "predict")?,
            ffmpeg: self.ffmpeg.clone(),
            fonts: Arc::clone(fonts),
            footage,
            encoder: video_target.map(|target| Encoder::new(&self.ffmpeg, Recording::ForBrowsers(clip), target.into())),
            file_id: file_id.into(),
            line_fields: Some(Map::from_iter([(
                "output".into(),
                output.map(|path| path.display().to_string()).into(),
            )])),
        };
        video.run(&mut FrameLines { console: self.journal.console, target }).await.map(drop)
    }
}

fn is_internal(cause: &anyhow::Error) -> bool {
    cause.downcast_ref::<Error>().is_some_and(|error| error.code == Code::Internal)
}

impl FrameSink for FrameLines<'_> {
    type Error = anyhow::Error;

    async fn frame(&mut self, frame: PaintedFrame) -> anyhow::Result<()> {
        self.console.print(&frame.line.unwrap_or_default())
    }

    async fn mot_rows(&mut self, rows: String) -> anyhow::Result<()> {
        let append = |path| -> io::Result<()> {
            File::options().create(true).append(true).open(path)?.write_all(rows.as_bytes())
        };
        Ok(self.target.map_or(Ok(()), append).map_err(Outputs::unwritable)?)
    }
}
