//! The Open Inference Protocol, which KServe's and Triton's clients speak.

mod messages;
pub mod routes;
pub mod spec;
