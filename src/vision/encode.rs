//! Pixels to a picture file's bytes.

use std::fmt::Display;

use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::{CompressionType, FilterType, PngEncoder};

use super::photo_png;
use super::picture::flatten;
use super::render::Drawing;
use crate::error::{Code, Result};

const JPEG_QUALITY: u8 = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    Png,
    Jpeg,
}

pub fn encode(Drawing(image): Drawing, encoding: Encoding) -> Result<Vec<u8>> {
    let refuse =
        |cause: &dyn Display| Code::BadOption.because(format!("the result cannot be written in this format: {cause}"));
    if let Some(file) = image.as_rgb8().filter(|_| encoding == Encoding::Png).and_then(photo_png::encode) {
        return file.map_err(|cause| refuse(&cause));
    }
    let mut file = Vec::new();
    match encoding {
        // The next level of compression saves a fifth of the bytes and takes thirty times as long.
        Encoding::Png => {
            image.write_with_encoder(PngEncoder::new_with_quality(&mut file, CompressionType::Fast, FilterType::Up))
        }
        Encoding::Jpeg => flatten(image).write_with_encoder(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY)),
    }
    .map_err(|cause| refuse(&cause))?;
    Ok(file)
}
