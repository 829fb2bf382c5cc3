//! NumPy's arrays as pictures.

use std::borrow::Cow;

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use ndarray::{ArrayView3, Axis};
use seggate::embedding::{Embedded, StillSource};
use seggate_vision::error::{Code, Result};
use seggate_vision::{Picture, Size};

/// Each array is (height, width, channels), with any strides. `is_bgr` is the order of its first three channels.
pub fn from_bytes(array: ArrayView3<u8>, is_bgr: bool, model: &Embedded) -> Result<StillSource> {
    let size = checked_size(&array, model)?;
    let rgb = match array.dim().2 {
        1 => array.iter().flat_map(|&grey| [grey; 3]).collect(),
        3 => packed_rgb(array, is_bgr),
        _ => return as_png(&in_rgb_order(array, is_bgr), size, ExtendedColorType::Rgba8),
    };
    Picture::from_rgb(size, rgb).map(StillSource::pixels).ok_or_else(|| misfit(&array))
}

pub fn from_words(array: ArrayView3<u16>, is_bgr: bool, model: &Embedded) -> Result<StillSource> {
    let size = checked_size(&array, model)?;
    let colour = match array.dim().2 {
        1 => ExtendedColorType::L16,
        3 => ExtendedColorType::Rgb16,
        _ => ExtendedColorType::Rgba16,
    };
    let bytes: Vec<u8> = in_rgb_order(array, is_bgr).into_iter().flat_map(u16::to_ne_bytes).collect();
    as_png(&bytes, size, colour)
}

/// A view or a memory map may be far larger than the memory, so the limit is checked before anything is copied.
fn checked_size<T>(array: &ArrayView3<T>, model: &Embedded) -> Result<Size> {
    let (height, width, channels) = array.dim();
    let sides = u32::try_from(width).ok().zip(u32::try_from(height).ok());
    let sides = sides.filter(|_| !array.is_empty() && [1, 3, 4].contains(&channels));
    let size = sides.map(|(width, height)| Size::new(width, height)).ok_or_else(|| misfit(array))?;
    model.check_size(size).map(|()| size)
}

fn misfit<T>(array: &ArrayView3<T>) -> seggate_vision::error::Error {
    let why = "a picture is (height, width) or (height, width, channels) with 1, 3 or 4 channels, and is not empty";
    Code::UnsupportedPicture.because(format!("the array has the shape {:?}, but {why}", array.dim()))
}

/// Deep and transparent pixels go through the decoder, which is the one place that knows what `levels` and a white
/// background make of them.
fn as_png(samples: &[u8], size: Size, colour: ExtendedColorType) -> Result<StillSource> {
    let mut file = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut file, CompressionType::Uncompressed, FilterType::NoFilter);
    let written = encoder.write_image(samples, size.width, size.height, colour);
    written.map(|()| StillSource::bytes(file)).map_err(|cause| Code::UnsupportedPicture.because(cause.to_string()))
}

fn in_rgb_order<T: Copy>(array: ArrayView3<T>, is_bgr: bool) -> Vec<T> {
    let (mut samples, channels): (Vec<T>, _) = (array.iter().copied().collect(), array.dim().2);
    if is_bgr && channels >= 3 {
        samples.chunks_exact_mut(channels).for_each(|pixel| pixel.swap(0, 2));
    }
    samples
}

/// The usual frame has three channels in rows that lie in one piece, also after a crop or `frame[..., ::-1]`.
fn packed_rgb(mut array: ArrayView3<u8>, mut is_bgr: bool) -> Vec<u8> {
    if array.strides()[2] < 0 {
        array.invert_axis(Axis(2));
        is_bgr = !is_bgr;
    }
    let mut rgb = Vec::with_capacity(array.len());
    for row in array.outer_iter() {
        let samples = row.as_slice().map_or_else(|| row.iter().copied().collect(), Cow::Borrowed);
        if is_bgr {
            extend_from_bgr(&mut rgb, &samples);
        } else {
            rgb.extend_from_slice(&samples);
        }
    }
    rgb
}

/// The compiler turns a block of 16 pixels into a few shuffles, which is three times as fast as swapping in place.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn extend_from_bgr(rgb: &mut Vec<u8>, bgr: &[u8]) {
    let mirrored_in_pixel = |index: usize| index + 2 - 2 * (index % 3);
    let (blocks, rest) = bgr.as_chunks::<48>();
    for block in blocks {
        let swapped: [u8; 48] = std::array::from_fn(|index| block[mirrored_in_pixel(index)]);
        rgb.extend_from_slice(&swapped);
    }
    rgb.extend((0..rest.len()).map(|index| rest[mirrored_in_pixel(index)]));
}
