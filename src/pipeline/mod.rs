//! A picture's way from its file to its instances, within the limits. `job.rs` is the place to start reading.

mod admission;
mod input;
mod job;
mod limits;
mod memory;
mod outcome;
mod passthrough;
mod patience;
mod permit;
mod pool;
mod shared;
mod video_job;
mod workers;

pub use admission::{Intake, VideoSlot};
pub use input::{Input, unreadable};
pub use job::Job;
pub use limits::{Limits, MIB, busy};
pub use memory::Needs;
pub use outcome::{Outcome, Segmentation, Timings, timed};
pub use passthrough::pass_through;
pub use patience::Patience;
pub use permit::Permit;
pub use pool::{Pool, Reservation};
pub use shared::Pipeline;
pub use video_job::{TrackedFrame, VideoJob};
