//! `seggate redact`: a copy of each picture and video with its objects hidden, under its own name and in its own format.

mod file;
mod folder;
mod frames;
mod models;
mod pages;
mod report;
mod run;

pub use folder::{TAKES_FILES, check_paths};
pub use run::Redact;
