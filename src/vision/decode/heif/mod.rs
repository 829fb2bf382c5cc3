//! HEIC and AVIF, which share the HEIF container. libheif reads them, and is loaded when the first one comes.

mod libheif;
mod reader;

pub use reader::{measure, read};
