//! S3 and its likes.

mod check;
mod client;
mod object;
mod object_file;
mod odd_keys;
mod transport;
mod upload;

pub use object::{Head, Object};
pub use object_file::ObjectFile;
