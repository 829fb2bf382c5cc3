//! `seggate redact`: a copy of each picture and video with its objects hidden, under its own name and in its own format.

mod file;
mod pages;
mod run;

pub use run::{Redact, check_paths};
