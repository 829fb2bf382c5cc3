//! What the commands do, and what is made of a video by any way in: the runner's sources and sinks.

pub mod eval;
pub mod jobs;
mod journal;
mod media;
mod picture_file;
pub mod predict;
mod raster;
pub mod redact;
mod video;

pub use journal::{Console, Tally};
pub use media::{Media, check_buckets, media_of, refuse_address};
pub use video::{CountLog, Counted, Footage, FrameSink, PaintedFrame, Video, VideoSummary};
