//! The calls into libheif, behind safe types.
//!
//! Every `unsafe` block in this folder rests on these invariants:
//! 1. The signatures are those of `libheif/heif.h`, whose ABI is stable under the soname `libheif.so.1`.
//! 2. The library lives in a static, so it is never unloaded.
//! 3. An `Owned` holds a pointer that libheif gave out with success. Only its `drop` releases it.
//! 4. libheif reads the file in place, so a [`Photo`] borrows the file.
//! 5. Raw pointers keep these types on one thread, and libheif allows separate contexts on separate threads.
#![allow(unsafe_code)]

mod api;
mod encoder;
mod photo;

pub use api::{Failure, Libheif};
pub use encoder::Codec;
pub use photo::{Photo, Pixels};
