//! Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.
//!
//! The product is the `seggate` command and its HTTP interface; [`run`] is all that the crate exports.
//!
//! ```text
//! cli -> http -> formats -> pipeline -> models -> options -> { vision, backend, storage }
//! cli -> { package, evaluation } -> models
//! pipeline -> video -> vision
//! options -> codec -> vision
//! ```
//!
//! Imports point to the right only, which `tests/architecture.rs` checks. The three folders on the right share
//! nothing but the single files beside this one.

// This is not `forbid`, because the calls into libheif need it, and so does the expansion of ndarray's `s!`.
#![deny(unsafe_code)]

mod backend;
mod cli;
mod codec;
mod error;
mod evaluation;
mod formats;
mod http;
mod models;
mod options;
mod package;
mod periodic;
mod pipeline;
mod storage;
mod tensor;
mod text;
mod video;
mod vision;
mod warning;

pub use cli::run;
