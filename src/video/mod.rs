//! Video in and out, through ffmpeg as a child process. Dropping anything here ends the process behind it.

mod clip;
mod container;
mod decoder;
mod encoder;
mod ffmpeg;
mod live;
mod log;
mod stream_address;

pub use clip::Clip;
pub use container::Container;
pub use decoder::{Frame, Frames, Tones};
pub use encoder::{Encoder, Recording};
pub use ffmpeg::Ffmpeg;
pub use live::Camera;
pub use stream_address::StreamAddress;
