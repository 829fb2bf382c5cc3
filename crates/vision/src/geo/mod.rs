//! Where a picture's pixels lie on the earth. All is synchronous, with no I/O.
//!
//! *Map* coordinates are those of the file's own reference system: easting or longitude first, as in GDAL.

mod affine;
mod crs;
mod geo_keys;
mod georeference;
mod sidecar_files;
mod sidecars;

pub use geo_keys::GeoTags;
pub use georeference::Georeference;
pub use sidecar_files::{Sidecars, is_raster_sidecar};
