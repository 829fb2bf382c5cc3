//! What a picture's RGB values mean, and their conversion to sRGB.
//!
//! Models are trained on pictures whose profiles were ignored, and spaces such as Display P3 and Adobe RGB cost them
//! nothing. Such values stay as they are, and results carry the profile. Any other space is converted.

mod conversion;
mod hdr;
mod tags;
#[cfg(test)]
mod tests;

pub use conversion::Conversion;
pub use tags::{Cicp, ColourSpace, ColourTags, IccProfile};
