//! The videos and live streams of a run: a JSON line for each frame, and a result on the disk.

use std::fs::File;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use futures_util::StreamExt;
use futures_util::future::join_all;
use serde_json::Map;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::picture::Predictor;
use crate::error::{Code, Result};
use crate::formats::video_suffix;
use crate::options::Format;
use crate::pipeline::{Pipeline, TrackedFrame, VideoJob, unreadable};
use crate::runs::journal::{Console, Entry, Journal};
use crate::runs::video::{Footage, FrameSink, Video};
use crate::storage::{Draft, FoundFile, Outputs, RelativePath, sha256};
use crate::video::{Camera, Clip, Ffmpeg, Recording, StreamAddress};

pub struct Videos<'a> {
    pub predictor: Arc<Predictor>,
    pub pipeline: Arc<Pipeline>,
    pub ffmpeg: Ffmpeg,
    /// How long a live stream may be away.
    pub stream_wait: Duration,
    pub interrupted: &'a CancellationToken,
    pub journal: &'a Journal<'a>,
}

/// Prints each frame's line, and writes the rows of `format=mot` to the draft.
struct FrameLines<'a> {
    console: &'a dyn Console,
    draft: Option<Draft>,
    has_frames: bool,
}

impl Videos<'_> {
    pub async fn run(&self, files: Vec<FoundFile>, streams: Vec<StreamAddress>) -> anyhow::Result<()> {
        let one_by_one = async {
            for found in files {
                let file_id = found.path.display().to_string();
                let result = self.interrupted.run_until_cancelled(self.file(found, &file_id)).await;
                let result = result.with_context(|| format!("interrupted; {file_id:?} has no result"))?;
                self.journal.record_video(&file_id, result)?;
            }
            anyhow::Ok(())
        };
        let live = streams.into_iter().map(async |address| {
            let file_id = address.to_string();
            self.journal.record_video(&file_id, self.stream(address, &file_id).await)
        });
        let (files, streams) = tokio::join!(one_by_one, join_all(live));
        streams.into_iter().chain([files]).collect()
    }

    async fn file(&self, FoundFile { path, name, .. }: FoundFile, file_id: &str) -> anyhow::Result<Entry> {
        let Predictor { results, profile, skip_existing, .. } = &*self.predictor;
        let result_name = self.result_name(name.map_err(unreadable)?.result_stem(&path))?;
        let clip = Clip::open(&self.ffmpeg, &path).await?;
        let digest = block_in_place(|| File::open(&path).and_then(sha256)).map_err(unreadable)?;
        let recipe = results.recipe(&digest, profile);
        let output = result_name.as_ref().map(|name| results.outputs.path_of(name));
        if let Some(output) = output.filter(|output| *skip_existing && results.is_there(output, &recipe)) {
            return Ok(Entry::Skipped(Some(output.display().to_string())));
        }
        let (video, mut lines) = self.start(Footage::File(clip), result_name, file_id)?;
        video.run(&mut lines).await?;
        lines.keep(&recipe)
    }

    async fn stream(&self, address: StreamAddress, file_id: &str) -> anyhow::Result<Entry> {
        // A recording cannot be made again, so each has a name of its own, and is kept however its stream has ended.
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let result_name = self.result_name(RelativePath::new(format!("{}-{now}", address.stem()))?)?;
        let mut frames = Camera { ffmpeg: self.ffmpeg.clone(), address, longest_outage: self.stream_wait }.frames();
        frames.stream = frames.stream.take_until(self.interrupted.clone().cancelled_owned()).boxed();

        let (video, mut lines) = self.start(Footage::Live(frames), result_name, file_id)?;
        let ended = video.run(&mut lines).await;
        ended.and(lines.keep("a live stream"))
    }

    /// Gives `None` if the options store nothing.
    fn result_name(&self, stem: RelativePath) -> Result<Option<RelativePath>> {
        if self.predictor.has_dataset() {
            return Err(Code::BadOption.because("a dataset takes pictures, and this is a video"));
        }
        Ok(video_suffix(&self.predictor.results.options)?.map(|suffix| stem.with_suffix(suffix)))
    }

    fn start(
        &self,
        footage: Footage,
        result_name: Option<RelativePath>,
        file_id: &str,
    ) -> Result<(Video, FrameLines<'_>)> {
        let Predictor { results, fonts, .. } = &*self.predictor;
        let output = result_name.as_ref().map(|name| results.outputs.path_of(name).display().to_string());
        let draft = result_name.map(|name| results.outputs.draft(&name)).transpose()?;
        let clip = if let Footage::File(clip) = &footage { Some(clip.clone()) } else { None };
        let video_draft = draft.as_ref().filter(|_| results.options.format != Format::Mot);
        let video = Video {
            job: VideoJob::open(&self.pipeline, self.pipeline.video_slot()?, results.options.clone(), "predict")?,
            ffmpeg: self.ffmpeg.clone(),
            fonts: Arc::clone(fonts),
            footage,
            recording: video_draft.map(|draft| (Recording::ForBrowsers(clip), draft.path().into())),
            file_id: file_id.into(),
            line_fields: Some(Map::from_iter([("output".into(), output.into())])),
        };
        Ok((video, FrameLines { console: self.journal.console, draft, has_frames: false }))
    }
}

impl FrameLines<'_> {
    fn keep(self, recipe: &str) -> anyhow::Result<Entry> {
        if let Some(draft) = self.draft.filter(|_| self.has_frames) {
            block_in_place(|| draft.keep(Some(recipe))).map_err(Outputs::unwritable)?;
        }
        Ok(Entry::Done(Vec::new()))
    }
}

impl FrameSink for FrameLines<'_> {
    type Error = anyhow::Error;

    async fn frame(&mut self, _: &TrackedFrame, line: Option<Vec<u8>>) -> anyhow::Result<()> {
        self.has_frames = true;
        self.console.print(&line.unwrap_or_default())
    }

    async fn mot_rows(&mut self, rows: String) -> anyhow::Result<()> {
        let Some(draft) = &mut self.draft else { return Ok(()) };
        Ok(draft.write_all(rows.as_bytes()).map_err(Outputs::unwritable)?)
    }
}
