//! The tags of a TIFF's first directory.

use std::io::Cursor;

use tiff::TiffError;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, Tag};

use crate::codec::decode::file_format::FileFormat;
use crate::error::{Error, Result};

pub struct Tags<'a>(Decoder<Cursor<&'a [u8]>>);

impl<'a> Tags<'a> {
    /// The crate checks here that no size is 0, that all bands are of one type, and that each chunk has an offset.
    pub fn read(file: &'a [u8]) -> Result<Self> {
        Decoder::new(Cursor::new(file)).map(Self).map_err(refusal)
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

    pub fn icc_profile(&mut self) -> Option<Vec<u8>> {
        self.0.get_tag_u8_vec(Tag::IccProfile).ok()
    }

    /// Whether a later directory is a picture of its own, and not a smaller copy or a mask.
    pub fn has_more_pages(mut self) -> bool {
        const IS_REDUCED_OR_MASK: u32 = 0b101;
        while self.0.more_images() {
            if self.0.next_image().is_err()
                || self.number_or(Tag::NewSubfileType, 0).unwrap_or(0) & IS_REDUCED_OR_MASK == 0
            {
                return true;
            }
        }
        false
    }

    /// Broken metadata is no reason to refuse good pixels, so it gives an empty text.
    pub fn text(&mut self, tag: Tag) -> String {
        self.0.get_tag_ascii_string(tag).unwrap_or_default()
    }
}

pub fn refusal(cause: TiffError) -> Error {
    match cause {
        TiffError::UnsupportedError(cause) => FileFormat::Tiff.unsupported(cause),
        TiffError::LimitsExceeded => FileFormat::Tiff.too_much_memory(),
        _ => FileFormat::Tiff.damaged(cause),
    }
}
