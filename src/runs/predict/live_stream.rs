//! One live stream of a run: its lines, its recording and its counts.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use futures_util::StreamExt;
use seggate_engine::options::Format;
use seggate_vision::error::{Code, Error};
use serde_json::{Map, json};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::drops::Drops;
use super::picture::Predictor;
use crate::formats::{COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX};
use crate::runs::file_run::{FileRun, Purpose};
use crate::runs::journal::Console;
use crate::runs::video::{CountLog, Footage, FrameSink, PaintedFrame, VideoSummary};
use crate::storage::{Mark, Outputs};
use crate::video::{Camera, Encoder};

pub const LIVE_NEEDS_FOLDER: &str = "a live stream is recorded as it comes, so --outputs must be a folder";
/// systemd signals seggate and its ffmpeg together, and ffmpeg's end may be noticed this much sooner than the signal.
const SIGNAL_DELAY: Duration = Duration::from_millis(500);

pub struct LiveStream<'a> {
    pub predictor: &'a Predictor,
    pub console: &'a dyn Console,
    pub interrupted: &'a CancellationToken,
    pub file_id: &'a str,
    /// What follows the stem in the name of the recording, or of the rows of `format=mot`.
    pub suffix: Option<&'static str>,
}

/// Prints each frame's line.
struct Printing<'a> {
    stream: &'a LiveStream<'a>,
    /// The rows of `format=mot` are appended to this file.
    rows: Option<PathBuf>,
    /// The recording's segment that has the latest frame.
    segment: Option<watch::Receiver<PathBuf>>,
    /// This is `None` if nothing is counted, and once it has warned.
    drops: Option<Drops>,
}

impl LiveStream<'_> {
    /// A recording cannot be made again. So it is written under its own name from the start, and is never deleted.
    pub async fn run(&self, camera: Camera) -> anyhow::Result<VideoSummary> {
        let Predictor { results, tools, .. } = self.predictor;
        let (options, camera_stem) = (&results.options, camera.address.stem());
        let folder = results.outputs.folder().require_disk(LIVE_NEEDS_FOLDER)?;
        if self.suffix.is_some() || options.counts() {
            std::fs::create_dir_all(folder).map_err(Outputs::unwritable)?;
        }
        let stem = free_stem(folder, &camera_stem, self.suffix)?;
        let (rows, encoder) = match self.suffix {
            Some(suffix) if options.format == Format::Mot => (Some(folder.join(format!("{stem}{suffix}"))), None),
            Some(suffix) => (None, Some(Encoder::live(&tools.ffmpeg, folder, &camera_stem, suffix))),
            None => (None, None),
        };

        let (mut frames, link) = camera.frames();
        frames.stream = frames.stream.take_until(self.interrupted.clone().cancelled_owned()).boxed();
        let drops = options.counts().then(|| Drops::new(link, options.every));
        let mut printing = Printing { stream: self, rows, segment: encoder.as_ref().and_then(Encoder::segment), drops };
        let purpose = Purpose::Predict { line_fields: Map::new(), resumes: false };
        let run = FileRun { tools, options, request_id: "predict", purpose };
        let (slot, count_log) = (tools.segmenter.long_run_slot()?, CountLog::live(&folder.join(stem)));
        let ended = run.wire(self.file_id, Footage::Live(frames), slot, encoder, count_log)?.run(&mut printing).await;
        if let Some(rows) = &printing.rows {
            _ = Mark::put_on_recording(rows);
        }
        let was_stopped =
            ended.as_ref().is_err_and(is_internal) && timeout(SIGNAL_DELAY, self.interrupted.cancelled()).await.is_ok();
        if was_stopped { Ok(VideoSummary::default()) } else { ended }
    }
}

/// A stream's tables are named by the time, or by the next second for which the folder has no file yet.
fn free_stem(folder: &Path, camera: &str, suffix: Option<&str>) -> anyhow::Result<String> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let is_free = |stem: &String| {
        let mut suffixes = suffix.into_iter().chain([COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX]);
        suffixes.all(|suffix| folder.join(format!("{stem}{suffix}")).symlink_metadata().is_err())
    };
    (now..).map(|time| format!("{camera}-{time}")).find(is_free).context("no name is free")
}

fn is_internal(cause: &anyhow::Error) -> bool {
    cause.downcast_ref::<Error>().is_some_and(|error| error.code == Code::Internal)
}

impl FrameSink for Printing<'_> {
    type Error = anyhow::Error;

    async fn frame(&mut self, PaintedFrame { tracked, line, .. }: PaintedFrame) -> anyhow::Result<()> {
        if let Some(warning) = self.drops.as_mut().and_then(|drops| drops.note_frame(tracked.frame.outages)) {
            tracing::warn!(code = "frames_dropped", "{}: {warning}", self.stream.file_id);
            self.drops = None;
        }
        // A line is made before its frame is recorded, so only now can it be given the segment as its last field.
        let segment = self.segment.as_ref().map(|segment| segment.borrow().clone());
        let output = json!(segment.as_ref().or(self.rows.as_ref()).map(|path| path.to_string_lossy()));
        let Some(fields) = line.as_ref().and_then(|line| line.strip_suffix(b"}\n")) else { return Ok(()) };
        self.stream.console.print(&[fields, format!(",\"output\":{output}}}\n").as_bytes()].concat())
    }

    async fn mot_rows(&mut self, rows: String) -> anyhow::Result<()> {
        let append = |path| File::options().create(true).append(true).open(path)?.write_all(rows.as_bytes());
        Ok(self.rows.as_ref().map_or(Ok(()), append).map_err(Outputs::unwritable)?)
    }
}
