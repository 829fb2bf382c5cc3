//! A picture's way from its source to its instances, within the limits. Start with `runner.rs`, and then `job.rs`.

mod admission;
mod deadline;
mod input;
mod job;
mod limits;
mod memory;
mod outcome;
mod passthrough;
mod permit;
mod pool;
mod raster_job;
mod reading;
mod retry;
mod runner;
mod shared;
mod timings;
mod video_job;
mod workers;

pub use admission::{Intake, VideoSlot};
pub use input::{Extent, Input, Loaded, read_within_limit};
pub use limits::{Limits, MIB, busy};
pub use memory::Needs;
pub use outcome::{Outcome, Segmentation};
pub use passthrough::pass_through;
pub use permit::Permit;
pub use pool::{Pool, Reservation};
pub use raster_job::{Findings, RasterFile, RasterJob};
pub use retry::RetryPolicy;
pub use runner::{Prepare, Runner, Sink, Source};
pub use shared::Pipeline;
pub use timings::{Timings, timed};
pub use video_job::{TrackMemory, TrackedFrame, VideoJob};
