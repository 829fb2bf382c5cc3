//! Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.
//!
//! The product is the `seggate` command and its HTTP interface; [`run`] is all that the crate exports.
//!
//! docs/architecture.md shows the folders. Imports between them point one way, which `tests/architecture.rs` checks.

// This is not `forbid`, because the calls into libheif need it, and so does the expansion of ndarray's `s!`.
#![deny(unsafe_code)]

mod backend;
mod cli;
mod codec;
mod error;
mod evaluation;
mod fetch;
mod formats;
mod geo;
mod http;
mod models;
mod onnx;
mod options;
mod package;
mod periodic;
mod pipeline;
mod runs;
mod storage;
mod tensor;
mod text;
mod video;
mod vision;
mod warning;

pub use cli::run;
