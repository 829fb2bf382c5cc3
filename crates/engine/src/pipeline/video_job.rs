//! One video: its frames go through the pipeline together, and then through the tracker in their order.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::setting::Setting;
use seggate_vision::{FramePixels, Instance, Looks, MAX_CLASSES, Observation, Size, Tracker};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::admission::LongRunSlot;
use super::input::Input;
use super::limits::{MIB, OTHER_FRAMES};
use super::memory::{DRAWING_BYTES_PER_PIXEL, MASK_ALLOWANCE, Needs};
use super::outcome::{FrameTracks, Outcome, Segmentation};
use super::permit::Permit;
use super::pool::Reservation;
use super::retry::RetryPolicy;
use super::runner::{Prepare, Runner, Sink, Source};
use super::segmenter::Segmenter;
use super::timings::{Timings, timed};
use crate::options::{Format, Options};
use crate::tasks::stopped;

/// A detection down to this confidence can keep a track alive, though it is not reported.
const WEAK_CONFIDENCE: f32 = 0.1;

/// Boxes that overlap by more than this are one object, whatever classes the model gives them.
const SAME_OBJECT_IOU: f32 = 0.5;

/// One frame is drawn while the one before it is handed to the encoder. [`OTHER_FRAMES`] counts both.
const MIN_PAINTED_AT_ONCE: usize = 2;
/// Each time this many frames are at the model, one more may be painted at once, if the memory allows.
const IN_FLIGHT_FOR_A_PAINTER: u64 = 4;

/// No frame holds a permit while it waits for its turn in the video, for ffmpeg or for a client.
pub struct VideoJob {
    pub options: Options,
    segmenter: Arc<Segmenter>,
    /// Runs with lowered thresholds, so that the tracker also gets the weak detections.
    runner: Arc<Runner>,
    tracker: Mutex<Tracker>,
    _slot: LongRunSlot,
}

#[derive(Clone)]
pub struct Frame {
    /// The frame's number, from 0. The frames that a live stream drops are counted too.
    pub index: u64,
    /// In seconds from the start of the video. It never decreases.
    pub time: f64,
    /// All frames of a video have one size.
    pub pixels: Arc<FramePixels>,
}

pub struct TrackedFrame {
    pub frame: Frame,
    pub segmentation: Arc<Segmentation>,
    pub timings: Timings,
}

/// How many frames a video has at its stages, and the memory for all that it holds.
struct VideoPlan {
    at_model: usize,
    painted_at_once: usize,
    bytes: u64,
}

/// A frame, or the error that has ended its video.
type FrameSource = Result<Frame>;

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
        let mut with_weak = options.with_thresholds_down_to(WEAK_CONFIDENCE);
        if follows_all_classes(&options) {
            with_weak.classes.clear();
        }
        let retry = RetryPolicy::for_slot(&segmenter.limits, &slot);
        let runner = Runner::with_other_models(segmenter, with_weak, others, retry, request_id)?;
        Ok(Arc::new(Self { options, segmenter: Arc::clone(segmenter), runner, tracker: Mutex::default(), _slot: slot }))
    }

    /// The frames in their order, each with what is in it. An error is the last item. The number says how many of
    /// them the caller may paint at once.
    pub async fn run(
        self: &Arc<Self>,
        mut frames: BoxStream<'static, Result<Frame>>,
    ) -> Result<(BoxStream<'static, Result<TrackedFrame>>, usize)> {
        let Some(first) = frames.try_next().await? else { return Ok((stream::empty().boxed(), 1)) };
        self.options.check_figures(first.pixels.size(), true)?;
        let VideoPlan { at_model, painted_at_once, bytes } = self.plan(first.pixels.size()).await?;
        if self.options.counts() {
            self.runner.expect_classes_of(&self.runner.retry.retry(|| self.runner.request.profile()).await?);
        }
        let memory = self.runner.retry.retry(|| self.segmenter.admission.reserve_work(bytes, Instant::now())).await?;

        let sources = stream::iter([Ok(first)]).chain(frames);
        let (sender, receiver) = mpsc::channel(1);
        let video = Arc::clone(self);
        let task = AbortOnDropHandle::new(self.segmenter.spawn(async move {
            let mut tracking = Tracking { video: Arc::clone(&video), memory: video.track_memory(), frames: sender };
            video.runner.run_at_most(at_model, sources.boxed(), Arc::clone(&video), &mut tracking).await
        }));
        let tracked = stream::try_unfold((receiver, task, memory), |(mut receiver, task, memory)| async {
            match receiver.recv().await {
                Some(frame) => Ok(Some((frame, (receiver, task, memory)))),
                None => task.await.map_err(stopped)?.map(|()| None),
            }
        });
        Ok((tracked.boxed(), painted_at_once))
    }

    pub fn track_memory(&self) -> TrackMemory {
        let reservation = Mutex::new(self.segmenter.admission.data.empty_reservation());
        let among_jobs =
            self.runner.retry.is_job.then(|| self.segmenter.admission.job_tracks.empty_reservation().into());
        TrackMemory { runner: Arc::clone(&self.runner), reservation, among_jobs }
    }

    /// A permit to draw on one frame of this size.
    pub async fn drawing_permit(&self, size: Size) -> Result<Arc<Permit>> {
        self.permit(drawing_bytes(size)).await
    }

    async fn permit(&self, bytes: u64) -> Result<Arc<Permit>> {
        self.runner.retry.retry(|| self.runner.request.admit(bytes)).await
    }

    /// The video's memory must leave room for the work on one frame, whatever the other videos hold, or this one
    /// would wait for itself.
    async fn plan(&self, size: Size) -> Result<VideoPlan> {
        let mut work_bytes = drawing_bytes(size);
        for request in self.runner.requests() {
            work_bytes = work_bytes.max(self.runner.retry.retry(|| request.frame_bytes(size, self.needs())).await?);
        }
        let limits = &self.segmenter.limits;
        let available = limits.work_bytes() - (limits.videos as u64 - 1) * limits.video_share();
        let share = limits.video_share().min(available.saturating_sub(work_bytes));
        let frame_bytes = 3 * size.pixels();
        let affordable = (share / frame_bytes).saturating_sub(OTHER_FRAMES);
        let in_flight = affordable.min(limits.frames_in_flight() as u64);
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

    /// Whether an instance in this frame is one that the user has asked for.
    fn is_reported(&self, found: &Segmentation) -> Result<impl Fn(&Instance) -> bool + use<>> {
        let filter = found.profile.filter(&self.options, false)?;
        // Only the first model looks for weak instances.
        Ok(move |one: &Instance| one.class_id >= MAX_CLASSES || filter.admits(one.class_id, one.confidence))
    }

    /// The part of tracking that needs no other frame, and so runs on any number of cores.
    fn look_at(&self, mut found: TrackedFrame, permit: &Permit) -> Result<(TrackedFrame, Looks)> {
        if follows_all_classes(&self.options) {
            let is_reported = self.is_reported(&found.segmentation)?;
            let instances = &mut Arc::make_mut(&mut found.segmentation).instances;
            *instances = without_doubles(std::mem::take(instances), is_reported, permit)?;
        }
        let count = |bytes| permit.count_mask(bytes);
        let (looks, looking) = timed(|| Looks::of(&found.frame.pixels, &found.segmentation.instances, &count))?;
        found.timings.postprocess += looking;
        Ok((found, looks))
    }

    /// Gives each instance its track, and leaves the weak ones out.
    fn follow(
        &self,
        TrackedFrame { frame, segmentation, mut timings }: TrackedFrame,
        looks: Looks,
        permit: &Permit,
    ) -> Result<TrackedFrame> {
        let mut found = Arc::unwrap_or_clone(segmentation);
        let is_reported = self.is_reported(&found)?;
        let follows_all = follows_all_classes(&self.options);
        let is_strong = |one: &Instance| is_reported(one) || (follows_all && one.confidence > self.options.conf);
        let mut tracker = self.tracker.lock();
        let check_cancelled = || permit.check_cancelled();
        let (tracks, tracking) =
            timed(|| tracker.follow(frame.time, looks, &found.instances, is_strong, &check_cancelled))?;
        timings.postprocess += tracking;

        // A cap drops the worst first, so it has dropped nothing of note if a weak one is left. That does not hold
        // across tiles or classes, and so it is not relied on for hiding.
        found.truncated &= self.options.hides() || found.instances.last().is_none_or(is_strong);
        self.runner.note_warnings(&Ok(frame.clone()), found.warn_if_truncated());
        let tracked = found.instances.into_iter().zip(tracks);
        let (reported, others): (Vec<_>, _) = tracked.partition(|(instance, _)| is_reported(instance));
        let unreported = if self.options.counts() {
            others.iter().map(|(instance, track)| Observation::of(instance, *track, false)).collect()
        } else {
            Vec::new()
        };
        let (mut instances, tracks): (Vec<_>, _) = reported.into_iter().unzip();
        if self.options.format == Format::Mot {
            // MOT rows are held back for seconds and have only boxes, so the masks would waste memory.
            instances.iter_mut().for_each(|instance| instance.mask = None);
        }
        let in_video = Some(FrameTracks { tracks, unreported, camera: tracker.camera });
        let segmentation = Arc::new(Segmentation { instances, in_video, ..found });
        Ok(TrackedFrame { frame, segmentation, timings })
    }
}

/// A model may take a car for a train just as it crosses the line. So a count follows the other classes too, though
/// it reports only those that are asked for.
fn follows_all_classes(options: &Options) -> bool {
    options.counts() && !options.classes.is_empty() && !options.hides()
}

/// Leaves out each instance that is not reported, if a reported or a better one stands for the same object.
fn without_doubles(
    instances: Vec<Instance>,
    is_reported: impl Fn(&Instance) -> bool,
    permit: &Permit,
) -> Result<Vec<Instance>> {
    let mut taken: Vec<_> = instances.iter().filter(|one| is_reported(one)).map(|one| one.rect).collect();
    let mut kept = Vec::new();
    for instance in instances {
        permit.check_cancelled()?;
        if is_reported(&instance) {
            kept.push(instance);
        } else if taken.iter().all(|rect| rect.iou(instance.rect) <= SAME_OBJECT_IOU) {
            taken.push(instance.rect);
            kept.push(instance);
        }
    }
    Ok(kept)
}

fn drawing_bytes(frame: Size) -> u64 {
    frame.pixels() * DRAWING_BYTES_PER_PIXEL + MASK_ALLOWANCE
}

impl Source for FrameSource {
    fn name(&self) -> String {
        format!("frame {}", self.as_ref().map_or(0, |frame| frame.index))
    }

    async fn open(&self) -> Result<Input> {
        self.clone().map(|frame| Input::Frame(frame.pixels))
    }
}

impl Prepare<FrameSource> for VideoJob {
    type Output = (TrackedFrame, Looks);

    /// Only once the weak instances are left out is it known whether the cap matters.
    const WARNS_OF_TRUNCATION: bool = false;

    /// The tracker needs the masks, whether or not anything is drawn.
    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: false }
    }

    async fn prepare(self: Arc<Self>, source: Arc<FrameSource>, outcome: Outcome) -> Result<Self::Output> {
        let Outcome { segmentation, timings, permit, .. } = outcome;
        let found = TrackedFrame { frame: Arc::unwrap_or_clone(source)?, segmentation, timings };
        permit.on_worker(move |permit| self.look_at(found, permit)).await
    }
}

impl Sink<FrameSource, (TrackedFrame, Looks)> for Tracking {
    type Error = Error;

    async fn accept(&mut self, _: &FrameSource, found: Result<(TrackedFrame, Looks)>) -> Result<()> {
        let (video, (found, looks)) = (Arc::clone(&self.video), found?);
        let bytes = video.tracker.lock().bytes_to_follow(found.segmentation.instances.len());
        self.memory.grow_to(bytes).await?;
        let tracked = self.video.permit(0).await?.on_worker(move |permit| video.follow(found, looks, permit)).await?;
        // A reader that has gone ends this task too.
        _ = self.frames.send(tracked).await;
        Ok(())
    }
}
