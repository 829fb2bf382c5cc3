//! ONNX files: reading them, following their graphs, and rewriting them. Nothing here runs one.

mod builder;
mod file;
mod free_sides;
mod wiring;

pub use builder::{Builder, OLDEST_OPSET};
pub use file::wire::Node;
pub use file::{Onnx, value};
pub use wiring::Wiring;
