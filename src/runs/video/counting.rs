//! Counts a video's tracks as its frames pass.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use seggate_engine::pipeline::{TrackMemory, TrackedFrame, VideoJob};
use seggate_vision::error::Result;
use seggate_vision::{CountedFrame, Counter};
use tokio::task::block_in_place;

use super::count_log::CountLog;
use super::counted_classes::CountedClasses;
use super::covering::CoveredFrame;
use crate::formats::{CountsReport, EventReport, Legend};
use crate::storage::NewFile;

pub struct Counting {
    job: Arc<VideoJob>,
    memory: TrackMemory,
    state: Mutex<State>,
}

struct State {
    counter: Counter,
    log: CountLog,
    classes: CountedClasses,
}

/// A whole video's counts.
pub struct Counted {
    pub counts: CountsReport,
    /// Those that became certain only with the video's end, and so are in no frame's line.
    pub last_events: Vec<EventReport>,
    /// A live stream has none left to store.
    pub files: Vec<NewFile>,
}

impl Counting {
    pub fn new(job: &Arc<VideoJob>, log: CountLog) -> Arc<Self> {
        let counter = Counter::new(job.options.line.clone(), job.options.zone.clone(), &job.options.dwell);
        let state = Mutex::new(State { counter, log, classes: CountedClasses::default() });
        Arc::new(Self { job: Arc::clone(job), memory: job.track_memory(), state })
    }

    /// The same frames, each with its events and the counts so far.
    pub fn count(
        self: Arc<Self>,
        frames: BoxStream<'static, Result<CoveredFrame>>,
    ) -> BoxStream<'static, Result<CoveredFrame>> {
        let count = move |mut frame| {
            let counting = Arc::clone(&self);
            async move {
                let bytes = block_in_place(|| counting.add(&mut frame))?;
                counting.memory.grow_to(bytes).await.map(|()| frame)
            }
        };
        frames.and_then(count).boxed()
    }

    /// Gives the memory that it now holds.
    fn add(&self, CoveredFrame { tracked, events, .. }: &mut CoveredFrame) -> Result<u64> {
        let State { counter, log, classes } = &mut *self.state.lock();
        let TrackedFrame { frame, segmentation, .. } = tracked;
        classes.follow(segmentation.revision(), segmentation.names());
        let mut observations = segmentation.observations();
        observations.iter_mut().for_each(|seen| seen.class_id = classes.counted_id(seen.class_id));
        let frame = CountedFrame {
            index: frame.index,
            time: frame.time,
            outages: frame.outages,
            size: segmentation.size,
            figures: segmentation.figures(),
        };
        let progress = counter.add(frame, &observations);
        let counts = counter.counts();
        log.add(&progress, &counts, Legend { options: &self.job.options, classes: &classes.names })?;
        *events = progress.events;
        let segmentation = Arc::make_mut(segmentation);
        segmentation.counts = Some(counts);
        segmentation.in_video.iter_mut().for_each(|frame| frame.counted_names = Some(Arc::clone(&classes.names)));
        Ok(counter.byte_size() + log.byte_size(self.job.options.zone.len()))
    }

    /// Ends the tracks that are left. This blocks.
    pub fn finish(&self) -> Result<Counted> {
        let State { counter, log, classes } = &mut *self.state.lock();
        let legend = Legend { options: &self.job.options, classes: &classes.names };
        // A server's camera goes on later in the same log, where a stay that never ends would count as inside for ever.
        let progress = if matches!(log, CountLog::Sent(_)) { counter.break_off() } else { counter.finish() };
        let counts = counter.counts();
        log.add(&progress, &counts, legend)?;
        let last_events = progress.events.iter().map(|event| legend.event(event)).collect();
        Ok(Counted { counts: legend.counts(&counts), last_events, files: log.finish(&counts, legend)? })
    }
}
