//! HEIC and AVIF, which share the HEIF container. libheif reads them, and is loaded when the first one comes.

use image::metadata::Orientation;

use super::colour::{Alpha, Channels, ColourModel};
use super::file_format::FileFormat;
use super::heif_boxes::source_items;
use super::levels::Scale;
use super::raster::{Dimensions, Raster, Samples};
use crate::codec::libheif::{Failure, Libheif, Photo, Pixels};
use crate::error::{Error, Result};

/// The working memory for each pixel of 8-bit samples: the codec's frames, libheif's planes, its rotated and converted
/// copies, and our own copy. Deeper samples take twice as much.
const BYTES_PER_PIXEL: u64 = 20;
/// A grid's tiles, and the codec's blocks, may reach this many pixels past the picture.
const OVERHANG: u32 = 1024;

// These are values of `enum heif_error_code`.
const UNSUPPORTED_FILETYPE: i32 = 3;
const UNSUPPORTED_FEATURE: i32 = 4;
const MEMORY_ALLOCATION_ERROR: i32 = 6;
const PLUGIN_LOADING_ERROR: i32 = 11;
// These are values of `enum heif_suberror_code`.
/// The primaries, the transfer or the matrix is unknown, or the container and the codec disagree on them. Every pixel
/// is still decoded.
const COLOUR_DESCRIPTION_WARNINGS: [i32; 4] = [133, 134, 135, 152];
const UNSUPPORTED_CODEC: i32 = 3000;

pub fn measure(file: &[u8], format: FileFormat) -> Result<Dimensions> {
    let photo = open(file, format)?;
    let sample_bytes = if photo.is_deep() { 2 } else { 1 };
    let pixel_bytes = most_pixels(&photo).saturating_mul(BYTES_PER_PIXEL * sample_bytes);
    // libheif copies the compressed data, and so does the codec.
    Ok(Dimensions { size: photo.size(), reading_bytes: pixel_bytes.saturating_add(2 * file.len() as u64) })
}

pub fn read(file: &[u8], format: FileFormat) -> Result<Raster> {
    let photo = open(file, format)?;
    let longer_side = photo.coded_size().width.max(photo.coded_size().height);
    // Some versions of libheif square the limit in a 32-bit integer.
    let max_side = longer_side.saturating_add(OVERHANG).min(i32::MAX.isqrt() as u32) as u16;
    let (pixels, warnings) = photo.decode(max_side).map_err(|failure| refusal(format, failure))?;
    if warnings.iter().any(|warning| !COLOUR_DESCRIPTION_WARNINGS.contains(&warning.subcode)) {
        return Err(format.damaged("a part of it cannot be decoded"));
    }
    let pixels = pixels.filter(|pixels| pixels.size.pixels() <= most_pixels(&photo));
    let Pixels { size, bits, bytes } = pixels.ok_or_else(|| format.damaged("its pixels do not fit its header"))?;

    let samples = if photo.is_deep() {
        let words = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes);
        Samples::Words(words.collect(), Scale::of_bits(bits))
    } else {
        Samples::Bytes(bytes)
    };
    let alpha = if photo.is_premultiplied() { Alpha::Premultiplied } else { Alpha::Straight };
    let channels = Channels { model: ColourModel::Rgb, alpha: photo.has_alpha().then_some(alpha) };
    // libheif has turned the picture as the container says. The Exif tag only repeats that.
    Ok(Raster { size, channels, samples, orientation: Orientation::NoTransforms, colour_tags: photo.colour_tags() })
}

/// Some writers do not mark a grid's tiles as hidden, and libheif then lists them as pictures.
pub fn has_more_pictures(file: &[u8], format: FileFormat) -> bool {
    let parts = source_items(file);
    FileFormat::has_brand(file, &[b"msf1", b"avis"])
        || open(file, format).is_ok_and(|photo| photo.other_pictures().iter().any(|id| !parts.contains(id)))
}

pub fn open(file: &[u8], format: FileFormat) -> Result<Photo<'_>> {
    let libheif = Libheif::get().ok_or_else(|| {
        format.needs("libheif 1.13 or later: install it (`apt install libheif1`, `brew install libheif`) and restart")
    })?;
    libheif.open(file).map_err(|failure| refusal(format, failure))
}

fn most_pixels(photo: &Photo) -> u64 {
    photo.size().pixels().max(photo.coded_size().pixels())
}

fn refusal(format: FileFormat, failure: Failure) -> Error {
    match (failure.code, failure.subcode) {
        (PLUGIN_LOADING_ERROR, _) | (_, UNSUPPORTED_CODEC) => {
            let plugin = if format == FileFormat::Avif { "dav1d" } else { "libde265" };
            format.needs(&format!(
                "libheif's decoder for it: install that (`apt install libheif-plugin-{plugin}`) and restart"
            ))
        }
        (UNSUPPORTED_FILETYPE | UNSUPPORTED_FEATURE, _) => format.unsupported(failure.message),
        (MEMORY_ALLOCATION_ERROR, _) => format.too_much_memory(),
        _ => format.damaged(failure.message),
    }
}
