//! JPEG, PNG, WebP, BMP and GIF, which the `image` crate reads.

use std::io::Cursor;

use image::metadata::Orientation;
use image::{ColorType, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, ImageResult, Limits};

use super::colour::{Alpha, Channels, ColourModel};
use super::file_format::FileFormat;
use super::jpeg;
use super::levels::Scale;
use super::raster::{Dimensions, Raster, Samples};
use crate::codec::colour_space::{Cicp, ColourTags};
use crate::error::{Error, Result};
use crate::{Lines, Size};

/// What a decoder may allocate for colour profiles, metadata and the like.
const SPARE_BYTES: u64 = 64 << 20;

pub fn measure(file: &[u8], format: ImageFormat) -> Result<Dimensions> {
    let decoder = open(file, format, 0).map_err(|cause| refusal(format, cause))?;
    let (width, height) = decoder.dimensions();
    let size = Size::new(width, height);
    // Reading takes a copy of the file, its own pixels twice over, and RGB.
    let per_pixel = (2 * u64::from(decoder.color_type().bytes_per_pixel()) + 3).max(6);
    let reading_bytes = size.pixels().saturating_mul(per_pixel).saturating_add(file.len() as u64);
    Ok(Dimensions { size, reading_bytes })
}

pub fn read(file: &[u8], format: ImageFormat, size: Size, reserved_bytes: u64) -> Result<Raster> {
    if !is_complete(file, format, size) {
        return Err(FileFormat::Common(format).truncated());
    }
    let mut decoder = open(file, format, reserved_bytes).map_err(|cause| refusal(format, cause))?;
    let orientation = orientation(&mut decoder);
    let colour_tags = colour_tags(file, format, &mut decoder);
    let image = DynamicImage::from_decoder(decoder).map_err(|cause| refusal(format, cause))?;

    let model = if image.color().has_color() { ColourModel::Rgb } else { ColourModel::Grey };
    let alpha = image.color().has_alpha().then_some(Alpha::Straight);
    let words = |values| Samples::Words(values, Scale::of_bits(16));
    let samples = match image {
        DynamicImage::ImageLuma16(image) => words(image.into_raw()),
        DynamicImage::ImageLumaA16(image) => words(image.into_raw()),
        DynamicImage::ImageRgb16(image) => words(image.into_raw()),
        DynamicImage::ImageRgba16(image) => words(image.into_raw()),
        // None of these formats holds floats.
        _ => Samples::Bytes(image.into_bytes()),
    };
    Ok(Raster { size, channels: Channels { model, alpha }, samples, orientation, colour_tags })
}

/// Decodes only the pixels on the rows and columns that `choose` picks for a JPEG's upright size, and gives that size
/// too. On `None`, the caller must [`read`] the file whole, which also reports any damage.
pub fn sample_jpeg(file: &[u8], stored: Size, choose: impl FnOnce(Size) -> Option<Lines>) -> Option<(Raster, Size)> {
    let mut decoder = open(file, ImageFormat::Jpeg, 0).ok()?;
    let orientation = orientation(&mut decoder);
    let upright = jpeg::upright_size(stored, orientation);
    let lines = jpeg::stored_lines(choose(upright)?, upright, orientation);
    let samples = jpeg::is_complete(file, stored).then(|| jpeg::read_samples(file, stored, &lines))??;
    let raster = Raster {
        size: Size::new(lines.columns.len() as u32, lines.rows.len() as u32),
        channels: Channels { model: ColourModel::Rgb, alpha: None },
        samples: Samples::Bytes(samples),
        orientation,
        colour_tags: colour_tags(file, ImageFormat::Jpeg, &mut decoder),
    };
    Some((raster, upright))
}

/// The upright picture in the file's own kind of pixel, unless that is plain RGB.
pub fn native_pixels(file: &[u8], format: ImageFormat, reserved_bytes: u64) -> Result<Option<DynamicImage>> {
    let mut decoder = open(file, format, reserved_bytes).map_err(|cause| refusal(format, cause))?;
    if decoder.color_type() == ColorType::Rgb8 {
        return Ok(None);
    }
    let orientation = orientation(&mut decoder);
    let mut image = DynamicImage::from_decoder(decoder).map_err(|cause| refusal(format, cause))?;
    image.apply_orientation(orientation);
    Ok(Some(image))
}

pub fn read_colour_tags(file: &[u8], format: ImageFormat) -> Result<ColourTags> {
    Ok(colour_tags(file, format, &mut open(file, format, 0).map_err(|cause| refusal(format, cause))?))
}

fn colour_tags(file: &[u8], format: ImageFormat, decoder: &mut impl ImageDecoder) -> ColourTags {
    let chunk = if format == ImageFormat::Png { png_chunk(file, b"cICP") } else { None };
    let cicp = chunk.and_then(<[u8]>::first_chunk).map(|&[primaries, transfer]| Cicp { primaries, transfer });
    ColourTags { icc: decoder.icc_profile().ok().flatten(), cicp }
}

/// The data of a PNG chunk that comes before the pixels. The `image` crate does not expose chunks.
pub fn png_chunk<'a>(file: &'a [u8], name: &[u8; 4]) -> Option<&'a [u8]> {
    // After the signature, each chunk has a length, a name, its data and a checksum.
    let mut rest = file.get(8..)?;
    loop {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let (data, after) = rest.get(8..)?.split_at_checked(length)?;
        match &rest[4..8] {
            b"IDAT" => return None,
            found if found == name => return Some(data),
            _ => rest = after.get(4..)?,
        }
    }
}

fn open(file: &[u8], format: ImageFormat, pixel_bytes: u64) -> ImageResult<impl ImageDecoder> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(pixel_bytes.saturating_add(SPARE_BYTES));
    let mut reader = ImageReader::with_format(Cursor::new(file), format);
    reader.limits(limits);
    reader.into_decoder()
}

/// Whether the file is whole. The JPEG and WebP decoders fill in what a truncated file lacks, and a model would then
/// find nothing there.
pub fn is_complete(file: &[u8], format: ImageFormat, size: Size) -> bool {
    match format {
        ImageFormat::Jpeg => jpeg::is_complete(file, size),
        // The length after "RIFF" counts from the ninth byte, and may include a byte of padding.
        ImageFormat::WebP => {
            file.as_chunks().0.get(1).is_some_and(|&length| u32::from_le_bytes(length) as usize + 7 <= file.len())
        }
        _ => true,
    }
}

/// Broken metadata is no reason to refuse good pixels.
fn orientation(decoder: &mut impl ImageDecoder) -> Orientation {
    // Many writers copy JPEG's "Exif" prefix into WebP and PNG, where `image` does not expect it.
    let exif = decoder.exif_metadata().ok().flatten().unwrap_or_default();
    let prefixed = exif.strip_prefix(b"Exif\0\0").and_then(Orientation::from_exif_chunk);
    prefixed.or_else(|| decoder.orientation().ok()).unwrap_or(Orientation::NoTransforms)
}

fn refusal(format: ImageFormat, cause: ImageError) -> Error {
    let format = FileFormat::Common(format);
    match cause {
        ImageError::Unsupported(cause) => format.unsupported(cause),
        ImageError::Limits(_) => format.too_much_memory(),
        _ => format.damaged(cause),
    }
}
