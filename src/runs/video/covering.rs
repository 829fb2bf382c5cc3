//! What to hide in each frame: its own instances, and those that the model must have missed in it.
//!
//! In a file, that depends on where the tracks are seen in the next few seconds. The pixels of those seconds could
//! take gigabytes, so the file is decoded twice at once: for the model, and that far behind it, for painting.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};
use seggate_engine::pipeline::{Frame, Segmentation, Timings, TrackMemory, TrackedFrame};
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::{Event, Instance, LiveCover, TrackBuffer};
use tokio::task::block_in_place;

pub struct CoveredFrame {
    pub tracked: TrackedFrame,
    /// What is painted in place of the frame's own instances.
    pub cover: Option<Vec<Instance>>,
    /// The crossings, entries and exits that have become certain with it.
    pub events: Vec<Event>,
}

impl CoveredFrame {
    pub fn new(tracked: TrackedFrame, cover: Option<Vec<Instance>>) -> Self {
        Self { tracked, cover, events: Vec::new() }
    }
}

struct Covering {
    tracked: BoxStream<'static, Result<TrackedFrame>>,
    has_ended: bool,
    for_painting: BoxStream<'static, Result<Frame>>,
    tracks: TrackBuffer,
    memory: TrackMemory,
    /// What was found in each frame that `tracks` holds back.
    held: VecDeque<(Arc<Segmentation>, Timings)>,
}

pub fn covered(
    tracked: BoxStream<'static, Result<TrackedFrame>>,
    for_painting: BoxStream<'static, Result<Frame>>,
    memory: TrackMemory,
) -> BoxStream<'static, Result<CoveredFrame>> {
    let start = Covering {
        tracked,
        has_ended: false,
        for_painting,
        tracks: TrackBuffer::default(),
        memory,
        held: VecDeque::new(),
    };
    stream::try_unfold(start, |mut covering| async { Ok(covering.next().await?.map(|frame| (frame, covering))) })
        .boxed()
}

/// A live stream cannot look ahead, so it keeps hiding where a track was.
pub fn covered_live(
    tracked: BoxStream<'static, Result<TrackedFrame>>,
    memory: TrackMemory,
) -> BoxStream<'static, Result<CoveredFrame>> {
    let frames =
        stream::try_unfold((tracked, LiveCover::default(), memory), |(mut frames, mut tracks, memory)| async {
            let Some(tracked) = frames.try_next().await? else { return Ok(None) };
            let found = tracked.segmentation.to_hide();
            let references = found.tracks().unwrap_or_default();
            let cover = block_in_place(|| {
                tracks.cover(tracked.frame.time, found.camera(), &found.instances, references, found.size)
            });
            memory.grow_to(tracks.byte_size()).await?;
            Ok(Some((CoveredFrame::new(tracked, Some(cover)), (frames, tracks, memory))))
        });
    frames.boxed()
}

impl Covering {
    async fn next(&mut self) -> Result<Option<CoveredFrame>> {
        loop {
            if let Some(buffered) = self.tracks.next(self.has_ended) {
                let (segmentation, timings) = self.held.pop_front().ok_or_else(out_of_step)?;
                let is_same = |frame: &Frame| (frame.time, frame.pixels.size()) == (buffered.time, segmentation.size);
                let frame = self.for_painting.try_next().await?.filter(is_same).ok_or_else(out_of_step)?;
                let cover = Some(block_in_place(|| seggate_vision::cover(&buffered, segmentation.size)));
                return Ok(Some(CoveredFrame::new(TrackedFrame { frame, segmentation, timings }, cover)));
            }
            if self.has_ended {
                return self.for_painting.try_next().await?.map_or(Ok(None), |_| Err(out_of_step()));
            }
            match self.tracked.try_next().await? {
                Some(tracked) => self.hold(tracked).await?,
                None => self.has_ended = true,
            }
        }
    }

    async fn hold(&mut self, TrackedFrame { frame, segmentation, timings }: TrackedFrame) -> Result<()> {
        let found = segmentation.to_hide();
        self.tracks.add(frame.index, frame.time, found.camera(), &found.instances, found.tracks().unwrap_or_default());
        self.held.push_back((segmentation, timings));
        // Each mask is held twice: with its frame, and with its track.
        self.memory.grow_to(2 * self.tracks.byte_size()).await
    }
}

fn out_of_step() -> Error {
    Code::DamagedVideo.because("the video gave other frames when it was read again; is it still being written?")
}
