//! S3 and its likes. A path that starts with `s3://` is a bucket's key or prefix, and the calls on it block as a disk's do.

mod client;
mod object;
mod object_file;

pub use object::{Head, Listed, Object, is_in_bucket};
pub use object_file::ObjectFile;
