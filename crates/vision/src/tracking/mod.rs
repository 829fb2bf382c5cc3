//! Following objects from frame to frame. Times are in seconds, so that any frame rate works, also an uneven one.

mod appearance;
mod assignment;
mod buffer;
mod cover;
mod hindsight;
mod lighting;
mod live_cover;
mod looks;
mod motion;
mod traces;
mod track;
mod tracker;

pub use buffer::TrackBuffer;
pub use cover::cover;
pub use hindsight::{TrackBox, hindsight};
pub use live_cover::LiveCover;
pub use looks::Looks;
pub use track::TrackRef;
pub use tracker::{MAX_LOST_SECONDS, Tracker};

#[cfg(test)]
mod tests;
