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
use crate::error::{Code, Error, Result, unreadable};
use crate::formats::{COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX, video_suffix};
use crate::options::Format;
use crate::pipeline::{Pipeline, VideoJob};
use crate::runs::journal::{Console, Entry, Journal};
use crate::runs::video::{CountLog, Counted, Footage, FrameSink, PaintedFrame, Video};
use crate::storage::{self, Claim, Draft, FoundFile, Mark, Outputs, RelativePath, Spooled};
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
                let file_id = found.file_id();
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

    async fn file(
        &self,
        FoundFile { path, name, download: _copy, .. }: FoundFile,
        file_id: &str,
    ) -> anyhow::Result<Entry> {
        let Predictor { results, profile, skip_existing, .. } = &*self.predictor;
        let stem = name.map_err(unreadable)?.result_stem(&path);
        let name = self.result_name(&stem)?;
        let digest = block_in_place(|| storage::open(&path)?.fingerprint()).map_err(unreadable)?;
        let recipe = results.recipe(&digest, profile);
        let output = name.as_ref().map(|name| results.outputs.path_of(name));
        let counts = results.options.counts().then(|| results.outputs.path_of(&stem.with_suffix(COUNTS_SUFFIX)));
        let expected: Vec<&PathBuf> = output.iter().chain(&counts).collect();
        let are_there = || expected.iter().all(|path| results.is_there(path, &recipe));
        if let Some(first) = expected.first().filter(|_| *skip_existing && block_in_place(are_there)) {
            return Ok(Entry::Skipped(Some(first.display().to_string())));
        }
        if let Some(output) = &output {
            block_in_place(|| results.withdraw_if_stale(output, &recipe))?;
        }
        let copy = Spooled::if_in_bucket(&path, |_| Ok(())).await?;
        let clip = Clip::open(&self.ffmpeg, copy.as_ref().map_or(&path, Spooled::path)).await?;
        let draft = name.map(|name| results.outputs.draft(&name)).transpose()?;
        let footage = Footage::File(Box::new(clip));
        let counted =
            self.process(footage, CountLog::KEPT, file_id, output.as_deref(), draft.as_ref().map(Draft::path)).await?;
        if let Some(counted) = counted {
            block_in_place(|| results.outputs.write(&stem, &counted.files(), Claim::Replace(&recipe)))?;
        }
        if let Some(draft) = draft {
            block_in_place(|| draft.keep(Claim::Replace(&recipe))).map_err(Outputs::unwritable)?;
        }
        Ok(Entry::Done(Vec::new()))
    }

    /// A recording cannot be made again. So it is written under its own name from the start, and is never deleted.
    async fn stream(&self, camera: Camera, file_id: &str) -> anyhow::Result<Entry> {
        let outputs = &self.predictor.results.outputs;
        let stem = self.recording_stem(&camera.address.stem())?;
        let output = self.result_name(&stem)?.map(|name| outputs.make_way_to(&name)).transpose()?;
        let mut frames = camera.frames();
        frames.stream = frames.stream.take_until(self.interrupted.clone().cancelled_owned()).boxed();
        let ended = self
            .process(
                Footage::Live(frames),
                CountLog::live(outputs, &stem),
                file_id,
                output.as_deref(),
                output.as_deref(),
            )
            .await
            .map(drop);
        if let Some(output) = output {
            _ = Mark::put_on_recording(&output);
        }
        let was_stopped =
            ended.as_ref().is_err_and(is_internal) && timeout(SIGNAL_DELAY, self.interrupted.cancelled()).await.is_ok();
        if was_stopped { Ok(()) } else { ended }.map(|()| Entry::Done(Vec::new()))
    }

    /// It is named by the time, or by the next second that no recording has yet.
    fn recording_stem(&self, camera: &str) -> anyhow::Result<RelativePath> {
        let mut time = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        loop {
            let stem = RelativePath::new(format!("{camera}-{time}"))?;
            let tables = [COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX].map(|suffix| stem.with_suffix(suffix));
            let is_free = |name| self.predictor.results.outputs.path_of(&name).symlink_metadata().is_err();
            if self.result_name(&stem)?.into_iter().chain(tables).all(is_free) {
                return Ok(stem);
            }
            time += 1;
        }
    }

    /// Gives `None` if the options store nothing.
    fn result_name(&self, stem: &RelativePath) -> Result<Option<RelativePath>> {
        if self.predictor.has_dataset() {
            return Err(Code::BadOption.because("a dataset takes pictures, and this is a video"));
        }
        Ok(video_suffix(&self.predictor.results.options)?.map(|suffix| stem.with_suffix(suffix)))
    }

    /// The lines name `output` as the result, which is written to `target`.
    async fn process(
        &self,
        footage: Footage,
        count_log: CountLog,
        file_id: &str,
        output: Option<&Path>,
        target: Option<&Path>,
    ) -> anyhow::Result<Option<Counted>> {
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
            count_log: Some(count_log),
            line_fields: Some(Map::from_iter([(
                "output".into(),
                output.map(|path| path.display().to_string()).into(),
            )])),
        };
        let counted = video.run(&mut FrameLines { console: self.journal.console, target }).await?.counted;
        if let Some(counted) = &counted {
            tracing::info!("{file_id:?} has the counts {}", serde_json::to_string(&counted.counts)?);
        }
        Ok(counted)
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
