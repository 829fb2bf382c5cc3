//! How the camera has moved since a video's first frame, judged by the background.
//!
//! *Scene* space is the source space of the first frame. Tracks, lines and zones keep their scene coordinates when the
//! camera moves. A frame's *pose* is the [`Similarity`] from scene space to that frame.

mod fit;
mod flow;
mod key_frame;
mod odometer;
mod similarity;
mod thumbnail;

pub use odometer::Odometer;
pub use similarity::{Point, Similarity};
pub use thumbnail::Thumbnail;

#[cfg(test)]
mod tests;
