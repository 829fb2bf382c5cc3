//! Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.
//!
//! The product is the `seggate` command and its HTTP interface; [`run`] is all that the crate exports.
//!
//! ```text
//! cli -> { http, package } -> pipeline -> { storage, backend, vision }
//! ```
//!
//! Imports point to the right only. The three on the right share nothing but `error` and `tensor`.

#![forbid(unsafe_code)]

mod backend;
mod cli;
mod error;
mod http;
mod package;
mod pipeline;
mod storage;
mod tensor;
mod vision;

pub use cli::run;
