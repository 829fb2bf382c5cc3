//! Instance segmentation over HTTP, in front of Triton, KServe or an ONNX file.
//!
//! The product is the `seggate` command and its HTTP interface, which [`run`] starts. The Python package wraps both that
//! and `embedding`.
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

/// What crates/python builds on. Any release may change it.
#[doc(hidden)]
pub mod embedding {
    pub use crate::cli::keywords::{keyword_names, open_model, path_keyword_names};
    pub use crate::cli::run_with;
    pub use crate::runs::embedded::{Embedded, Found, StillSource};
}
