//! An ONNX model that runs in this process.

mod engine;
mod hardware;
mod lazy;
mod library_path;
mod onnxruntime;
mod pool;
#[cfg(feature = "rten")]
mod rten;
mod session;

pub use engine::Engine;
pub use hardware::{Device, Hardware};
pub use session::ModelFile;
