//! What the commands and the jobs do. Start with `file_run.rs`, which is every way in's path from a file to its results.

pub mod cameras;
pub mod embedded;
pub mod eval;
mod file_run;
pub mod jobs;
mod journal;
mod media;
mod picture_file;
pub mod predict;
mod raster;
pub mod redact;
mod sent_frames;
mod source_file;
mod tools;
mod video;

pub use file_run::{FileRun, Observer, Purpose, Summary, Workload};
pub use journal::{Console, Tally};
pub use sent_frames::{SentFrames, SentPicture};
pub use source_file::{FileKind, SourceFile, check_kind, check_length};
pub use tools::{Meter, Tools};
pub use video::{FrameSink, PaintedFrame};
