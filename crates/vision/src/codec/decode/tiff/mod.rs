//! TIFF, as GDAL, scanners and microscopes write it.
//!
//! The `tiff` crate parses the directory and decompresses. Its own assembly of a picture misreads extra bands and
//! refuses palettes, so the strips or tiles, here called *chunks*, are joined and interpreted in this folder.

mod bands;
mod chunk;
mod chunk_cache;
mod mosaic;
mod pages;
mod storage;
mod tags;
#[cfg(test)]
mod tests;
mod whole;
mod windowed;

pub use pages::{MAX_PAGES, count_pages, pages};
pub use tags::Tags;
pub use whole::{measure, read, read_mask_file};
pub use windowed::{SAMPLED_CHUNKS, SAMPLED_VALUES, WindowedTiff};
