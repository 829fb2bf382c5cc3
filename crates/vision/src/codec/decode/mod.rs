//! A picture file's bytes to upright RGB pixels.
//!
//! Each format's reader gives a `Raster`, which holds the samples as the file means them. Levels, colours,
//! transparency and orientation are then dealt with in one way for all formats.

mod colour;
mod common;
mod extras;
mod faint_alpha;
mod file_format;
mod header;
mod heif;
mod heif_boxes;
mod jpeg;
mod levels;
mod patch;
mod raster;
#[cfg(test)]
mod tests;
mod tiff;
mod used_range;
mod windows;

pub use faint_alpha::FaintAlpha;
pub(super) use file_format::FileFormat;
pub use file_format::looks_like_picture;
pub use header::{Header, MAX_SIDE};
pub use levels::Levels;
pub use patch::{Patch, ReducedRows};
pub use raster::Decoded;
pub use tiff::count_pages;
pub use windows::{Member, MemberFile, OpenFiles, RasterReader, ReadSettings};
