//! A picture file's bytes to upright RGB pixels.

use std::io::Cursor;
use std::panic::{AssertUnwindSafe, catch_unwind};

use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits};

use super::file_format::{self, CONVERT};
use super::geometry::Size;
use super::picture::{Picture, flatten};
use crate::error::{Code, Result};

/// JPEG's own limit. It also bounds the resizer's buffer, which follows the longer side.
const MAX_SIDE: u32 = 65_535;
/// What a decoder may allocate for colour profiles, metadata and the like.
const SPARE_BYTES: u64 = 64 << 20;

/// What a file says about itself, before any pixel is decoded.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    format: ImageFormat,
    /// The size as stored, which may be on its side.
    pub size: Size,
    /// The most memory that decoding takes: a copy of the file, its own pixels twice over, and RGB.
    pub decoding_bytes: u64,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self> {
        let format = file_format::identify(file)?;
        let ((width, height), colour) =
            guarded(format, || open(file, format, 0).map(|decoder| (decoder.dimensions(), decoder.color_type())))?;
        let size = Size::new(width, height);
        if size.pixels() == 0 {
            return Err(Code::DamagedPicture.because("the picture has no pixels"));
        }
        let per_pixel = (2 * u64::from(colour.bytes_per_pixel()) + 3).max(6);
        let decoding_bytes = size.pixels().saturating_mul(per_pixel).saturating_add(file.len() as u64);
        Ok(Self { format, size, decoding_bytes })
    }

    /// `file` is the one that this header was read from. Of an animation, the first frame is taken.
    pub fn decode(self, file: &[u8]) -> Result<Picture> {
        if self.size.width.max(self.size.height) > MAX_SIDE {
            return Err(Code::PictureTooLarge.because(format!("a side of the picture is over {MAX_SIDE} pixels long")));
        }
        file_format::check_complete(file, self.format)?;

        guarded(self.format, || {
            let mut decoder = open(file, self.format, self.decoding_bytes)?;
            let orientation = orientation(&mut decoder);
            let mut image = flatten(DynamicImage::from_decoder(decoder)?);
            image.apply_orientation(orientation);
            Ok(Picture(image.into_rgb8()))
        })
    }
}

fn open(file: &[u8], format: ImageFormat, pixel_bytes: u64) -> ImageResult<impl ImageDecoder> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(pixel_bytes + SPARE_BYTES);
    let mut reader = ImageReader::with_format(Cursor::new(file), format);
    reader.limits(limits);
    reader.into_decoder()
}

/// Broken metadata is no reason to refuse good pixels.
fn orientation(decoder: &mut impl ImageDecoder) -> Orientation {
    // Many writers copy JPEG's "Exif" prefix into WebP and PNG, where `image` does not expect it.
    let exif = decoder.exif_metadata().ok().flatten().unwrap_or_default();
    let prefixed = exif.strip_prefix(b"Exif\0\0").and_then(Orientation::from_exif_chunk);
    prefixed.or_else(|| decoder.orientation().ok()).unwrap_or(Orientation::NoTransforms)
}

/// Runs a decoder, whose every way of failing is the file's fault, even a panic.
fn guarded<T>(format: ImageFormat, decode: impl FnOnce() -> ImageResult<T>) -> Result<T> {
    let name = file_format::name(format);
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(Ok(decoded)) => Ok(decoded),
        Ok(Err(ImageError::Unsupported(cause))) => {
            Err(Code::UnsupportedPicture.because(format!("this kind of {name} is not supported ({cause}); {CONVERT}")))
        }
        Ok(Err(ImageError::Limits(_))) => {
            Err(Code::PictureTooLarge
                .because(format!("the {name} takes more memory than its size calls for; {CONVERT}")))
        }
        Ok(Err(cause)) => Err(Code::DamagedPicture.because(format!("the {name} is truncated or damaged: {cause}"))),
        Err(_) => Err(Code::DamagedPicture.because(format!("the {name} is truncated or damaged"))),
    }
}
