//! Rewrites a network to compute in 8-bit integers, in ONNX's standard QDQ form.
//!
//! In that form each int8 operator is a float one with a `DequantizeLinear` before every input and a `QuantizeLinear`
//! after its output, and an engine fuses them. The scales are static, so a crop of a map gives what the whole map does.

mod grid;
mod network;
mod opset;
mod statistics;
mod weights;
mod writer;

pub use network::{Layer, Network};
pub use statistics::Statistics;
pub use writer::Calibration;
