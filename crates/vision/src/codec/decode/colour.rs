//! From 8-bit samples in a file's own colour model to opaque RGB.

/// What a pixel's samples mean: first its colour, and then its alpha, if it has any.
#[derive(Clone)]
pub struct Channels {
    pub model: ColourModel,
    pub alpha: Option<Alpha>,
}

#[derive(Clone, PartialEq)]
pub enum ColourModel {
    Grey,
    /// Grey in which 0 is white.
    InvertedGrey,
    /// A colour for each of the sample's 256 values.
    Palette(Box<[[u8; 3]; 256]>),
    Rgb,
    /// JPEG's full-range form of BT.601.
    YCbCr,
    Cmyk,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Alpha {
    Straight,
    /// The colour has already been multiplied by the alpha. TIFF calls this associated alpha.
    Premultiplied,
    /// 0 marks a pixel that has no data, and any other value is opaque.
    NoData,
}

impl ColourModel {
    pub fn channel_count(&self) -> usize {
        match self {
            Self::Grey | Self::InvertedGrey | Self::Palette(_) => 1,
            Self::Rgb | Self::YCbCr => 3,
            Self::Cmyk => 4,
        }
    }
}

impl Channels {
    pub fn count(&self) -> usize {
        self.model.channel_count() + usize::from(self.alpha.is_some())
    }

    /// Lays transparent pixels over white, as a viewer would: their own colour is often arbitrary.
    pub fn to_rgb(&self, samples: Vec<u8>) -> Vec<u8> {
        match &self.model {
            ColourModel::Rgb if self.alpha.is_none() => samples,
            ColourModel::Rgb => self.convert(&samples, |pixel| [pixel[0], pixel[1], pixel[2]]),
            ColourModel::Grey => self.convert(&samples, |pixel| [pixel[0]; 3]),
            ColourModel::InvertedGrey => self.convert(&samples, |pixel| [255 - pixel[0]; 3]),
            ColourModel::Palette(colours) => self.convert(&samples, |pixel| colours[usize::from(pixel[0])]),
            ColourModel::YCbCr => self.convert(&samples, from_ycbcr),
            ColourModel::Cmyk => self.convert(&samples, from_cmyk),
        }
    }

    fn convert(&self, samples: &[u8], colour_of: impl Fn(&[u8]) -> [u8; 3]) -> Vec<u8> {
        let pixels = samples.chunks_exact(self.count());
        let flatten = |pixel: &[u8]| {
            let colour = colour_of(pixel);
            let opacity = pixel[pixel.len() - 1];
            match self.alpha {
                Some(Alpha::NoData) if opacity == 0 => [255; 3],
                None | Some(Alpha::NoData) => colour,
                Some(Alpha::Straight) => colour.map(|level| multiply(level, opacity) + (255 - opacity)),
                Some(Alpha::Premultiplied) => colour.map(|level| level.saturating_add(255 - opacity)),
            }
        };
        pixels.map(flatten).collect::<Vec<_>>().into_flattened()
    }
}

fn from_ycbcr(pixel: &[u8]) -> [u8; 3] {
    let luma = f32::from(pixel[0]);
    let blue = f32::from(pixel[1]) - 128.0;
    let red = f32::from(pixel[2]) - 128.0;
    let rgb = [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue];
    // The cast saturates.
    rgb.map(|level| (level + 0.5) as u8)
}

fn from_cmyk(pixel: &[u8]) -> [u8; 3] {
    [pixel[0], pixel[1], pixel[2]].map(|ink| multiply(255 - ink, 255 - pixel[3]))
}

/// The product of two fractions of 255, rounded.
fn multiply(a: u8, b: u8) -> u8 {
    ((u16::from(a) * u16::from(b) + 127) / 255) as u8
}
