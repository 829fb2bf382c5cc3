//! Joins a TIFF's chunks into one raster of the bands that are shown.

use std::sync::Arc;

use half::f16;
use image::metadata::Orientation;
use tiff::tags::{SampleFormat, Tag};

use super::bands::{Bands, is_map};
use super::chunk;
use super::storage::Storage;
use super::tags::Tags;
use crate::codec::colour_space::ColourTags;
use crate::codec::decode::colour::{Alpha, Channels};
use crate::codec::decode::levels::Scale;
use crate::codec::decode::raster::{Raster, Samples};
use crate::error::{Result, unreadable};
use crate::geo::PixelSidecars;
use crate::read_at::ReadAt;
use crate::warning::Warning;
use crate::{Mask, Size, Window};

/// A strip's or a tile's samples, decompressed.
pub type Chunk = Arc<Vec<u8>>;

/// One of a TIFF's pictures: a page, an overview or a mask.
pub struct Mosaic {
    pub storage: Storage,
    pub channels: Channels,
    /// The file's band for each channel.
    sources: Vec<usize>,
    /// The value that marks a sample as unmeasured.
    pub no_data: Option<f32>,
    is_map: bool,
    pub icc_profile: Option<Vec<u8>>,
    /// Why the bands that are shown may be the wrong ones.
    pub warning: Option<Warning>,
}

/// One window of a mosaic, and where its chunks come from.
struct Part<'a> {
    mosaic: &'a Mosaic,
    window: Window,
    chunk: &'a dyn Fn(usize) -> Result<Chunk>,
}

impl Mosaic {
    pub fn new(tags: &mut Tags, sidecars: &PixelSidecars) -> Result<Self> {
        let storage = Storage::read(tags)?;
        let Bands { channels, sources, warning } = Bands::read(tags, &storage, &sidecars.bands)?;
        let colour_bands = sources.iter().copied().take(channels.model.channel_count());
        let no_data = sidecars.bands.no_data(colour_bands).or_else(|| tags.text(Tag::GdalNodata).trim().parse().ok());
        let is_map = sidecars.is_map || is_map(tags);
        Ok(Self { storage, channels, sources, no_data, is_map, icc_profile: tags.icc_profile(), warning })
    }

    /// The number of bytes that is copied for each chunk.
    pub fn stored_lengths(&self, file: &dyn ReadAt) -> impl Iterator<Item = u64> {
        let (storage, file_length) = (&self.storage, file.length());
        storage
            .chunks
            .iter()
            .map(move |&place| storage.stored_length(place, file_length) + storage.jpeg_tables.len() as u64)
    }

    /// The chunk at this index must not be missing.
    pub fn decompress(&self, file: &dyn ReadAt, index: usize) -> Result<Chunk> {
        let (storage, place) = (&self.storage, self.storage.chunks[index]);
        let stored = file.range(place.offset, storage.stored_length(place, file.length())).map_err(unreadable)?;
        chunk::decompress(storage, &stored, storage.window_of(index).size.height).map(Arc::new)
    }

    /// Reads one window. `chunk` gives the decompressed chunk at an index.
    pub fn read(&self, window: Window, chunk: &dyn Fn(usize) -> Result<Chunk>) -> Result<Raster> {
        Ok(Raster {
            size: window.size,
            channels: self.channels.clone(),
            samples: Part { mosaic: self, window, chunk }.samples()?,
            orientation: Orientation::NoTransforms,
            colour_tags: ColourTags { icc: self.icc_profile.clone(), cicp: None },
        })
    }

    /// Whether the file holds any chunk of this window.
    pub fn has_chunks_in(&self, window: Window) -> bool {
        self.storage.chunks_in(window).any(|index| self.is_stored(index))
    }

    /// The pixels of a window that have data, in the window's own coordinates.
    pub fn data_area(&self, window: Window, raster: &Raster) -> Mask {
        let measured = raster.measured_pixels(self.no_data, self.channels.alpha == Some(Alpha::NoData));
        if self.storage.chunks_in(window).all(|index| self.is_stored(index)) {
            return measured;
        }
        let stored = self.storage.chunks_in(window).filter(|&index| self.is_stored(index));
        let parts = stored.filter_map(|index| self.storage.window_of(index).shared_with(window));
        measured.intersection(&Mask::of_windows(parts.map(|part| Window {
            x: part.x - window.x,
            y: part.y - window.y,
            ..part
        })))
    }

    /// Gives an overview the band meanings, no-data value and profile of its `page`. The colour model stays, since the
    /// overview may have another compression.
    pub fn adopt_bands_of(&mut self, page: &Self) {
        if self.channels.model.channel_count() == page.channels.model.channel_count() {
            self.channels.alpha = page.channels.alpha;
            self.sources.clone_from(&page.sources);
        }
        self.no_data = page.no_data;
        self.icc_profile.clone_from(&page.icc_profile);
    }

    pub fn is_mask_of(&self, picture: Size) -> bool {
        let Storage { size, band_count, bits, sample_format, .. } = self.storage;
        size == picture && band_count == 1 && bits <= 8 && sample_format == SampleFormat::Uint
    }

    /// Whether the file holds this chunk of the first plane, or the same of any other.
    fn is_stored(&self, index: usize) -> bool {
        (0..self.storage.planes())
            .any(|plane| !self.storage.is_missing(plane * self.storage.chunks_per_plane() + index))
    }
}

impl Part<'_> {
    fn samples(&self) -> Result<Samples> {
        let Mosaic { ref storage, no_data, is_map, .. } = *self.mosaic;
        let bits = storage.bits;
        let fill = no_data.unwrap_or(0.0);
        let scale = match storage.sample_format {
            SampleFormat::IEEEFP => Scale { white: None, no_data, is_map, used: None },
            SampleFormat::Int => Scale { no_data, is_map, ..Scale::of_bits(bits - 1) },
            _ => Scale { no_data, is_map, ..Scale::of_bits(bits) },
        };
        let words = |values| Samples::Words(values, scale);
        let floats = |values| Samples::Floats(values, scale);
        match (storage.sample_format, bits) {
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
        let (storage, window) = (&self.mosaic.storage, self.window);
        let channels = self.mosaic.channels.count();
        let line_length = window.size.width as usize * channels;
        let mut joined = vec![fill; line_length * window.size.height as usize];
        for plane in 0..storage.planes() {
            let band_mappings = self.band_mappings(plane);
            let indices = storage.chunks_in(window).map(|index| plane * storage.chunks_per_plane() + index);
            for index in indices.filter(|&index| !band_mappings.is_empty() && !storage.is_missing(index)) {
                let place = storage.window_of(index);
                let Some(Window { x, y, size }) = place.shared_with(window) else { continue };
                let chunk = (self.chunk)(index)?;
                let rows = chunk.chunks_exact(storage.row_bytes() as usize).skip((y - place.y) as usize);
                let lines = joined.chunks_exact_mut(line_length).skip((y - window.y) as usize);
                for (line, row) in lines.zip(rows).take(size.height as usize) {
                    let pixels = &mut line[(x - window.x) as usize * channels..][..size.width as usize * channels];
                    for &BandMapping { band, channel } in &band_mappings {
                        for (pixel, column) in pixels.chunks_exact_mut(channels).zip((x - place.x) as usize..) {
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
        let held = plane..plane + self.mosaic.storage.bands_per_chunk();
        let sources = self.mosaic.sources.iter().enumerate().filter(|(_, band)| held.contains(*band));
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
