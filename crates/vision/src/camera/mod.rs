//! How the camera has moved since a video's first frame, judged by the background.
//!
//! *Scene* space is the source space of the first frame. Tracks keep their scene coordinates when the camera moves, and
//! [`Steadier`] decides whether lines and zones do. A frame's *pose* is the [`Similarity`] from scene space to that
//! frame.

mod fit;
mod flow;
mod key_frame;
mod movement;
mod odometer;
mod similarity;
mod steadier;
mod thumbnail;

pub use odometer::Odometer;
pub use similarity::{Point, Similarity, distance};
pub use steadier::{CameraMotion, FigurePose, Steadier, Verdict};
pub use thumbnail::Thumbnail;

#[cfg(test)]
mod steadier_tests;
#[cfg(test)]
mod tests;
