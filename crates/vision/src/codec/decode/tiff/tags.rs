//! The tags of one of a TIFF's directories.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use tiff::TiffError;
use tiff::decoder::Decoder;
use tiff::decoder::ifd::Value;
use tiff::tags::{ByteOrder, Tag};

use super::pages::header_for;
use crate::codec::decode::file_format::FileFormat;
use crate::error::{Error, Result, unreadable};
use crate::geo::GeoTags;
use crate::read_at::{ReadAt, Reader};

pub const RPC_COEFFICIENTS: Tag = Tag::Unknown(50844);

pub struct Tags<'a>(Decoder<BufReader<StartingAt<'a>>>);

impl<'a> Tags<'a> {
    /// The `tiff` crate checks here that no size is 0, that all bands are of one type, and that each chunk has an
    /// offset.
    pub fn read(file: &'a dyn ReadAt, directory: u64) -> Result<Self> {
        let header = header_for(&file.range(0, 16).map_err(unreadable)?, directory).unwrap_or_default();
        Decoder::new(BufReader::new(StartingAt { header, file: Reader::new(file) })).map(Self).map_err(refusal)
    }

    pub fn byte_order(&self) -> ByteOrder {
        self.0.byte_order()
    }

    pub fn has(&mut self, tag: Tag) -> bool {
        self.0.image_ifd().find_entry(tag).is_some()
    }

    /// A tag that is absent has no numbers.
    pub fn numbers<T: TryFrom<u64>>(&mut self, tag: Tag) -> Result<Vec<T>> {
        Ok(self.0.find_tag_unsigned_vec(tag).map_err(refusal)?.unwrap_or_default())
    }

    /// The tag's first number.
    pub fn number_or<T: TryFrom<u64>>(&mut self, tag: Tag, default: T) -> Result<T> {
        Ok(self.numbers(tag)?.into_iter().next().unwrap_or(default))
    }

    pub fn geo_tags(&mut self) -> Result<GeoTags> {
        let mut doubles =
            |tag| self.0.find_tag(tag).and_then(|value| value.map(Value::into_f64_vec).transpose()).map_err(refusal);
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
        self.0.get_tag_u8_vec(Tag::IccProfile).ok()
    }

    /// Broken metadata is no reason to refuse good pixels, so it gives an empty text.
    pub fn text(&mut self, tag: Tag) -> String {
        self.0.get_tag_ascii_string(tag).unwrap_or_default()
    }
}

/// A file whose header is replaced by one that leads to another directory. The crate would otherwise parse all the
/// directories before that one, for each page.
struct StartingAt<'a> {
    header: Vec<u8>,
    file: Reader<'a>,
}

impl Read for StartingAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let start = usize::try_from(self.file.stream_position()?).unwrap_or(usize::MAX);
        let length = self.file.read(buffer)?;
        let replacement = self.header.get(start..).unwrap_or_default();
        buffer[..length].iter_mut().zip(replacement).for_each(|(byte, replacement)| *byte = *replacement);
        Ok(length)
    }
}

impl Seek for StartingAt<'_> {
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
