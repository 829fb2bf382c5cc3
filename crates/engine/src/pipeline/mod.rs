//! A picture's way from its source to its instances, within the limits. Start with `runner.rs`, and then `request.rs`.

mod admission;
mod deadline;
mod input;
mod limits;
mod memory;
mod outcome;
mod passthrough;
mod permit;
mod planner;
mod pool;
mod raster_job;
mod reading;
mod request;
mod retry;
mod runner;
mod shared;
mod timings;
mod video_job;
mod workers;

pub use admission::{Intake, LongRunSlot};
pub use input::{Extent, Input, Loaded, read_within_limit};
pub use limits::{Limits, MIB, busy};
pub use memory::Needs;
pub use outcome::{Outcome, Segmentation};
pub use passthrough::pass_through;
pub use permit::Permit;
pub use planner::Planner;
pub use pool::{Pool, Reservation};
pub use raster_job::{BandSink, Findings, RasterFile, RasterJob};
pub use retry::RetryPolicy;
pub use runner::{Prepare, Runner, Sink, Source};
pub use shared::Pipeline;
pub use timings::{Timings, timed};
pub use video_job::{Frame, TrackMemory, TrackedFrame, VideoJob};
