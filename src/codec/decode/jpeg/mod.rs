//! Two checks that the JPEG decoder does not make: whether all of a file arrived, and whether more pictures follow.

mod completeness;
mod segments;
mod sequence;

pub use completeness::is_complete;
pub use sequence::is_sequence;
