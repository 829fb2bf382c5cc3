//! A large picture as windows that the model is shown one by one, and their findings put together again.
//!
//! The whole picture is always the first window, so that objects larger than a tile are seen too. A raster that is too
//! large for that has the windows of a reduced level in its place. Both are *coarse* views. A *piece* is what
//! one window shows of an object. It is *cut* if it reaches a *seam*, which is a tile's edge inside the picture.

mod groups;
mod index;
mod joiner;
mod layout;
mod links;
mod merge;
mod object;
mod piece;
mod pyramid;
#[cfg(test)]
mod tests;
mod whole;

pub use joiner::Joiner;
pub use layout::{Tile, Tiling};
pub use merge::merge;
pub use pyramid::{Band, Pyramid};
