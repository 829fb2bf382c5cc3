//! A picture file's bytes to upright RGB pixels. The bytes alone give the format.

use std::io::Cursor;

use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, Rgb, RgbImage};

use super::Size;
use crate::error::{Code, Error, Result};

/// Upright 8-bit RGB pixels; never empty.
#[derive(Clone, Debug)]
pub struct Picture(pub(super) RgbImage);

impl Picture {
    pub fn size(&self) -> Size {
        Size::new(self.0.width(), self.0.height())
    }
}

/// Whether a file starts as the pictures do that [`decode`] reads.
pub fn looks_like_picture(start: &[u8]) -> bool {
    image::guess_format(start).is_ok_and(|format| format.reading_enabled())
}

pub fn decode(file: &[u8]) -> Result<Picture> {
    let format = image::guess_format(file).map_err(explain)?;
    let mut decoder = ImageReader::with_format(Cursor::new(file), format).into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    match Size::new(width, height).pixels() {
        0 => return Err(Code::DamagedPicture.because("the picture has no pixels")),
        120_000_001.. => return Err(Code::PictureTooLarge.because("the picture has over 120 megapixels")),
        _ => {}
    }
    let orientation = decoder.orientation().map_err(explain)?;
    let mut image = flatten(DynamicImage::from_decoder(decoder).map_err(explain)?);
    image.apply_orientation(orientation);
    Ok(Picture(image.into_rgb8()))
}

/// Lays transparent pixels over white, as a viewer would: their own colour is often arbitrary.
pub(super) fn flatten(image: DynamicImage) -> DynamicImage {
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

fn explain(cause: ImageError) -> Error {
    match cause {
        ImageError::Unsupported(_) => {
            Code::UnsupportedPicture.because("this is not a supported picture; send JPEG, PNG, WebP, TIFF, BMP or GIF")
        }
        ImageError::Limits(_) => Code::PictureTooLarge.because(format!("the picture is too large: {cause}")),
        _ => Code::DamagedPicture.because(format!("the picture is damaged: {cause}")),
    }
}
