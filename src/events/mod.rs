//! What happens before cameras and to jobs: a log of events by day, their totals, and their delivery to other systems.
//!
//! Each event is appended to the log, and gets the next number there. Everything else reads the log: the totals are its
//! sums, and each receiver and each client of `/events` follows it from the last number that it has had.

mod event;
mod hub;
mod log;
mod notify;
mod periods;
mod place;
mod totals;

pub use event::{Event, Subject};
pub use hub::{EventSettings, Events};
pub use log::Follower;
pub use notify::ReceiverState;
pub use periods::{Periods, Step};
pub use totals::{LineTotals, Totals, ZoneTotals};
