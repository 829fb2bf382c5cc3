//! Counts the tracks that cross lines, and times their stays in zones. Lines and zones are in scene space.

mod counter;
mod counts;
mod figures;
mod passage;

pub use counter::{Counter, Event, EventKind, Observation, Progress, TrackRecord};
pub use counts::Counts;
pub use figures::{Line, Zone, filled};

#[cfg(test)]
mod tests;
