//! One video or live stream, from its frames to its lines, its tracks and its result video.

mod covering;
mod painting;
mod run;

pub use painting::PaintedFrame;
pub use run::{Footage, FrameSink, Video, VideoSummary};
