//! One camera's task: its stream goes through the one wiring of a video, again after every fault.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::StreamExt;
use jiff::{SignedDuration, Timestamp};
use seggate_engine::pipeline::{LongRunSlot, TrackedFrame, VideoJob};
use seggate_vision::error::{Error, Result};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::config::CameraEntry;
use super::latest::Latest;
use super::recorder::{Archive, Recorder};
use super::status::CameraStatus;
use crate::events::Events;
use crate::formats::EventReport;
use crate::runs::file_run::{FileRun, Purpose};
use crate::runs::tools::Tools;
use crate::runs::video::{CountLog, Footage, FrameSink, PaintedFrame, Video};
use crate::storage::Outputs;
use crate::video::{Camera, Link, LinkState};

/// The pause after a fault that is not the stream's, such as a backend that stays away. A stream reconnects by itself.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
const MEASURING_INTERVAL: Duration = Duration::from_secs(1);
const PRUNING_INTERVAL: Duration = Duration::from_secs(60);

/// What all cameras of a server share.
#[derive(Clone)]
pub struct Shared {
    pub tools: Tools,
    pub outputs: Outputs,
    pub events: Arc<Events>,
    /// Whether an rtsps camera's certificate is accepted unverified.
    pub trusts_cameras: bool,
    pub stopping: CancellationToken,
}

pub struct Watcher {
    pub status: Arc<CameraStatus>,
    camera: Camera,
    is_recorded: bool,
    archive: Archive,
    tools: Tools,
    stopping: CancellationToken,
}

/// Keeps each frame for snapshots, and records it.
struct Keeping<'a> {
    watcher: &'a Watcher,
    job: Arc<VideoJob>,
    link: watch::Receiver<Link>,
    recorder: Option<Recorder<'a>>,
}

impl Watcher {
    pub fn new(entry: CameraEntry, shared: Shared) -> anyhow::Result<Self> {
        let Shared { tools, outputs, events, trusts_cameras, stopping } = shared;
        let about = || format!("cannot run camera {:?}", entry.name);
        let address = entry.address().with_context(about)?;
        let options = entry.options(&tools.segmenter.catalog).with_context(about)?;
        let archive = Archive::new(&entry, &outputs).with_context(about)?;
        let camera = Camera { ffmpeg: tools.ffmpeg.clone(), address, longest_outage: None, is_trusted: trusts_cameras };
        let status = Arc::new(CameraStatus::new(entry.name, options, events));
        Ok(Self { status, camera, is_recorded: entry.record, archive, tools, stopping })
    }

    /// Ends only when the server stops.
    pub async fn run(self) {
        let watch = async {
            while !self.stopping.is_cancelled() {
                if let Err(why) = self.follow().await
                    && !self.stopping.is_cancelled()
                    && self.status.note_outage(why.message.clone())
                {
                    tracing::warn!("camera {:?} is down, and is tried again and again: {why}", self.status.name);
                }
                self.stopping.run_until_cancelled(sleep(RETRY_PAUSE)).await;
            }
        };
        // Segments expire also after `record` has been turned off.
        let prune = async {
            loop {
                self.archive.prune().await;
                sleep(PRUNING_INTERVAL).await;
            }
        };
        tokio::select! {
            () = watch => {}
            () = prune => {}
        }
    }

    async fn follow(&self) -> Result<()> {
        let Self { status, tools, .. } = self;
        let (mut frames, link) = self.camera.clone().frames();
        frames.stream = frames.stream.take_until(self.stopping.clone().cancelled_owned()).boxed();
        let run = FileRun { tools, options: &status.options, request_id: &status.name, purpose: Purpose::Stream };
        let count_log = CountLog::Sent(Box::new(publisher(Arc::clone(status), link.clone())));
        let wired = run.wire(&status.name, Footage::Live(frames), LongRunSlot::CAMERA, None, count_log)?;
        // Nobody reads a camera's lines, and its frames are drawn only for a snapshot or a recording.
        let video = Video { is_drawn_later: true, line_fields: None, ..wired };
        let recorder = self.is_recorded.then(|| Recorder::new(&self.archive, &tools.ffmpeg, status.options.render));
        let mut keeping = Keeping { watcher: self, job: Arc::clone(&video.job), link: link.clone(), recorder };
        let ended = tokio::select! {
            ended = video.run(&mut keeping) => ended,
            never = self.observe(link) => match never {},
        };
        if let Some(recorder) = keeping.recorder
            && let Err(why) = recorder.finish().await
        {
            tracing::warn!("camera {:?}: {why}", status.name);
        }
        ended.map(drop)
    }

    /// Passes the stream's outages and its rate on to the status.
    async fn observe(&self, mut link: watch::Receiver<Link>) -> Infallible {
        let mut ticks = tokio::time::interval(MEASURING_INTERVAL);
        loop {
            tokio::select! {
                _ = ticks.tick() => self.status.measure(link.borrow().arrived),
                Ok(()) = link.changed() => {
                    let Link { state, why, .. } = link.borrow_and_update().clone();
                    if state == LinkState::Down && !self.stopping.is_cancelled() {
                        self.status.note_outage(why.unwrap_or_default());
                    }
                }
            }
        }
    }
}

/// Publishes each event with the wall-clock time of its frame, which is some time before the event is certain.
fn publisher(status: Arc<CameraStatus>, link: watch::Receiver<Link>) -> impl Fn(EventReport) {
    move |event| {
        let at = link.borrow().latest.and_then(|(time, arrived)| {
            let age = SignedDuration::try_from_secs_f64(time - event.time).ok()?;
            Timestamp::try_from(arrived).ok()?.checked_sub(age).ok()
        });
        if let Value::Object(fields) = json!(event) {
            status.publish(at.unwrap_or_else(Timestamp::now), fields);
        }
    }
}

impl FrameSink for Keeping<'_> {
    type Error = Error;

    async fn frame(&mut self, PaintedFrame { tracked, cover, .. }: PaintedFrame) -> Result<()> {
        let Watcher { status, tools, .. } = self.watcher;
        let TrackedFrame { frame, segmentation: found, .. } = tracked;
        let latest =
            Arc::new(Latest { job: Arc::clone(&self.job), fonts: Arc::clone(&tools.fonts), frame, found, cover });
        let is_connected = self.link.borrow().state == LinkState::Live;
        status.note_frame(Arc::clone(&latest), is_connected);

        let Some(recorder) = self.recorder.as_mut().filter(|recorder| !recorder.is_paused()) else { return Ok(()) };
        // A frame that cannot be drawn, as when it has too many objects to hide, is left out of the recording.
        let fault = match latest.drawn(status.today()).await {
            Ok(drawn) => recorder.write(&drawn).await.err().map(|why| format!("{why:#}")).inspect(|why| {
                tracing::warn!("camera {:?} is counted, but not recorded for now: {why}", status.name);
            }),
            Err(why) => Some(why.message),
        };
        status.note_recording(fault);
        Ok(())
    }
}
