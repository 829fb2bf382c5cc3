//! Counts the tracks that cross lines, and times their stays in zones. Lines and zones are in scene space.

mod counter;
mod counts;
mod figures;
mod ground_point;
mod observation;
mod passage;
mod progress;
mod tally;
mod track;

pub use counter::Counter;
pub use counts::Counts;
pub use figures::{Dwell, Line, Zone, filled};
pub use observation::{CountedFrame, Observation};
pub use progress::{Event, EventKind, Progress, TrackRecord};

#[cfg(test)]
mod edge_tests;
#[cfg(test)]
mod stay_tests;
#[cfg(test)]
mod tests;
