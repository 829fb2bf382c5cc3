//! A picture's way from its file to its instances, within the limits. `job.rs` is the place to start reading.

mod admission;
mod input;
mod job;
mod limits;
mod memory;
mod outcome;
mod passthrough;
mod permit;
mod pool;
mod shared;
mod workers;

pub use admission::Intake;
pub use input::{Input, unreadable};
pub use job::Job;
pub use limits::{Limits, MIB, busy};
pub use memory::Needs;
pub use outcome::{Outcome, Segmentation, Timings, timed};
pub use passthrough::pass_through;
pub use permit::Permit;
pub use pool::{Pool, Reservation};
pub use shared::Pipeline;
