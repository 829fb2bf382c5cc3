//! A video's frame, before the model has seen it and after.

use std::sync::Arc;

use seggate_vision::FramePixels;
use seggate_vision::error::Result;

use super::input::Input;
use super::outcome::Segmentation;
use super::runner::Source;
use super::timings::Timings;

#[derive(Clone)]
pub struct Frame {
    /// The frame's number, from 0. The frames that a live stream drops are counted too.
    pub index: u64,
    /// In seconds from the start of the video. It never decreases.
    pub time: f64,
    /// How many outages a live stream has had before this frame; 0 in a file. No track lasts through an outage. It is a
    /// count and not a flag, because the first frame after an outage may be dropped.
    pub outages: u64,
    /// All frames of a video have one size.
    pub pixels: Arc<FramePixels>,
}

pub struct TrackedFrame {
    pub frame: Frame,
    pub segmentation: Arc<Segmentation>,
    pub timings: Timings,
}

/// A frame, or the error that has ended its video.
pub(super) type FrameSource = Result<Frame>;

impl Source for FrameSource {
    fn name(&self) -> String {
        format!("frame {}", self.as_ref().map_or(0, |frame| frame.index))
    }

    async fn open(&self) -> Result<Input> {
        self.clone().map(|frame| Input::Frame(frame.pixels))
    }
}
