//! A raster's pixels, window by window, whether it is one TIFF or a mosaic of many files, which are its *members*.

mod colour_bands;
mod member;
mod mosaic;
mod reader;

pub use member::{Member, MemberFile, OpenFiles, ReadSettings};
pub use reader::RasterReader;
