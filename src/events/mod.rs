//! What happens before cameras and to jobs: a log of events by day, their totals, and their delivery to other systems.

#![allow(dead_code, unused_imports, reason = "the cameras, which publish and read the totals, are not wired yet")]

mod event;
mod hub;
mod totals;

pub use event::Subject;
pub use hub::{EventSettings, Events};
pub use totals::{Crossings, LineTotals, Totals, ZoneTotals};
