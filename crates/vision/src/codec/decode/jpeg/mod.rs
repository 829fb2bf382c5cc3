//! What the decoder of whole JPEGs does not do: tell whether all of a file arrived and whether more pictures follow,
//! and keep only some of the pixels.

mod completeness;
mod samples;
mod segments;
mod sequence;

pub use completeness::is_complete;
pub use samples::{read_samples, stored_lines, upright_size};
pub use sequence::is_sequence;
