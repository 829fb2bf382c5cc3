//! What every format's reader gives, and its conversion to an upright RGB picture.

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::colour::Channels;
use super::levels::{Levels, Scale, to_eight_bits};
use crate::vision::{Picture, Size};
use crate::warning::Warning;

/// A picture's size and its cost, from the file's header alone.
pub struct Dimensions {
    pub size: Size,
    /// The most memory in use at once, from the file to RGB.
    pub reading_bytes: u64,
}

/// A file's pixels, decompressed but not yet interpreted.
pub struct Raster {
    pub size: Size,
    pub channels: Channels,
    pub samples: Samples,
    pub orientation: Orientation,
}

/// Samples in the order row, column, channel, with no padding.
pub enum Samples {
    Bytes(Vec<u8>),
    Words(Vec<u16>, Scale),
    /// Signed and 32-bit integers are held as floats too.
    Floats(Vec<f32>, Scale),
}

pub struct Decoded {
    pub picture: Picture,
    /// Why the picture may not be what its sender sees.
    pub warning: Option<Warning>,
}

impl Raster {
    /// Gives `None` if there are too few samples for the size.
    pub fn into_picture(self, levels: Levels) -> Option<Decoded> {
        let (bytes, warning) = match self.samples {
            Samples::Bytes(bytes) => (bytes, None),
            Samples::Words(values, scale) => to_eight_bits(&values, &self.channels, scale, levels),
            Samples::Floats(values, scale) => to_eight_bits(&values, &self.channels, scale, levels),
        };
        let rgb = RgbImage::from_raw(self.size.width, self.size.height, self.channels.to_rgb(bytes))?;
        let mut image = DynamicImage::from(rgb);
        image.apply_orientation(self.orientation);
        Some(Decoded { picture: Picture(image.into_rgb8()), warning })
    }
}
