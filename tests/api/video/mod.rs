//! Video, with the real ffmpeg.

mod as_shown;
mod camera_motion;
mod colours;
pub mod counting;
mod endings;
mod faulty_cameras;
mod files;
mod live;
pub mod route;
mod sound;
mod tracks;

pub use files::assert_same_times;
