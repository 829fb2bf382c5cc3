//! Writes a TIFF page by page, so that a long document is never in memory.

use std::io::{Seek, Write};

use image::DynamicImage;
use tiff::TiffResult;
use tiff::encoder::TiffEncoder;
use tiff::encoder::compression::{CompressionAlgorithm, Deflate, DeflateLevel};
use tiff::tags::{CompressionMethod, PhotometricInterpretation, Tag};

use super::encode::encoding_error;
use crate::error::{Code, Result};

/// One page as a single strip. It is compressed apart from its file, so that several can be made at once.
pub struct TiffPage {
    width: u32,
    height: u32,
    is_grey: bool,
    icc_profile: Option<Vec<u8>>,
    strip: Vec<u8>,
}

pub struct TiffWriter<W: Write + Seek>(TiffEncoder<W>);

impl TiffPage {
    /// `image` has 8 bits, and no alpha.
    pub(super) fn new(image: &DynamicImage, icc_profile: Option<Vec<u8>>) -> Result<Self> {
        let mut strip = Vec::new();
        Deflate::with_level(DeflateLevel::Fast).write_to(&mut strip, image.as_bytes()).map_err(encoding_error)?;
        Ok(Self {
            width: image.width(),
            height: image.height(),
            is_grey: !image.color().has_color(),
            icc_profile,
            strip,
        })
    }
}

impl<W: Write + Seek> TiffWriter<W> {
    pub fn new(file: W) -> Result<Self> {
        TiffEncoder::new(file).map(Self).map_err(unwritable)
    }

    /// Appends a page. The file is a valid TIFF after each call.
    pub fn add(&mut self, page: &TiffPage) -> Result<()> {
        self.write(page).map_err(unwritable)
    }

    fn write(&mut self, page: &TiffPage) -> TiffResult<()> {
        let (photometric, bits) = match page.is_grey {
            true => (PhotometricInterpretation::BlackIsZero, &[8u16][..]),
            false => (PhotometricInterpretation::RGB, &[8; 3][..]),
        };
        let mut directory = self.0.image_directory()?;
        let offset = directory.write_data(&page.strip[..])?;
        directory.write_tag(Tag::ImageWidth, page.width)?;
        directory.write_tag(Tag::ImageLength, page.height)?;
        directory.write_tag(Tag::BitsPerSample, bits)?;
        directory.write_tag(Tag::Compression, CompressionMethod::Deflate.to_u16())?;
        directory.write_tag(Tag::PhotometricInterpretation, photometric.to_u16())?;
        directory.write_tag(Tag::StripOffsets, u32::try_from(offset)?)?;
        directory.write_tag(Tag::SamplesPerPixel, bits.len() as u16)?;
        directory.write_tag(Tag::RowsPerStrip, page.height)?;
        directory.write_tag(Tag::StripByteCounts, u32::try_from(page.strip.len())?)?;
        if let Some(profile) = &page.icc_profile {
            let entry = directory.write_entry_bytes(tiff::tags::Type::UNDEFINED, profile)?;
            directory.extend_from(&[(Tag::IccProfile, entry)].into_iter().collect());
        }
        directory.finish()
    }
}

fn unwritable(cause: tiff::TiffError) -> crate::error::Error {
    Code::StorageFailed.because(format!("the TIFF cannot be written, or would pass 4 GiB: {cause}"))
}
