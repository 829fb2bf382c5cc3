//! One page of a TIFF, read in one piece.

use std::io::Cursor;

use image::metadata::Orientation;
use tiff::tags::{SampleFormat, Tag};

use super::chunk;
use super::mosaic::Mosaic;
use super::pages::companions;
use super::tags::Tags;
use crate::codec::decode::file_format::FileFormat;
use crate::codec::decode::raster::{Dimensions, Raster};
use crate::error::Result;
use crate::read_at::ReadAt;
use crate::{Mask, Window};

/// The most bytes that are read and decompressed for one page. Chunks may overlap in the file and reach far past the
/// picture, so neither the file's size nor the picture's bounds the work.
const MAX_PROCESSED_BYTES: u64 = u32::MAX as u64;

pub fn measure(file: &dyn ReadAt, directory: u64) -> Result<Dimensions> {
    let mosaic = Mosaic::new(&mut Tags::read(file, directory)?)?;
    let storage = &mosaic.storage;
    let for_each_pixel = |bytes: usize| storage.size.pixels().saturating_mul(bytes as u64);
    let channels = mosaic.channels.count();
    let sample_bytes = match (storage.sample_format, storage.bits) {
        (SampleFormat::Uint, ..=8) => 1,
        (SampleFormat::Uint, ..=16) => 2,
        _ => 4,
    };
    let longest = mosaic.stored_lengths(file).max().unwrap_or(0);
    // Besides the samples, memory first holds one chunk at a time, and later the 8-bit samples and the RGB.
    let beside = chunk::working_bytes(storage, longest).max(for_each_pixel(channels + 3));
    // The `tiff` crate and this folder each hold every chunk's place.
    let places = 2 * size_of_val(&storage.chunks[..]) as u64;
    let reading_bytes = for_each_pixel(channels * sample_bytes).saturating_add(beside).saturating_add(places);
    Ok(Dimensions { size: storage.size, reading_bytes })
}

/// The page's raster, and the pixels that have data (`None` if all do).
pub fn read(file: &[u8], directory: u64) -> Result<(Raster, Option<Mask>)> {
    let mut tags = Tags::read(&file, directory)?;
    let mosaic = Mosaic::new(&mut tags)?;
    let whole = Window::whole(mosaic.storage.size);
    // Broken metadata is no reason to refuse good pixels.
    let orientation = tags.number_or(Tag::Orientation, 1).ok().and_then(Orientation::from_exif);
    let raster = Raster { orientation: orientation.unwrap_or(Orientation::NoTransforms), ..read_whole(&mosaic, file)? };
    if raster.orientation != Orientation::NoTransforms {
        return Ok((raster, None));
    }
    let mut data_area = mosaic.data_area(whole, &raster);
    let mask = companions(Cursor::new(file), directory).into_iter().find(|other| other.is_mask && !other.is_reduced);
    if let Some(mask) = mask {
        let mask = Mosaic::new(&mut Tags::read(&file, mask.offset)?)?;
        if mask.is_mask_of(&mosaic) {
            data_area = data_area.intersection(&read_whole(&mask, file)?.nonzero_pixels());
        }
    }
    Ok((raster, Some(data_area).filter(|area| area.area() < whole.size.pixels())))
}

fn read_whole(mosaic: &Mosaic, file: &[u8]) -> Result<Raster> {
    let each = mosaic.stored_lengths(&file).map(|length| length.saturating_add(mosaic.storage.chunk_bytes()));
    if each.fold(0, u64::saturating_add) > MAX_PROCESSED_BYTES {
        return Err(FileFormat::Tiff.too_much_memory());
    }
    mosaic.read(Window::whole(mosaic.storage.size), &|index| mosaic.decompress(&file, index))
}
