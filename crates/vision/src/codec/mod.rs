//! Picture files to pixels and back. All is synchronous, with no I/O but to load libheif.

mod colour_space;
mod decode;
mod encode;
mod libheif;
pub mod photo_png;
mod rewrite;
mod tiff_writer;

pub use colour_space::IccProfile;
pub use decode::{
    Decoded, FaintAlpha, Header, Levels, MAX_SIDE, Member, MemberFile, OpenFiles, Patch, RasterReader, ReadSettings,
    ReducedRows, count_pages, looks_like_picture,
};
pub use encode::{Encoding, encode};
pub use rewrite::Redacted;
pub use tiff_writer::{TiffPage, TiffWriter};
