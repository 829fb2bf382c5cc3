//! Joins a TIFF's chunks into one raster of the bands that are shown.

use half::f16;
use image::metadata::Orientation;
use tiff::tags::{SampleFormat, Tag};

use super::bands::Bands;
use super::chunk;
use super::storage::{ByteRange, Storage};
use super::tags::Tags;
use crate::codec::colour_space::ColourTags;
use crate::codec::decode::file_format::FileFormat;
use crate::codec::decode::levels::Scale;
use crate::codec::decode::raster::{Dimensions, Raster, Samples};
use crate::error::Result;

/// Chunks may overlap in the file and reach far past the picture, so neither size bounds the work. This does.
const MAX_PROCESSED_BYTES: u64 = u32::MAX as u64;

struct Mosaic<'a> {
    file: &'a [u8],
    storage: Storage,
    bands: Bands,
}

pub fn measure(file: &[u8], directory: u64) -> Result<Dimensions> {
    let mosaic = Mosaic::new(file, &mut Tags::read(file, directory)?)?;
    let storage = &mosaic.storage;
    let for_each_pixel = |bytes: usize| storage.size.pixels().saturating_mul(bytes as u64);
    let channels = mosaic.bands.channels.count();
    let sample_bytes = match (storage.sample_format, storage.bits) {
        (SampleFormat::Uint, ..=8) => 1,
        (SampleFormat::Uint, ..=16) => 2,
        _ => 4,
    };
    let longest = mosaic.stored_lengths().max().unwrap_or(0);
    // Beside the samples lies first one chunk at a time, and then their 8-bit form and RGB.
    let beside = chunk::working_bytes(storage, longest).max(for_each_pixel(channels + 3));
    // The `tiff` crate and this folder each hold every chunk's place.
    let places = 2 * size_of_val(&storage.chunks[..]) as u64;
    let reading_bytes = for_each_pixel(channels * sample_bytes).saturating_add(beside).saturating_add(places);
    Ok(Dimensions { size: storage.size, reading_bytes })
}

pub fn read(file: &[u8], directory: u64) -> Result<Raster> {
    let mut tags = Tags::read(file, directory)?;
    let mosaic = Mosaic::new(file, &mut tags)?;
    mosaic.check_work()?;
    let samples = mosaic.samples(tags.text(Tag::GdalNodata).trim().parse().ok())?;
    // Broken metadata is no reason to refuse good pixels.
    let orientation = tags.number_or(Tag::Orientation, 1).ok().and_then(Orientation::from_exif);
    let orientation = orientation.unwrap_or(Orientation::NoTransforms);
    let colour_tags = ColourTags { icc: tags.icc_profile(), cicp: None };
    Ok(Raster { colour_tags, size: mosaic.storage.size, channels: mosaic.bands.channels, samples, orientation })
}

impl<'a> Mosaic<'a> {
    fn new(file: &'a [u8], tags: &mut Tags) -> Result<Self> {
        let storage = Storage::read(tags)?;
        let bands = Bands::read(tags, &storage)?;
        Ok(Self { file, storage, bands })
    }

    /// The number of bytes that is copied for each chunk.
    fn stored_lengths(&self) -> impl Iterator<Item = u64> {
        let length = |&place| self.storage.stored(self.file, place).len() + self.storage.jpeg_tables.len();
        self.storage.chunks.iter().map(length).map(|length| length as u64)
    }

    fn check_work(&self) -> Result<()> {
        let each = self.stored_lengths().map(|length| length.saturating_add(self.storage.chunk_bytes()));
        if each.fold(0, u64::saturating_add) > MAX_PROCESSED_BYTES {
            return Err(FileFormat::Tiff.too_much_memory());
        }
        Ok(())
    }

    fn samples(&self, no_data: Option<f32>) -> Result<Samples> {
        let bits = self.storage.bits;
        let fill = no_data.unwrap_or(0.0);
        let scale = match self.storage.sample_format {
            SampleFormat::IEEEFP => Scale { white: None, no_data },
            SampleFormat::Int => Scale { no_data, ..Scale::of_bits(bits - 1) },
            _ => Scale { no_data, ..Scale::of_bits(bits) },
        };
        let words = |values| Samples::Words(values, scale);
        let floats = |values| Samples::Floats(values, scale);
        match (self.storage.sample_format, bits) {
            (SampleFormat::Uint, ..8) => {
                let widen = |value: u16| (u32::from(value) * 255 / ((1 << bits) - 1)) as u8;
                self.join(widen(fill as u16), |row, index| widen(packed(row, index, bits))).map(Samples::Bytes)
            }
            (SampleFormat::Uint, 8) => self.join(fill as u8, |row, index| row[index]).map(Samples::Bytes),
            (SampleFormat::Uint, 9..16) => self.join(fill as u16, |row, index| packed(row, index, bits)).map(words),
            (SampleFormat::Uint, 16) => self.join_whole(fill as u16, u16::from_ne_bytes).map(words),
            (SampleFormat::Uint, _) => self.join_whole(fill, |bytes| u32::from_ne_bytes(bytes) as f32).map(floats),
            (SampleFormat::Int, 8) => self.join_whole(fill, |bytes| i8::from_ne_bytes(bytes).into()).map(floats),
            (SampleFormat::Int, 16) => self.join_whole(fill, |bytes| i16::from_ne_bytes(bytes).into()).map(floats),
            (SampleFormat::Int, _) => self.join_whole(fill, |bytes| i32::from_ne_bytes(bytes) as f32).map(floats),
            (_, 16) => self.join_whole(fill, |bytes| f16::from_ne_bytes(bytes).into()).map(floats),
            (_, 32) => self.join_whole(fill, f32::from_ne_bytes).map(floats),
            _ => self.join_whole(fill, |bytes| f64::from_ne_bytes(bytes) as f32).map(floats),
        }
    }

    /// Joins samples of `N` whole bytes.
    fn join_whole<T: Copy, const N: usize>(&self, fill: T, value: impl Fn([u8; N]) -> T) -> Result<Vec<T>> {
        self.join(fill, |row, index| value(row.as_chunks().0[index]))
    }

    /// `sample` reads a chunk's row at an index. `fill` stands for the chunks that a sparse file leaves out.
    fn join<T: Copy>(&self, fill: T, sample: impl Fn(&[u8], usize) -> T) -> Result<Vec<T>> {
        let storage = &self.storage;
        let channels = self.bands.channels.count();
        let line_length = storage.size.width as usize * channels;
        let mut joined = vec![fill; line_length * storage.size.height as usize];

        for (plane, places) in storage.chunks.chunks(storage.chunks_per_plane()).enumerate() {
            let band_mappings = self.band_mappings(plane);
            let is_needed = |place: &ByteRange| !band_mappings.is_empty() && (place.offset, place.length) != (0, 0);
            for (index, &place) in places.iter().enumerate().filter(|(_, place)| is_needed(place)) {
                let left = index % storage.chunks_across() * storage.chunk_size.width as usize;
                let top = index / storage.chunks_across() * storage.chunk_size.height as usize;
                let rows = storage.chunk_size.height.min(storage.size.height - top as u32);
                let chunk = chunk::decompress(storage, storage.stored(self.file, place), rows)?;

                let lines = joined[top * line_length..].chunks_exact_mut(line_length).take(rows as usize);
                for (line, row) in lines.zip(chunk.chunks_exact(storage.row_bytes() as usize)) {
                    for &BandMapping { band, channel } in &band_mappings {
                        let pixels = line[left * channels..].chunks_exact_mut(channels);
                        for (column, pixel) in pixels.take(storage.chunk_size.width as usize).enumerate() {
                            pixel[channel] = sample(row, column * storage.bands_per_chunk() + band);
                        }
                    }
                }
            }
        }
        Ok(joined)
    }

    /// What is taken from the chunks of one plane. A file that is not planar has only plane 0, with all bands.
    fn band_mappings(&self, plane: usize) -> Vec<BandMapping> {
        let held = plane..plane + self.storage.bands_per_chunk();
        let sources = self.bands.sources.iter().enumerate().filter(|(_, band)| held.contains(*band));
        sources.map(|(channel, band)| BandMapping { band: band - plane, channel }).collect()
    }
}

/// One band of a chunk, and the raster's channel that it goes to.
struct BandMapping {
    band: usize,
    channel: usize,
}

/// The sample at `index` in a row of samples of up to 15 bits, which therefore lies within three bytes.
fn packed(row: &[u8], index: usize, bits: u8) -> u16 {
    let start = index * usize::from(bits);
    let byte = |offset: usize| row.get(start / 8 + offset).copied().unwrap_or(0);
    let window = u32::from_be_bytes([byte(0), byte(1), byte(2), 0]);
    (window << (start % 8) >> (32 - bits)) as u16
}
