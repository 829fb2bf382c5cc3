//! One video or live stream, from its frames to its lines, its tracks, its counts and its result video.

mod count_log;
mod counted_classes;
mod counting;
mod covering;
mod painting;
mod run;

pub use count_log::CountLog;
pub use painting::PaintedFrame;
pub use run::{Footage, FrameSink, Video, VideoSummary};
