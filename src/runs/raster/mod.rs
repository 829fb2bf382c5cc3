//! What is made of a raster: GeoJSON, and a reduced overlay.

mod checkpoint;
mod open;
mod run;

pub use checkpoint::Checkpoint;
pub use open::{Opener, is_vrt};
pub use run::{Raster, RasterResult, suits_rasters};
