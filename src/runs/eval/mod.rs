//! `seggate eval`: runs models on labelled pictures, and scores what they find.

mod run;
mod scoring;
mod timing;

pub use run::{Eval, check, read_truth};
