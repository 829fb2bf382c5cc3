//! One video: its frames go through the pipeline together, and then through the tracker in their order.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::admission::VideoSlot;
use super::input::Input;
use super::limits::MIB;
use super::memory::{DRAWING_BYTES_PER_PIXEL, MASK_ALLOWANCE, Needs};
use super::outcome::{Outcome, Segmentation};
use super::permit::Permit;
use super::retry::RetryPolicy;
use super::runner::{Prepare, Runner, Sink, Source};
use super::shared::Pipeline;
use super::timings::{Timings, timed};
use crate::error::{Code, Error, Result};
use crate::options::Options;
use crate::video::Frame;
use crate::vision::{Instance, Size, Tracker};

/// A detection down to this confidence can keep a track alive, though it is not reported.
const WEAK_CONFIDENCE: f32 = 0.1;
/// Beside those at the model, a video holds so many frames: as they are decoded, wait, are drawn, and are encoded.
const OTHER_FRAMES: u64 = 5;

/// No frame holds a permit while it waits for its turn in the video, for ffmpeg or for a client.
pub struct VideoJob {
    pub options: Options,
    pipeline: Arc<Pipeline>,
    /// This one also finds the weak detections.
    runner: Arc<Runner>,
    tracker: Mutex<Tracker>,
    _slot: VideoSlot,
}

pub struct TrackedFrame {
    pub frame: Frame,
    pub segmentation: Arc<Segmentation>,
    pub timings: Timings,
}

/// A frame, or the error that has ended its video.
type FrameSource = Result<Frame>;

/// Follows the tracks from frame to frame, and passes the frames on.
struct Tracking {
    video: Arc<VideoJob>,
    frames: mpsc::Sender<TrackedFrame>,
}

impl VideoJob {
    pub fn open(pipeline: &Arc<Pipeline>, slot: VideoSlot, options: Options, request_id: &str) -> Result<Arc<Self>> {
        let with_weak = options.with_thresholds_down_to(WEAK_CONFIDENCE);
        let runner = Runner::open(pipeline, with_weak, RetryPolicy::for_long_run(&pipeline.limits), request_id)?;
        Ok(Arc::new(Self { options, pipeline: Arc::clone(pipeline), runner, tracker: Mutex::default(), _slot: slot }))
    }

    /// The frames in their order, each with what is in it. An error is the last item.
    pub async fn run(
        self: &Arc<Self>,
        mut frames: BoxStream<'static, Result<Frame>>,
    ) -> Result<BoxStream<'static, Result<TrackedFrame>>> {
        let Some(first) = frames.try_next().await? else { return Ok(stream::empty().boxed()) };
        let (in_flight, bytes) = self.plan(first.picture.size())?;
        let memory = self.runner.retry.retry(|| self.pipeline.admission.reserve_work(bytes, Instant::now())).await?;

        let sources = stream::iter([Ok(first)]).chain(frames);
        let (sender, receiver) = mpsc::channel(1);
        let video = Arc::clone(self);
        let task = AbortOnDropHandle::new(self.pipeline.spawn(async move {
            let mut tracking = Tracking { video: Arc::clone(&video), frames: sender };
            video.runner.run_at_most(in_flight, sources.boxed(), Arc::clone(&video), &mut tracking).await
        }));
        let tracked = stream::try_unfold((receiver, task, memory), |(mut receiver, task, memory)| async {
            match receiver.recv().await {
                Some(frame) => Ok(Some((frame, (receiver, task, memory)))),
                None => task.await?.map(|()| None),
            }
        });
        Ok(tracked.boxed())
    }

    /// Runs `work` on one frame of this size on a worker, under a permit of its own.
    pub async fn on_worker<T: Send + 'static>(
        &self,
        size: Size,
        work: impl FnOnce(&Permit) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let bytes = size.pixels() * DRAWING_BYTES_PER_PIXEL + MASK_ALLOWANCE;
        self.runner.retry.retry(|| self.runner.job.admit(bytes)).await?.on_worker(work).await
    }

    /// How many frames are at the model at once, and the memory for all that the video holds. All videos together
    /// hold at most half of the memory, so that there is always room to work on their frames, and on pictures.
    fn plan(&self, size: Size) -> Result<(usize, u64)> {
        let limits = &self.pipeline.limits;
        let frame_bytes = 3 * size.pixels();
        let share = limits.work_bytes() / 2 / limits.videos as u64;
        let in_flight = (share / frame_bytes).saturating_sub(OTHER_FRAMES).min(limits.share_of_running() as u64);
        if in_flight == 0 {
            let needed = ((OTHER_FRAMES + 1) * frame_bytes).div_ceil(MIB);
            return Err(Code::MemoryExceeded.because(format!(
                "a video of {size} needs {needed} MiB where --max-memory-mib leaves {} for each video",
                share / MIB
            )));
        }
        Ok((in_flight as usize, (in_flight + OTHER_FRAMES) * frame_bytes))
    }

    /// Gives each instance its track, and leaves the weak ones out.
    fn follow(&self, TrackedFrame { frame, segmentation, mut timings }: TrackedFrame) -> Result<TrackedFrame> {
        let found = Arc::unwrap_or_clone(segmentation);
        let filter = found.profile.filter(&self.options, false)?;
        let is_strong = |instance: &Instance| filter.admits(instance.class_id, instance.confidence);
        let (tracks, tracking) =
            timed(|| self.tracker.lock().follow(frame.time, &frame.picture, &found.instances, is_strong, &|| Ok(())))?;
        timings.postprocess += tracking;

        // A cap drops the worst first, so it has dropped nothing of note if a weak one is left.
        let truncated = found.truncated && found.instances.last().is_none_or(is_strong);
        let tracked = found.instances.into_iter().zip(tracks).filter(|(instance, _)| is_strong(instance));
        let (instances, tracks) = tracked.filter_map(|(instance, track)| Some((instance, track?))).unzip();
        let segmentation = Arc::new(Segmentation { instances, tracks: Some(tracks), truncated, ..found });
        Ok(TrackedFrame { frame, segmentation, timings })
    }
}

impl Source for FrameSource {
    fn name(&self) -> String {
        format!("frame {}", self.as_ref().map_or(0, |frame| frame.index))
    }

    async fn open(&self) -> Result<Input> {
        self.clone().map(|frame| Input::Frame(frame.picture))
    }
}

impl Prepare<FrameSource> for VideoJob {
    type Output = TrackedFrame;

    /// The tracker needs the masks, whether or not anything is drawn.
    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: false }
    }

    async fn prepare(self: Arc<Self>, source: Arc<FrameSource>, outcome: Outcome) -> Result<TrackedFrame> {
        Ok(TrackedFrame {
            frame: Arc::unwrap_or_clone(source)?,
            segmentation: outcome.segmentation,
            timings: outcome.timings,
        })
    }
}

impl Sink<FrameSource, TrackedFrame> for Tracking {
    type Error = Error;

    async fn accept(&mut self, _: &FrameSource, found: Result<TrackedFrame>) -> Result<()> {
        let video = Arc::clone(&self.video);
        let tracked = self.video.pipeline.on_worker(move || video.follow(found?)).await?;
        // A reader that has gone ends this task too.
        _ = self.frames.send(tracked).await;
        Ok(())
    }
}
