//! One video: its frames go through the pipeline together, and then through the tracker in their order.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use seggate_vision::Size;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::admission::LongRunSlot;
use super::follower::{Follower, Sighting};
use super::frame::{Frame, FrameSource, TrackedFrame};
use super::limits::{MIB, OTHER_FRAMES};
use super::memory::{Needs, drawing_bytes};
use super::outcome::Outcome;
use super::permit::Permit;
use super::pool::Reservation;
use super::runner::{Prepare, Runner, Sink};
use super::segmenter::Segmenter;
use crate::models::Revision;
use crate::options::{Delivery, Options};
use crate::tasks::sent_by;

/// One frame is drawn while the one before it is handed to the encoder. [`OTHER_FRAMES`] counts both.
const MIN_PAINTED_AT_ONCE: usize = 2;
/// Each time this many frames are at the model, one more may be painted at once, if the memory allows.
const IN_FLIGHT_FOR_A_PAINTER: u64 = 4;

/// No frame holds a permit while it waits for its turn in the video, for ffmpeg or for a client.
pub struct VideoJob {
    pub options: Options,
    segmenter: Arc<Segmenter>,
    /// The runner of `follower`.
    runner: Arc<Runner>,
    /// Finds what is reported and counted.
    follower: Arc<Follower>,
    /// Finds what is hidden, if the video is counted too. The counts are then exactly those of a run with an overlay.
    hider: Option<Arc<Follower>>,
    slot: LongRunSlot,
}

/// How many frames a video has at its stages, and the memory for all that it holds.
struct VideoPlan {
    at_model: usize,
    painted_at_once: usize,
    bytes: u64,
}

/// Follows the tracks from frame to frame, and passes the frames on.
struct Tracking {
    video: Arc<VideoJob>,
    memory: TrackMemory,
    frames: mpsc::Sender<TrackedFrame>,
}

/// Counts what a video remembers of its tracks.
pub struct TrackMemory {
    runner: Arc<Runner>,
    reservation: Mutex<Reservation>,
    /// For a job, the same bytes among those of all jobs' tracks.
    among_jobs: Option<Mutex<Reservation>>,
}

impl TrackMemory {
    pub async fn grow_to(&self, bytes: u64) -> Result<()> {
        if let Some(among_jobs) = &self.among_jobs {
            let why = || format!("the jobs' tracks need more memory than {} leaves", Setting("max_memory_mib"));
            among_jobs.lock().grow_to(bytes).map_err(|_| Code::MemoryExceeded.because(why()))?;
        }
        let grow = || self.reservation.lock().grow_to(bytes);
        // Try directly first: a success inside `retry` would reset the timer of a backend's outage.
        if grow().is_ok() { Ok(()) } else { self.runner.retry.retry(|| async { grow() }).await }
    }
}

impl VideoJob {
    /// `others` are as in [`Runner::with_other_models`].
    pub fn open(
        segmenter: &Arc<Segmenter>,
        slot: LongRunSlot,
        options: Options,
        others: &[Options],
        request_id: &str,
    ) -> Result<Arc<Self>> {
        let open = |options: &Options| Follower::open(segmenter, &slot, options, others, request_id);
        let follower = open(options.counted_as.as_deref().unwrap_or(&options))?;
        let needs_hider = options.counted_as.is_some() && options.overlay != Delivery::None;
        let hider = needs_hider.then(|| open(&options)).transpose()?;
        let (segmenter, runner) = (Arc::clone(segmenter), Arc::clone(&follower.runner));
        Ok(Arc::new(Self { options, segmenter, runner, follower, hider, slot }))
    }

    /// The frames in their order, each with what is in it. An error is the last item. The number says how many of
    /// them the caller may paint at once. A file keeps the revision that it began with, and a live video moves on.
    pub async fn run(
        self: &Arc<Self>,
        mut frames: BoxStream<'static, Result<Frame>>,
        is_live: bool,
    ) -> Result<(BoxStream<'static, Result<TrackedFrame>>, usize)> {
        let Some(first) = frames.try_next().await? else { return Ok((stream::empty().boxed(), 1)) };
        self.options.check_figures(first.pixels.size(), true)?;
        let revision = self.runner.retry.retry(|| self.runner.request.revision()).await?;
        if self.options.counts() && !is_live {
            self.runner.expect_classes_of(&revision.profile);
        }
        self.keep(revision);
        let VideoPlan { at_model, painted_at_once, bytes } = self.plan(first.pixels.size()).await?;
        let memory = self.runner.retry.retry(|| self.segmenter.admission.reserve_work(bytes, Instant::now())).await?;

        let live = is_live.then(|| Arc::clone(self));
        let sources =
            stream::iter([Ok(first)]).chain(frames.inspect(move |_| live.iter().for_each(|video| video.move_on())));
        let (sender, receiver) = mpsc::channel(1);
        let video = Arc::clone(self);
        let task = self.segmenter.spawn(async move {
            let mut tracking = Tracking { video: Arc::clone(&video), memory: video.track_memory(), frames: sender };
            video.runner.run_at_most(at_model, sources.boxed(), Arc::clone(&video), &mut tracking).await
        });
        Ok((sent_by(task, receiver, memory), painted_at_once))
    }

    pub fn track_memory(&self) -> TrackMemory {
        let reservation = Mutex::new(self.segmenter.admission.data.empty_reservation());
        let among_jobs =
            self.runner.retry.is_job.then(|| self.segmenter.admission.job_tracks.empty_reservation().into());
        TrackMemory { runner: Arc::clone(&self.runner), reservation, among_jobs }
    }

    /// A permit to draw on one frame of this size.
    pub async fn drawing_permit(&self, size: Size) -> Result<Arc<Permit>> {
        self.runner.drawing_permit(size).await
    }

    fn keep(&self, revision: Revision) {
        self.hider.iter().for_each(|hider| hider.runner.keep(revision.clone()));
        self.runner.keep(revision);
    }

    /// Takes the model's latest revision, unless that lacks a class which the options name. The tracks go on.
    fn move_on(&self) {
        let Ok(latest) = self.runner.request.model.latest() else { return };
        let is_new = self.runner.revision().is_some_and(|answering| answering != latest.profile.revision);
        let mut all_options = std::iter::once(&self.options).chain(self.options.counted_as.as_deref());
        if is_new && all_options.all(|options| latest.profile.filter(options, false).is_ok()) {
            self.keep(latest);
        }
    }

    async fn permit(&self, bytes: u64) -> Result<Arc<Permit>> {
        self.runner.retry.retry(|| self.runner.request.admit(bytes)).await
    }

    /// The video's memory must leave room for the work on one frame, whatever the other videos hold, or this one
    /// would wait for itself.
    async fn plan(&self, size: Size) -> Result<VideoPlan> {
        let mut work_bytes = drawing_bytes(size);
        for request in self.runner.requests().chain(self.hider.iter().flat_map(|hider| hider.runner.requests())) {
            work_bytes = work_bytes.max(self.runner.retry.retry(|| request.frame_bytes(size, self.needs())).await?);
        }
        let limits = &self.segmenter.limits;
        let available = limits.room_for_long_run();
        let share = limits.video_share().min(available.saturating_sub(work_bytes));
        let frame_bytes = 3 * size.pixels();
        let affordable = (share / frame_bytes).saturating_sub(OTHER_FRAMES);
        // A camera's frames only grow stale while they wait for the other cameras' turns.
        let sharing = if self.slot.is_camera() { limits.cameras.max(1) } else { 1 };
        let in_flight = affordable.min(limits.frames_in_flight().div_ceil(sharing) as u64);
        if in_flight == 0 {
            let needed = ((OTHER_FRAMES + 1) * frame_bytes + work_bytes).div_ceil(MIB);
            let available = available / MIB;
            let why =
                format!("a video of {size} needs {needed} MiB where {} leaves {available}", Setting("max_memory_mib"));
            return Err(Code::MemoryExceeded.because(why));
        }
        let more_painted = (in_flight / IN_FLIGHT_FOR_A_PAINTER).min(affordable - in_flight);
        Ok(VideoPlan {
            at_model: in_flight as usize,
            painted_at_once: MIN_PAINTED_AT_ONCE + more_painted as usize,
            bytes: (in_flight + more_painted + OTHER_FRAMES) * frame_bytes,
        })
    }
}

impl Prepare<FrameSource> for VideoJob {
    /// What `follower` has found, and what `hider` has.
    type Output = (Sighting, Option<Sighting>);

    const WARNS_OF_TRUNCATION: bool = Follower::WARNS_OF_TRUNCATION;

    fn needs(&self) -> Needs {
        self.follower.needs()
    }

    async fn prepare(self: Arc<Self>, source: Arc<FrameSource>, outcome: Outcome) -> Result<Self::Output> {
        let found = Arc::clone(&self.follower).prepare(Arc::clone(&source), outcome).await?;
        let Some(hider) = &self.hider else { return Ok((found, None)) };
        Ok((found, Some(Arc::clone(&hider.runner).run_one(source, Arc::clone(hider)).await?)))
    }
}

impl Sink<FrameSource, (Sighting, Option<Sighting>)> for Tracking {
    type Error = Error;

    async fn accept(&mut self, _: &FrameSource, found: Result<(Sighting, Option<Sighting>)>) -> Result<()> {
        let (video, (found, to_hide)) = (Arc::clone(&self.video), found?);
        let to_hide = video.hider.clone().zip(to_hide);
        let hiders_bytes = to_hide.as_ref().map_or(0, |(hider, sighting)| hider.bytes_to_follow(sighting));
        self.memory.grow_to(video.follower.bytes_to_follow(&found) + hiders_bytes).await?;
        let follow = move |permit: &Permit| {
            let to_hide = to_hide.map(|(hider, sighting)| hider.follow(sighting, None, permit)).transpose()?;
            video.follower.follow(found, to_hide, permit)
        };
        let tracked = self.video.permit(0).await?.on_worker(follow).await?;
        // A reader that has gone ends this task too.
        _ = self.frames.send(tracked).await;
        Ok(())
    }
}
