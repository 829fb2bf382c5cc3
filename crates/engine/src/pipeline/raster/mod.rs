//! A raster that is read window by window: a TIFF that is too large to be a picture, a mosaic, or an area of a map.

mod budget;
mod files;
mod job;
mod windows;

pub use files::RasterFiles;
pub use job::RasterJob;
pub use windows::{BandSink, Findings};
