//! Pixels to a picture file's bytes.

use std::fmt::Display;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{DynamicImage, ImageEncoder, Rgb, RgbImage};
use libjpeg_turbo_rs::{Encoder, PixelFormat, Subsampling};

use super::photo_png;
use crate::Drawing;
use crate::error::{Code, Error, Result};

/// Above this JPEG quality, chroma keeps its full resolution (4:4:4). Otherwise it is halved each way (4:2:0), as in
/// cameras.
const FULL_COLOUR_ABOVE: u8 = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Png,
    /// The quality is from 1 to 100.
    Jpeg(u8),
}

/// Encodes a drawing as a file. `icc_profile` is the profile of the picture that was drawn on.
pub fn encode(Drawing(image): Drawing, encoding: Encoding, icc_profile: Option<&[u8]>) -> Result<Vec<u8>> {
    // An RGB picture's profile does not describe a mask of ids.
    let samples = if image.color().has_color() { b"RGB " } else { b"GRAY" };
    let icc_profile = icc_profile.filter(|icc| describes(icc, samples));
    match encoding {
        Encoding::Png => png(&image, icc_profile),
        Encoding::Jpeg(quality) => jpeg(flatten(image), quality, icc_profile),
    }
}

/// Whether an ICC profile is one for these samples, such as `RGB ` or `GRAY`.
pub(super) fn describes(icc_profile: &[u8], samples: &[u8; 4]) -> bool {
    icc_profile.get(16..20) == Some(samples)
}

fn png(image: &DynamicImage, icc_profile: Option<&[u8]>) -> Result<Vec<u8>> {
    if let Some(file) = image.as_rgb8().and_then(|rgb| photo_png::encode(rgb, icc_profile)) {
        return file.map_err(encoding_error);
    }
    let mut file = Vec::new();
    // The next level of compression saves a fifth of the bytes and takes thirty times as long.
    let mut encoder = PngEncoder::new_with_quality(&mut file, CompressionType::Fast, FilterType::Up);
    if let Some(profile) = icc_profile {
        encoder.set_icc_profile(profile.into()).map_err(encoding_error)?;
    }
    image.write_with_encoder(encoder).map_err(encoding_error)?;
    Ok(file)
}

fn jpeg(image: DynamicImage, quality: u8, icc_profile: Option<&[u8]>) -> Result<Vec<u8>> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let (samples, format) = if image.color().has_color() {
        (image.into_rgb8().into_raw(), PixelFormat::Rgb)
    } else {
        (image.into_luma8().into_raw(), PixelFormat::Grayscale)
    };
    let is_halved = format == PixelFormat::Rgb && quality <= FULL_COLOUR_ABOVE;
    let subsampling = if is_halved { Subsampling::S420 } else { Subsampling::S444 };
    let mut encoder = Encoder::new(&samples, width, height, format).quality(quality).subsampling(subsampling);
    if let Some(profile) = icc_profile {
        encoder = encoder.icc_profile(profile);
    }
    // Many decoders take only tables of 8 bits, which a low quality would exceed.
    encoder.force_baseline(true).encode().map_err(encoding_error)
}

/// Lays transparent pixels over white, as a viewer would: their own colour is often arbitrary.
fn flatten(image: DynamicImage) -> DynamicImage {
    if !image.color().has_alpha() {
        return image;
    }
    let rgba = image.into_rgba8();
    let mut rgb = RgbImage::new(rgba.width(), rgba.height());
    for (flat, pixel) in rgb.pixels_mut().zip(rgba.pixels()) {
        let [red, green, blue, alpha] = pixel.0.map(u16::from);
        *flat = Rgb([red, green, blue].map(|value| ((value * alpha + 255 * (255 - alpha) + 127) / 255) as u8));
    }
    rgb.into()
}

pub(super) fn encoding_error(cause: impl Display) -> Error {
    Code::BadOption.because(format!("the result cannot be written in this format: {cause}"))
}
