//! Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.
//!
//! The product is the `seggate` command and its HTTP interface; [`run`] is all that the crate exports.
//!
//! docs/architecture.md shows the folders. Imports between them point one way, which `tests/architecture.rs` checks.

#![deny(unsafe_code)]

mod cli;
mod evaluation;
mod events;
mod fetch;
mod formats;
mod http;
mod package;
mod runs;
mod storage;
mod video;

pub use cli::run;
