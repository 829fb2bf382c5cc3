//! Picture files to pixels and back. All is synchronous, with no I/O but to load libheif.

mod decode;
mod encode;
mod libheif;
mod photo_png;
mod rewrite;

pub use decode::{Decoded, Header, Levels, looks_like_picture};
pub use encode::{Encoding, encode};
pub use rewrite::{Redacted, rewrite};
