//! What to hide in each frame of a file, which depends on where its tracks are seen in the next few seconds.
//!
//! The pixels of those seconds could take gigabytes. So the file is decoded twice at once: for the model, and that far
//! behind it, for painting.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use crate::error::{Code, Error, Result};
use crate::pipeline::{Segmentation, Timings, TrackedFrame};
use crate::video::Frame;
use crate::vision::{self, Instance, TrackBuffer};

pub struct CoveredFrame {
    pub tracked: TrackedFrame,
    /// What is painted in place of the frame's own instances.
    pub cover: Option<Vec<Instance>>,
}

struct Covering {
    tracked: BoxStream<'static, Result<TrackedFrame>>,
    has_ended: bool,
    for_painting: BoxStream<'static, Result<Frame>>,
    tracks: TrackBuffer,
    /// What was found in each frame that `tracks` holds back.
    held: VecDeque<(Arc<Segmentation>, Timings)>,
}

pub fn covered(
    tracked: BoxStream<'static, Result<TrackedFrame>>,
    for_painting: BoxStream<'static, Result<Frame>>,
) -> BoxStream<'static, Result<CoveredFrame>> {
    let start =
        Covering { tracked, has_ended: false, for_painting, tracks: TrackBuffer::default(), held: VecDeque::new() };
    stream::try_unfold(start, |mut covering| async { Ok(covering.next().await?.map(|frame| (frame, covering))) })
        .boxed()
}

impl Covering {
    async fn next(&mut self) -> Result<Option<CoveredFrame>> {
        loop {
            if let Some(buffered) = self.tracks.next(self.has_ended) {
                let (segmentation, timings) = self.held.pop_front().ok_or_else(out_of_step)?;
                let is_same = |frame: &Frame| (frame.time, frame.picture.size()) == (buffered.time, segmentation.size);
                let frame = self.for_painting.try_next().await?.filter(is_same).ok_or_else(out_of_step)?;
                let cover = Some(vision::cover(&buffered, segmentation.size));
                return Ok(Some(CoveredFrame { tracked: TrackedFrame { frame, segmentation, timings }, cover }));
            }
            if self.has_ended {
                return self.for_painting.try_next().await?.map_or(Ok(None), |_| Err(out_of_step()));
            }
            match self.tracked.try_next().await? {
                Some(tracked) => self.hold(tracked),
                None => self.has_ended = true,
            }
        }
    }

    fn hold(&mut self, TrackedFrame { frame, segmentation, timings }: TrackedFrame) {
        let tracks = segmentation.tracks.as_deref().unwrap_or_default();
        self.tracks.add(frame.index, frame.time, &segmentation.instances, tracks);
        self.held.push_back((segmentation, timings));
    }
}

fn out_of_step() -> Error {
    Code::DamagedVideo.because("the video gave other frames when it was read again; is it still being written?")
}
