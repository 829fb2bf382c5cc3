//! What Label Studio sends to an ML backend, and the predictions that it takes.

mod brush;
mod config;
mod prediction;
mod request;

pub use prediction::{model_version, prediction};
pub use request::{PredictRequest, Task};
