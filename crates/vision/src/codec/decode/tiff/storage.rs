//! How a TIFF's samples are stored: their type, their compression, and the chunks that hold them.

use tiff::tags::{ByteOrder, CompressionMethod, SampleFormat, Tag};

use super::tags::Tags;
use crate::codec::decode::file_format::FileFormat;
use crate::error::Result;
use crate::{Size, Window};

const NO_PREDICTOR: u16 = 1;
const SEPARATE_PLANES: u16 = 2;
const LOWEST_BIT_FIRST: u16 = 2;

pub struct Storage {
    pub size: Size,
    pub band_count: usize,
    /// Whether each band has chunks of its own. Otherwise a pixel's bands lie side by side.
    pub planar: bool,
    pub sample_format: SampleFormat,
    pub bits: u8,
    pub byte_order: ByteOrder,
    pub compression: CompressionMethod,
    pub predictor: u16,
    /// Whether the bits of each stored byte are in reverse order, as from a fax machine.
    pub reversed_bits: bool,
    /// A JPEG without a picture, whose tables all chunks share; or nothing.
    pub jpeg_tables: Vec<u8>,
    /// Tiles at the right and bottom edges have this size too, and reach past the picture.
    pub chunk_size: Size,
    /// Where the chunks are in the file, in the order plane, row, column.
    pub chunks: Vec<ByteRange>,
}

/// A range of the file's bytes.
#[derive(Clone, Copy)]
pub struct ByteRange {
    pub offset: u64,
    pub length: u64,
}

impl Storage {
    pub fn read(tags: &mut Tags) -> Result<Self> {
        let size = Size::new(tags.number_or(Tag::ImageWidth, 0)?, tags.number_or(Tag::ImageLength, 0)?);
        let tiled = tags.has(Tag::TileOffsets);
        let chunk_size = if tiled {
            Size::new(tags.number_or(Tag::TileWidth, 0)?, tags.number_or(Tag::TileLength, 0)?)
        } else {
            Size::new(size.width, tags.number_or(Tag::RowsPerStrip, u32::MAX)?.min(size.height))
        };
        let offsets = tags.numbers(if tiled { Tag::TileOffsets } else { Tag::StripOffsets })?;
        let lengths = tags.numbers(if tiled { Tag::TileByteCounts } else { Tag::StripByteCounts })?;

        let compression = compression(tags)?;
        let sample_format = match SampleFormat::from_u16_exhaustive(tags.number_or(Tag::SampleFormat, 1)?) {
            SampleFormat::Void => SampleFormat::Uint,
            format => format,
        };
        // As in libtiff, the tag means nothing with any other compression.
        let predicts = {
            use CompressionMethod::{Deflate, LZW, OldDeflate, ZSTD};
            matches!(compression, LZW | Deflate | OldDeflate | ZSTD)
        };
        if let Some(predictor) = tags.unknown_predictor.filter(|_| predicts) {
            return Err(FileFormat::Tiff.unsupported(format_args!("predictor {predictor}")));
        }
        let storage = Self {
            size,
            band_count: tags.number_or(Tag::SamplesPerPixel, 1u16)?.into(),
            planar: tags.number_or(Tag::PlanarConfiguration, 1)? == SEPARATE_PLANES,
            sample_format,
            bits: tags.number_or(Tag::BitsPerSample, 1)?,
            byte_order: tags.byte_order(),
            compression,
            predictor: if predicts { tags.number_or(Tag::Predictor, NO_PREDICTOR)? } else { NO_PREDICTOR },
            reversed_bits: tags.number_or(Tag::FillOrder, 1)? == LOWEST_BIT_FIRST,
            jpeg_tables: tags.numbers(Tag::JPEGTables)?,
            chunk_size,
            chunks: offsets.into_iter().zip(lengths).map(|(offset, length)| ByteRange { offset, length }).collect(),
        };
        storage.check().map(|()| storage)
    }

    fn check(&self) -> Result<()> {
        let refuse = |cause: String| Err(FileFormat::Tiff.unsupported(cause));
        let bits = self.bits;
        match (self.sample_format, bits) {
            (SampleFormat::Uint, 1..=16 | 32) | (SampleFormat::Int, 8 | 16 | 32) => {}
            (SampleFormat::IEEEFP, 16 | 32 | 64) => {}
            (SampleFormat::Uint | SampleFormat::Int, _) => return refuse(format!("{bits}-bit integers")),
            (SampleFormat::IEEEFP, _) => return refuse(format!("{bits}-bit floats")),
            _ => return refuse("complex numbers".into()),
        }
        match self.compression {
            CompressionMethod::ModernJPEG | CompressionMethod::WebP if bits != 8 => {
                refuse(format!("JPEG or WebP compression of {bits}-bit samples"))
            }
            CompressionMethod::Fax4 if bits != 1 || self.bands_per_chunk() != 1 => {
                refuse("fax compression of more than black and white".into())
            }
            _ if self.is_packed() && self.predictor != NO_PREDICTOR => refuse(format!("a predictor on {bits} bits")),
            _ if self.chunk_size.pixels() == 0 => Err(FileFormat::Tiff.damaged("its strips or tiles have no size")),
            _ => Ok(()),
        }
    }

    /// Fails if a chunk reaches past the end of a file of this length.
    pub fn check_complete(&self, file_length: u64) -> Result<()> {
        let is_cut = |(index, place): (usize, &ByteRange)| {
            // Some writers give a wrong length for what they have not compressed.
            let length = match self.compression {
                CompressionMethod::None => self.row_bytes().saturating_mul(self.window_of(index).size.height.into()),
                _ => place.length,
            };
            !self.is_missing(index) && place.offset.saturating_add(length) > file_length
        };
        if self.chunks.iter().enumerate().any(is_cut) { Err(FileFormat::Tiff.truncated()) } else { Ok(()) }
    }

    /// Whether samples share bytes. Their highest bit then comes first, in either byte order.
    pub fn is_packed(&self) -> bool {
        !self.bits.is_multiple_of(8)
    }

    pub fn bands_per_chunk(&self) -> usize {
        if self.planar { 1 } else { self.band_count }
    }

    pub fn chunks_across(&self) -> usize {
        self.size.width.div_ceil(self.chunk_size.width) as usize
    }

    pub fn chunks_per_plane(&self) -> usize {
        self.chunks_across() * self.size.height.div_ceil(self.chunk_size.height) as usize
    }

    /// The length of a decompressed chunk's row, which ends on a whole byte.
    pub fn row_bytes(&self) -> u64 {
        (u64::from(self.chunk_size.width) * self.bands_per_chunk() as u64 * u64::from(self.bits)).div_ceil(8)
    }

    pub fn chunk_bytes(&self) -> u64 {
        self.row_bytes().saturating_mul(self.chunk_size.height.into())
    }

    /// How many of a chunk's bytes are read from a file of this length.
    pub fn stored_length(&self, place: ByteRange, file_length: u64) -> u64 {
        // Some writers give a wrong length for what they have not compressed.
        let length = if self.compression == CompressionMethod::None { self.chunk_bytes() } else { place.length };
        length.min(file_length.saturating_sub(place.offset))
    }

    /// The part of the picture that the chunk at this index holds.
    pub fn window_of(&self, index: usize) -> Window {
        let in_plane = index % self.chunks_per_plane();
        let x = (in_plane % self.chunks_across()) as u32 * self.chunk_size.width;
        let y = (in_plane / self.chunks_across()) as u32 * self.chunk_size.height;
        let size =
            Size::new(self.chunk_size.width.min(self.size.width - x), self.chunk_size.height.min(self.size.height - y));
        Window { x, y, size }
    }

    /// The indices of the first plane's chunks that hold a part of this window.
    pub fn chunks_in(&self, Window { x, y, size }: Window) -> impl Iterator<Item = usize> + use<> {
        let touched =
            |start: u32, length: u32, step: u32| (start / step) as usize..(start + length).div_ceil(step) as usize;
        let (columns, across) = (touched(x, size.width, self.chunk_size.width), self.chunks_across());
        touched(y, size.height, self.chunk_size.height)
            .flat_map(move |row| columns.clone().map(move |column| row * across + column))
    }

    /// Whether a sparse file leaves this chunk out.
    pub fn is_missing(&self, index: usize) -> bool {
        self.chunks.get(index).is_none_or(|place| (place.offset, place.length) == (0, 0))
    }

    pub fn planes(&self) -> usize {
        self.band_count / self.bands_per_chunk()
    }
}

fn compression(tags: &mut Tags) -> Result<CompressionMethod> {
    let code = tags.number_or(Tag::Compression, 1)?;
    let name = match CompressionMethod::from_u16_exhaustive(code) {
        CompressionMethod::Huffman | CompressionMethod::Fax3 => "Group 3 fax compression".into(),
        CompressionMethod::JPEG => "old-style JPEG compression".into(),
        CompressionMethod::Unknown(33003 | 33005 | 34712) => "JPEG 2000 compression".into(),
        CompressionMethod::Unknown(34887) => "LERC compression".into(),
        CompressionMethod::Unknown(34925) => "LZMA compression".into(),
        CompressionMethod::Unknown(50002 | 52546) => "JPEG XL compression".into(),
        CompressionMethod::Unknown(_) => format!("compression {code}"),
        known => return Ok(known),
    };
    Err(FileFormat::Tiff.unsupported(name))
}
