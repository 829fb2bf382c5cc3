//! Where a picture's pixels lie on the earth. All is synchronous, with no I/O.
//!
//! *Map* coordinates are those of the file's own reference system: easting or longitude first, as in GDAL.

mod affine;
mod band_metadata;
mod crs;
mod datum;
mod geo_keys;
mod georeference;
mod key_projection;
mod key_system;
mod pixel_sidecars;
mod sidecar_files;
mod sidecars;
mod wkt;
mod wkt_projection;
mod wkt_system;

pub(crate) use band_metadata::BandMetadata;
pub use band_metadata::ColourBands;
pub(crate) use crs::Crs;
pub use geo_keys::GeoTags;
pub use georeference::Georeference;
pub use pixel_sidecars::PixelSidecars;
pub use sidecar_files::{Sidecars, is_raster_sidecar};
