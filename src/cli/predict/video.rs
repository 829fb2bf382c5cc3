//! One video or live stream of a run: a JSON line for each frame, and its result on the disk.

use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::StreamExt;
use serde_json::{Map, json};
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::picture::Run;
use crate::cli::tally::{Status, error_line, print};
use crate::error::{Code, Error};
use crate::formats::{FrameText, VideoWriter, json_line, video_suffix};
use crate::options::Format;
use crate::pipeline::{Pipeline, VideoJob, unreadable};
use crate::storage::{Draft, FoundFile, RelativePath, sha256};
use crate::video::{Camera, Clip, Encoder, Ffmpeg, Frames, Recording, StreamAddress, Tones};

pub struct Videos {
    pub run: Arc<Run>,
    pub pipeline: Arc<Pipeline>,
    pub ffmpeg: Ffmpeg,
    /// How long a live stream may be away.
    pub stream_wait: Duration,
    /// This is set by Ctrl-C.
    pub interrupted: CancellationToken,
}

/// A video that is being written.
struct Progress {
    writer: VideoWriter,
    draft: Option<Draft>,
}

impl Videos {
    pub async fn file(&self, found: FoundFile) -> anyhow::Result<Status> {
        let file_id = found.path.display().to_string();
        let finished = self.interrupted.run_until_cancelled(self.try_file(found, &file_id)).await;
        as_status(finished.ok_or_else(|| anyhow::anyhow!("interrupted; {file_id:?} has no result"))?, &file_id)
    }

    /// It runs until Ctrl-C.
    pub async fn stream(&self, address: StreamAddress) -> anyhow::Result<Status> {
        let file_id = address.to_string();
        as_status(self.try_stream(address, &file_id).await, &file_id)
    }

    async fn try_file(&self, FoundFile { path, name, .. }: FoundFile, file_id: &str) -> anyhow::Result<Status> {
        let Run { results, profile, skip_existing, .. } = &*self.run;
        let result_name = self.result_name(name.map_err(unreadable)?.result_stem(&path))?;
        let clip = Clip::open(&self.ffmpeg, &path).await?;
        let digest = block_in_place(|| File::open(&path).and_then(sha256)).map_err(unreadable)?;
        let recipe = results.recipe(&digest, profile);
        let output = result_name.as_ref().map(|name| results.outputs.path_of(name));
        if let Some(output) = output.filter(|output| *skip_existing && results.is_there(output, &recipe)) {
            let skipped = json!({"request_info": {"file_id": file_id}, "skipped": true});
            print(&json_line(skipped, json!({"output": output.display().to_string()}))?)?;
            return Ok(Status::Skipped);
        }

        let frames = Frames::of(&self.ffmpeg, &clip, Tones::Ordinary).await?;
        let warnings = Arc::clone(&frames.warnings);
        let mut progress = self.start(frames, Some(clip), result_name, file_id).await?;
        progress.print_frames().await?;
        progress.finish(&recipe).await?;
        warnings.lock().iter().for_each(|warning| tracing::warn!("{file_id:?}: {}", warning.message));
        Ok(Status::Done)
    }

    async fn try_stream(&self, address: StreamAddress, file_id: &str) -> anyhow::Result<Status> {
        // A recording cannot be made again, so each has a name of its own.
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
        let result_name = self.result_name(RelativePath::new(format!("{}-{now}", address.stem()))?)?;
        let mut frames = Camera { ffmpeg: self.ffmpeg.clone(), address, longest_outage: self.stream_wait }.frames();
        frames.stream = frames.stream.take_until(self.interrupted.clone().cancelled_owned()).boxed();

        let mut progress = self.start(frames, None, result_name, file_id).await?;
        let ended = progress.print_frames().await;
        // For the same reason, it is kept however the stream has ended.
        let kept = if progress.writer.frames_done > 0 { progress.finish("a live stream").await } else { Ok(()) };
        ended.and(kept).map(|()| Status::Done)
    }

    /// Gives `None` if the options store nothing.
    fn result_name(&self, stem: RelativePath) -> Result<Option<RelativePath>, Error> {
        if self.run.has_dataset() {
            return Err(Code::BadOption.because("a dataset takes pictures, and this is a video"));
        }
        Ok(video_suffix(&self.run.results.options)?.map(|suffix| stem.with_suffix(suffix)))
    }

    async fn start(
        &self,
        frames: Frames,
        clip: Option<Clip>,
        result_name: Option<RelativePath>,
        file_id: &str,
    ) -> Result<Progress, Error> {
        let Run { results, fonts, .. } = &*self.run;
        let job = VideoJob::open(&self.pipeline, self.pipeline.video_slot()?, results.options.clone(), "video")?;
        let output = result_name.as_ref().map(|name| results.outputs.path_of(name).display().to_string());
        let draft = result_name.map(|name| results.outputs.draft(name)).transpose()?;
        let encoder = draft.as_ref().filter(|_| results.options.format != Format::Mot);
        let encoder =
            encoder.map(|draft| Encoder::new(&self.ffmpeg, Recording::ForBrowsers(clip), draft.path().into()));
        let more_fields = Map::from_iter([("output".into(), output.into())]);
        let writer = VideoWriter::start(job, frames.stream, encoder, Arc::clone(fonts), file_id.into(), more_fields);
        Ok(Progress { writer: writer.await?, draft })
    }
}

impl Progress {
    async fn print_frames(&mut self) -> anyhow::Result<()> {
        while let Some(FrameText { line, mot_rows, .. }) = self.writer.next().await? {
            print(&line)?;
            if let Some(draft) = &mut self.draft {
                draft.append(mot_rows.as_bytes())?;
            }
        }
        Ok(())
    }

    async fn finish(self, recipe: &str) -> anyhow::Result<()> {
        let last_rows = self.writer.finish().await?;
        if let Some(mut draft) = self.draft {
            draft.append(last_rows.as_bytes())?;
            block_in_place(|| draft.keep(Some(recipe)))?;
        }
        Ok(())
    }
}

/// What is wrong with one video is a line like any other. Anything else, such as a closed output, ends the run.
fn as_status(finished: anyhow::Result<Status>, file_id: &str) -> anyhow::Result<Status> {
    finished.or_else(|cause| {
        let error: Error = cause.downcast()?;
        tracing::error!("{file_id:?}: {error}");
        print(&error_line(file_id, &error)?)?;
        Ok(Status::Failed)
    })
}
