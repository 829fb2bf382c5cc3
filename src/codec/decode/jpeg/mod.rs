//! What JPEG's decoders cannot be asked: whether all of a file arrived, and whether more pictures follow.

mod completeness;
mod entropy;
mod scan;
mod segments;
mod sequence;

pub use completeness::is_complete;
pub use sequence::is_sequence;
