//! Whether all of a JPEG arrived. Decoders make up what is missing, so they cannot be asked.

mod completeness;
mod entropy;
mod scan;

pub use completeness::is_complete;
