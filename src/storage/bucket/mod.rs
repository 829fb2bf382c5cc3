//! S3 and its likes.

mod client;
mod object;
mod object_file;

pub use object::{Head, Object};
pub use object_file::ObjectFile;
