//! Counts the tracks that cross lines, and times their stays in zones. Lines and zones are in scene space.

mod counter;
mod counts;
mod figures;
mod ground_point;
mod passage;
mod tally;
mod track;

pub use counter::{CountedFrame, Counter, Event, EventKind, Observation, Progress, TrackRecord};
pub use counts::Counts;
pub use figures::{Line, Zone, filled};

#[cfg(test)]
mod edge_tests;
#[cfg(test)]
mod tests;
