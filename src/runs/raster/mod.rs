//! What is made of a TIFF that is too large to be a picture: GeoJSON, and a reduced overlay.

mod checkpoint;
mod run;

pub use checkpoint::Checkpoint;
pub use run::{Raster, RasterResult, suits_rasters};
