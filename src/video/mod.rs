//! Video in and out, through ffmpeg as a child process. Dropping anything here ends the process behind it.
//!
//! A frame is what a player shows: of the default track, cropped, upright, progressive, opaque, and with square pixels.

mod clip;
mod clock;
mod connection;
mod container;
mod decoder;
mod encoder;
mod excerpt;
mod ffmpeg;
mod frames;
mod hdr;
mod header;
mod key_frames;
mod letterbox;
mod link;
mod live;
mod log;
mod pauses;
mod pixels;
mod probe;
mod process;
mod recording;
mod segments;
mod sound;
mod stream_address;
mod version;
mod view;

pub use clip::Clip;
pub use container::Container;
pub use encoder::Encoder;
pub use excerpt::Excerpt;
pub use ffmpeg::Ffmpeg;
pub use frames::{Frames, Tones};
pub use link::{Link, LinkState, MIN_COUNTING_FPS};
pub use live::Camera;
pub use pauses::Pauses;
pub use recording::Recording;
pub use stream_address::StreamAddress;
