//! What every format's reader gives, and its conversion to an upright RGB picture.

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::colour::{Channels, ColourModel};
use super::levels::{Levels, Scale, to_eight_bits};
use crate::codec::colour_space::{ColourSpace, ColourTags, Conversion, IccProfile};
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
    pub colour_tags: ColourTags,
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
    /// What the pixels mean, unless they are sRGB. A result that shows them needs it too.
    pub icc_profile: Option<IccProfile>,
    /// Why the picture may not be what its sender sees.
    pub warnings: Vec<Warning>,
}

impl Raster {
    /// Gives `None` if there are too few samples for the size.
    pub fn into_picture(mut self, levels: Levels) -> Option<Decoded> {
        let is_rgb = self.channels.model == ColourModel::Rgb;
        let becomes_rgb = matches!(self.channels.model, ColourModel::Palette(_) | ColourModel::YCbCr);
        let space = if is_rgb || becomes_rgb { self.colour_tags.space() } else { ColourSpace::Srgb };
        let (icc_profile, conversion) = match space {
            ColourSpace::Srgb => (None, None),
            ColourSpace::NearSrgb(profile) => (Some(profile), None),
            ColourSpace::Other(conversion) => (None, Some(conversion)),
        };
        if let Some(conversion) = conversion.as_ref().filter(|_| is_rgb) {
            self.samples.convert(conversion, self.channels.count());
        }
        let (bytes, warning) = match self.samples {
            Samples::Bytes(bytes) => (bytes, None),
            Samples::Words(values, scale) => to_eight_bits(&values, &self.channels, scale, levels),
            Samples::Floats(values, scale) => to_eight_bits(&values, &self.channels, scale, levels),
        };
        let mut rgb = RgbImage::from_raw(self.size.width, self.size.height, self.channels.to_rgb(bytes))?;
        if let Some(conversion) = conversion.filter(|_| becomes_rgb) {
            conversion.apply(&mut rgb, 3, 255.0, nearest_byte);
        }
        let mut image = DynamicImage::from(rgb);
        image.apply_orientation(self.orientation);
        Some(Decoded { picture: Picture(image.into_rgb8()), icc_profile, warnings: warning.into_iter().collect() })
    }
}

impl Samples {
    fn convert(&mut self, conversion: &Conversion, channels: usize) {
        let white = |scale: &Scale| scale.white.unwrap_or(1.0);
        match self {
            Self::Bytes(bytes) => conversion.apply(bytes, channels, 255.0, nearest_byte),
            Self::Words(words, scale) => conversion.apply(words, channels, white(scale), |value| (value + 0.5) as u16),
            Self::Floats(floats, scale) => conversion.apply(floats, channels, white(scale), |value| value),
        }
    }
}

fn nearest_byte(value: f32) -> u8 {
    (value + 0.5) as u8
}
