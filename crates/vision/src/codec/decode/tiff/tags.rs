//! The tags of one of a TIFF's directories.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::{ByteOrder, Tag};
use tiff::{TiffError, TiffFormatError};

use super::pages::{entry_of, header_for};
use crate::codec::decode::file_format::FileFormat;
use crate::error::{Error, Result, unreadable};
use crate::geo::GeoTags;
use crate::read_at::{ReadAt, Reader};

pub const RPC_COEFFICIENTS: Tag = Tag::Unknown(50844);

/// The number of a private tag that means nothing, in either byte order.
const UNUSED_TAG: [u8; 2] = [0xff; 2];

pub struct Tags<'a> {
    decoder: Decoder<BufReader<Patched<'a>>>,
    /// The value of a Predictor tag that had to be hidden from the decoder.
    pub unknown_predictor: Option<u16>,
}

impl<'a> Tags<'a> {
    /// The `tiff` crate checks here that no size is 0, that all bands are of one type, and that each chunk has an
    /// offset.
    pub fn read(file: &'a dyn ReadAt, directory: u64) -> Result<Self> {
        let header = header_for(&file.range(0, 16).map_err(unreadable)?, directory).unwrap_or_default();
        // With a header that leads straight to this directory, the crate need not parse all the directories before it.
        let header = (0, header);
        let open = |patches| Decoder::new(BufReader::new(Patched { patches, file: Reader::new(file) }));
        let (decoder, unknown_predictor) = match open(vec![header.clone()]) {
            // Some writers leave junk in the tag when their compression has no predictor. The crate refuses any such file.
            Err(TiffError::FormatError(TiffFormatError::UnknownPredictor(predictor))) => {
                let hidden =
                    entry_of(Reader::new(file), directory, Tag::Predictor).map(|entry| (entry, UNUSED_TAG.into()));
                (open([header].into_iter().chain(hidden).collect()), Some(predictor))
            }
            decoder => (decoder, None),
        };
        Ok(Self { decoder: decoder.map_err(refusal)?, unknown_predictor })
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.decoder.byte_order()
    }

    pub fn has(&mut self, tag: Tag) -> bool {
        self.decoder.image_ifd().find_entry(tag).is_some()
    }

    /// A tag that is absent has no numbers.
    pub fn numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>> {
        Ok(self.decoder.find_tag_unsigned_vec(tag).map_err(refusal)?.unwrap_or_default())
    }

    /// The tag's first number.
    pub fn number_or<T: TryFrom<u64>>(&mut self, tag: Tag, default: T) -> Result<T> {
        Ok(self.numbers(tag)?.into_iter().next().unwrap_or(default))
    }

    pub fn geo_tags(&mut self) -> Result<GeoTags> {
        let mut doubles = |tag| {
            self.decoder.find_tag(tag).and_then(|value| value.map(Value::into_f64_vec).transpose()).map_err(refusal)
        };
        Ok(GeoTags {
            pixel_scale: doubles(Tag::ModelPixelScaleTag)?.unwrap_or_default(),
            tie_points: doubles(Tag::ModelTiepointTag)?.unwrap_or_default(),
            transformation: doubles(Tag::ModelTransformationTag)?.unwrap_or_default(),
            doubles: doubles(Tag::GeoDoubleParamsTag)?.unwrap_or_default(),
            keys: self.numbers(Tag::GeoKeyDirectoryTag)?,
            text: self.text(Tag::GeoAsciiParamsTag),
            has_polynomials: self.has(RPC_COEFFICIENTS),
        })
    }

    pub fn icc_profile(&mut self) -> Option<Vec<u8>> {
        self.decoder.get_tag_u8_vec(Tag::IccProfile).ok()
    }

    /// Broken metadata is no reason to refuse good pixels, so it gives an empty text.
    pub fn text(&mut self, tag: Tag) -> String {
        self.decoder.get_tag_ascii_string(tag).unwrap_or_default()
    }
}

/// A file in which some bytes are replaced.
struct Patched<'a> {
    /// Each patch is an offset in the file, and the bytes that are read there.
    patches: Vec<(u64, Vec<u8>)>,
    file: Reader<'a>,
}

impl Read for Patched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = self.file.stream_position()?;
        let length = self.file.read(buffer)?;
        for (offset, &byte) in self.patches.iter().flat_map(|(offset, bytes)| (*offset..).zip(bytes)) {
            if let Some(index) = offset.checked_sub(start).filter(|&index| index < length as u64) {
                buffer[index as usize] = byte;
            }
        }
        Ok(length)
    }
}

impl Seek for Patched<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

pub fn refusal(cause: TiffError) -> Error {
    match cause {
        TiffError::UnsupportedError(cause) => FileFormat::Tiff.unsupported(cause),
        TiffError::IoError(cause) if Error::inside(&cause).is_some() => unreadable(cause),
        TiffError::LimitsExceeded => FileFormat::Tiff.too_much_memory(),
        _ => FileFormat::Tiff.damaged(cause),
    }
}
