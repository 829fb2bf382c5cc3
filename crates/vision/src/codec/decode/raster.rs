//! What every format's reader gives, and its conversion to an upright RGB picture.

use image::metadata::Orientation;
use image::{DynamicImage, RgbImage};

use super::colour::{Channels, ColourModel};
use super::levels::{Levels, Range, Scale, to_eight_bits};
use super::used_range::Subsample;
use crate::codec::colour_space::{ColourSpace, ColourTags, Conversion, IccProfile};
use crate::geo::PixelSidecars;
use crate::warning::Warning;
use crate::{Mask, Picture, Size, Window};

/// However narrow a picture is, each row may have so many runs of pixels with data.
const MIN_RUNS_IN_ROW: usize = 16;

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
    /// What the pixels mean, unless they are sRGB. A result that shows these pixels must embed the profile too.
    pub icc_profile: Option<IccProfile>,
    /// Why the picture may not be what its sender sees.
    pub warnings: Vec<Warning>,
    /// How the file's pixels were turned to be upright.
    pub orientation: Orientation,
    /// The pixels that have data, or `None` if all do.
    pub data_area: Option<Mask>,
}

/// A whole picture's raster, with what its file says besides.
pub struct Page {
    pub raster: Raster,
    /// The pixels that have data, as they are stored. `None` means that all do.
    pub data_area: Option<Mask>,
    pub warning: Option<Warning>,
}

impl Page {
    /// For a format with no place for a no-data value, which only an `.aux.xml` can give it.
    pub fn new(mut raster: Raster, sidecars: &PixelSidecars) -> Self {
        let no_data = sidecars.bands.no_data(0..raster.channels.model.channel_count());
        if let Some(scale) = raster.samples.scale() {
            *scale = Scale { no_data, is_map: sidecars.is_map, ..*scale };
        }
        Self { data_area: no_data.map(|_| raster.measured_pixels(no_data, false)), raster, warning: None }
    }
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
        if self.samples.scale().is_some_and(|scale| scale.used.is_none()) {
            let used = self.subsample().used_range();
            self = self.with_used_range(used);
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
        let (picture, warnings) = (Picture(image.into_rgb8()), warning.into_iter().collect());
        Some(Decoded { picture, icc_profile, warnings, orientation: self.orientation, data_area: None })
    }

    /// The pixels that are neither `no_data` in all colours nor, if `by_alpha`, wholly transparent.
    pub fn measured_pixels(&self, no_data: Option<f32>, by_alpha: bool) -> Mask {
        if no_data.is_none() && !by_alpha {
            return Mask::of_windows([Window::whole(self.size)].into_iter());
        }
        let colours = self.channels.model.channel_count();
        let is_value = move |sample: f32| !sample.is_nan() && Some(sample) != no_data;
        let is_measured = |sample: &dyn Fn(usize) -> f32| {
            (!by_alpha || sample(colours) > 0.0) && (0..colours).map(sample).any(is_value)
        };
        match &self.samples {
            Samples::Bytes(bytes) => self.pixels_where(bytes, |pixel| is_measured(&|channel| pixel[channel].into())),
            Samples::Words(words, _) => self.pixels_where(words, |pixel| is_measured(&|channel| pixel[channel].into())),
            Samples::Floats(floats, _) => self.pixels_where(floats, |pixel| is_measured(&|channel| pixel[channel])),
        }
    }

    /// The pixels that are not 0, which in a TIFF's mask are the valid ones.
    pub fn nonzero_pixels(&self) -> Mask {
        self.measured_pixels(Some(0.0), false)
    }

    /// The mask of the pixels for which `holds` is true. Gaps all over a picture are noise, such as the darkest pixels
    /// of a shadow, and their mask would outgrow the picture. So a row with too many gaps has only its ends cut off.
    fn pixels_where<T>(&self, samples: &[T], holds: impl Fn(&[T]) -> bool) -> Mask {
        let (width, channels) = (self.size.width as usize, self.channels.count());
        let rows = samples.chunks_exact(width * channels).map(|row| row.chunks_exact(channels).map(&holds));
        Mask::of_rows(rows, MIN_RUNS_IN_ROW.max(width / 32))
    }

    /// An even sample of the raster's colour values, or nothing for an 8-bit raster.
    pub fn subsample(&self) -> Subsample {
        match &self.samples {
            Samples::Bytes(_) => Subsample::default(),
            Samples::Words(words, scale) => Subsample::of(words, self.size.width, &self.channels, *scale),
            Samples::Floats(floats, scale) => Subsample::of(floats, self.size.width, &self.channels, *scale),
        }
    }

    /// Sets the range of values of the whole picture that this raster is a part of, so that all parts are scaled to 8
    /// bits alike.
    pub fn with_used_range(mut self, used: Option<Range>) -> Self {
        if let Some(scale) = self.samples.scale() {
            scale.used = used;
        }
        self
    }
}

impl Samples {
    /// Samples of 8 bits have no scale.
    pub fn scale(&mut self) -> Option<&mut Scale> {
        match self {
            Self::Bytes(_) => None,
            Self::Words(_, scale) | Self::Floats(_, scale) => Some(scale),
        }
    }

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
