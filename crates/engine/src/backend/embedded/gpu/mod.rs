//! A model on NVIDIA GPUs.
//!
//! A GPU is kept busy by batches, by several sessions whose copies and kernels overlap, and by moving few bytes.
//! Every change of a session's input shape costs up to a second and a half, so each session has one shape for life.

mod batch_lane;
mod load;
mod plan;
mod shortlist;

pub use load::Gpus;
