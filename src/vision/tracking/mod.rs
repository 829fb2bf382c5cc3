//! Following objects from frame to frame. Times are in seconds, so that any frame rate works, also an uneven one.

mod appearance;
mod assignment;
mod cover;
mod hindsight;
mod motion;
mod tracker;

pub use cover::cover;
pub use hindsight::Hindsight;
pub use tracker::{TrackRef, Tracker};

#[cfg(test)]
mod tests;
