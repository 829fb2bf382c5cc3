//! Where files and areas lie on a raster's pixel grid. No pixel is read here: [`crate::codec::RasterReader`] does that.

mod area;
mod grid;
mod surroundings;
mod vrt;

pub use area::{Area, Outlines};
pub use grid::{Footprint, Grid};
pub use vrt::{Vrt, VrtBands, VrtSource};
