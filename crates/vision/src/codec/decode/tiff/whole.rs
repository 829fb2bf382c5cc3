//! One page of a TIFF, read in one piece.

use std::io::Cursor;

use image::metadata::Orientation;
use tiff::tags::{SampleFormat, Tag};

use super::chunk;
use super::mosaic::Mosaic;
use super::pages::{companions, first_page};
use super::tags::Tags;
use crate::codec::decode::file_format::FileFormat;
use crate::codec::decode::raster::{Dimensions, Page, Raster};
use crate::error::{Error, Result};
use crate::geo::PixelSidecars;
use crate::read_at::{ReadAt, Reader};
use crate::{Mask, Size, Window};

/// The most bytes that are read and decompressed for one page. Chunks may overlap in the file and reach far past the
/// picture, so neither the file's size nor the picture's bounds the work.
const MAX_PROCESSED_BYTES: u64 = u32::MAX as u64;
/// A tile of a mask may reach past a small picture, by up to this many bytes.
const SPARE_MASK_BYTES: u64 = 16 << 20;

pub fn measure(file: &dyn ReadAt, directory: u64) -> Result<Dimensions> {
    let mosaic = Mosaic::new(&mut Tags::read(file, directory)?, &PixelSidecars::default())?;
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

pub fn read(file: &[u8], directory: u64, sidecars: &PixelSidecars) -> Result<Page> {
    let mut tags = Tags::read(&file, directory)?;
    let mosaic = Mosaic::new(&mut tags, sidecars)?;
    // Broken metadata is no reason to refuse good pixels.
    let orientation = tags.number_or(Tag::Orientation, 1).ok().and_then(Orientation::from_exif);
    let raster =
        Raster { orientation: orientation.unwrap_or(Orientation::NoTransforms), ..read_whole(&mosaic, &file)? };
    let mut data_area = mosaic.data_area(Window::whole(raster.size), &raster);
    let mask = companions(Cursor::new(file), directory).into_iter().find(|other| other.is_mask && !other.is_reduced);
    if let Some(mask) = mask
        && let Some(unmasked) = read_mask(&file, mask.offset, raster.size)?
    {
        data_area = data_area.intersection(&unmasked);
    }
    Ok(Page { raster, data_area: Some(data_area), warning: mosaic.warning })
}

/// The pixels that GDAL's `.msk` marks as valid, or `None` if the file is no mask for a picture of this size.
pub fn read_mask_file(file: &dyn ReadAt, picture: Size) -> Result<Option<Mask>> {
    first_page(Reader::new(file)).and_then(|page| read_mask(file, page, picture)).map_err(of_mask_file)
}

/// Names the `.msk` in an error, which would otherwise seem to be about the picture.
pub fn of_mask_file(error: Error) -> Error {
    error.code.because(format!("the picture's .msk cannot be read: {}", error.message))
}

fn read_mask(file: &dyn ReadAt, directory: u64, picture: Size) -> Result<Option<Mask>> {
    let mask = Mosaic::new(&mut Tags::read(file, directory)?, &PixelSidecars::default())?;
    if !mask.is_mask_of(picture) {
        return Ok(None);
    }
    // Only the picture's memory was reserved.
    let longest = mask.stored_lengths(file).max().unwrap_or(0).max(mask.storage.chunk_bytes());
    if longest > 2 * picture.pixels() + SPARE_MASK_BYTES {
        return Err(FileFormat::Tiff.too_much_memory());
    }
    Ok(Some(read_whole(&mask, file)?.nonzero_pixels()))
}

fn read_whole(mosaic: &Mosaic, file: &dyn ReadAt) -> Result<Raster> {
    let each = mosaic.stored_lengths(file).map(|length| length.saturating_add(mosaic.storage.chunk_bytes()));
    if each.fold(0, u64::saturating_add) > MAX_PROCESSED_BYTES {
        return Err(FileFormat::Tiff.too_much_memory());
    }
    mosaic.read(Window::whole(mosaic.storage.size), &|index| mosaic.decompress(file, index))
}
