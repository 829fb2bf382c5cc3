//! The frames of a video or a live stream, through the one wiring of a video, as a stream of results.

use std::sync::Arc;

use futures_util::stream::{BoxStream, StreamExt};
use seggate_engine::options::Options;
use seggate_engine::tasks::sent_by;
use seggate_vision::error::{Error, Result};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;

use super::found::{Found, Pixels, REQUEST_ID};
use crate::formats::{from_json, to_json};
use crate::runs::file_run::{FileRun, Purpose};
use crate::runs::source_file::SourceFile;
use crate::runs::tools::Tools;
use crate::runs::video::{CountLog, Footage, FrameSink, PaintedFrame, Video, VideoSummary};
use crate::storage::Location;
use crate::video::{Camera, Clip, StreamAddress};

pub type Results = BoxStream<'static, Result<Found>>;

pub async fn of_file(tools: Tools, file: Location, options: Arc<Options>) -> Result<Results> {
    let (name, original) = (file.to_string(), file.path().to_owned());
    let mut source = SourceFile::new(name.clone(), file, None);
    let named = |why: Error| why.code.because(format!("{name}: {why}"));
    let clip = Clip::open(&tools.ffmpeg, source.local_path().await.map_err(named)?, &original).await.map_err(named)?;
    let results = start(tools, &name, Footage::File(clip.into()), options).await?;
    // The copy of a video from a bucket must last as long as its frames are read.
    Ok(results.inspect(move |_| _ = &source).boxed())
}

pub async fn of_camera(
    tools: Tools,
    address: StreamAddress,
    is_trusted: bool,
    options: Arc<Options>,
) -> Result<Results> {
    let name = address.to_string();
    let longest_outage = Some(Camera::DEFAULT_LONGEST_OUTAGE);
    let camera = Camera { ffmpeg: tools.ffmpeg.clone(), address, longest_outage, is_trusted };
    start(tools, &name, Footage::Live(camera.frames().0), options).await
}

async fn start(tools: Tools, name: &str, footage: Footage, options: Arc<Options>) -> Result<Results> {
    let is_file = matches!(footage, Footage::File(_));
    let slot = tools.segmenter.wait_for_long_run_slot().await.map_err(|busy| {
        let limit = tools.segmenter.limits.videos;
        busy.code
            .because(format!("this model's videos are at their limit of {limit}; close a stream, or raise max_videos"))
    })?;
    let run = FileRun { tools: &tools, options: &options, request_id: REQUEST_ID, purpose: Purpose::Stream };
    let video = Video { is_drawn_later: true, ..run.wire(name, footage, slot, None, CountLog::Nowhere)? };
    let (results, receiver) = mpsc::channel(1);
    let mut sending = Sending { tools, options, is_file, held: None, results };
    let task = tokio::spawn(async move {
        let summary = video.run(&mut sending).await;
        sending.finish(summary).await
    });
    Ok(sent_by(task, receiver, ()))
}

struct Sending {
    tools: Tools,
    options: Arc<Options>,
    is_file: bool,
    /// A file's latest frame is held back, so that the last one can carry what only the file's end makes certain.
    held: Option<Found>,
    results: mpsc::Sender<Found>,
}

impl Sending {
    async fn finish(self, summary: Result<VideoSummary>) -> Result<()> {
        let Some(mut last) = self.held else { return summary.map(drop) };
        if let Ok(VideoSummary { counted, warnings, .. }) = &summary {
            let mut line: Map<String, Value> = from_json(&last.report)?;
            if let Some(counted) = counted {
                let own = line.get("events").and_then(Value::as_array).cloned().unwrap_or_default();
                let events = own.into_iter().chain(counted.last_events.iter().map(|event| json!(event)));
                line.extend([("events".into(), events.collect()), ("counts".into(), json!(counted.counts))]);
            }
            line.extend((!warnings.is_empty()).then(|| ("warnings".into(), json!(warnings))));
            last.report = to_json(&line)?;
        }
        _ = self.results.send(last).await;
        summary.map(drop)
    }
}

impl FrameSink for Sending {
    type Error = Error;

    async fn frame(&mut self, frame: PaintedFrame) -> Result<()> {
        let found = Found {
            report: frame.line_with_counts(&self.options)?,
            segmentation: frame.tracked.segmentation,
            pixels: Pixels::Frame(frame.tracked.frame.pixels),
            cover: frame.cover,
            options: Arc::clone(&self.options),
            tools: self.tools.clone(),
        };
        if let Some(due) = if self.is_file { self.held.replace(found) } else { Some(found) } {
            // A reader that has gone ends this run too.
            _ = self.results.send(due).await;
        }
        Ok(())
    }
}
