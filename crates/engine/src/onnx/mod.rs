//! ONNX files: reading them, following their graphs, and rewriting them. Nothing here runs one.

mod batch_axis;
mod best_rows;
mod builder;
mod compact;
mod file;
mod free_sides;
mod half;
pub mod int8;
mod rounding;
mod wiring;

pub use best_rows::{SHORTLIST, SHORTLIST_CONFIDENCES};
pub use builder::Builder;
pub use compact::{Candidates, Compact};
pub use file::Onnx;
pub use wiring::Wiring;

pub use crate::wire::onnx::Node;
