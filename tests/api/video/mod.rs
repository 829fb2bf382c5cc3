//! Video, with the real ffmpeg.

mod files;
mod live;
mod route;

pub use files::assert_same_times;
