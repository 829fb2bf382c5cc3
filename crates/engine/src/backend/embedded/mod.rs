//! An ONNX model that runs in this process.

mod batch_trial;
mod cpu;
mod cuda_libraries;
mod engine;
mod gpu;
mod hardware;
mod lazy;
mod library_path;
mod onnxruntime;
mod queue;
#[cfg(feature = "rten")]
mod rten;
mod runtime;
mod session;
mod snapshot;

pub use engine::Engine;
pub use hardware::{Device, Hardware};
pub use library_path::use_site_packages;
pub use session::ModelFile;
pub use snapshot::Snapshot;
