//! How the camera has moved since a video's first frame, judged by the background.
//!
//! *Scene* space is source space as the first frame has it. Tracks, lines and zones stay where they are in it.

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
