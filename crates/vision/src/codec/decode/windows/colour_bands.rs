//! Which of a file's bands make its picture, so that a VRT which chooses others can be refused.

use std::io::Cursor;

use image::{ImageDecoder, ImageFormat, ImageReader};
use tiff::tags::Tag;

use crate::codec::decode::file_format::{FileFormat, catch_panic};
use crate::codec::decode::tiff::Tags;
use crate::error::Result;
use crate::geo::{BandMetadata, ColourBands};
use crate::read_at::ReadAt;

const GDAL_METADATA: Tag = Tag::Unknown(42112);
const PNG_COLOUR_TYPE_OFFSET: usize = 25;
/// The colour types of PNG for RGB and for RGBA.
const PNG_RGB_TYPES: [u8; 2] = [2, 6];

/// `sidecar` is what an `.aux.xml` says.
pub fn of_tiff(file: &dyn ReadAt, directory: u64, sidecar: &BandMetadata) -> Result<ColourBands> {
    let mut tags = Tags::read(file, directory)?;
    let own = BandMetadata::of_tiff_tag(&tags.text(GDAL_METADATA));
    Ok(ColourBands::among(tags.number_or(Tag::SamplesPerPixel, 1)?, &[sidecar, &own]))
}

/// `start` holds at least the picture's header. As in GDAL, a palette is one band.
pub fn of_common(start: &[u8], format: ImageFormat) -> Result<ColourBands> {
    catch_panic(FileFormat::Common(format), || {
        let decoder = || ImageReader::with_format(Cursor::new(start), format).into_decoder();
        let is_rgb = match format {
            ImageFormat::Png => start.get(PNG_COLOUR_TYPE_OFFSET).is_some_and(|kind| PNG_RGB_TYPES.contains(kind)),
            ImageFormat::Gif => false,
            _ => decoder().is_ok_and(|decoder| decoder.color_type().has_color()),
        };
        Ok(ColourBands::among(if is_rgb { 3 } else { 1 }, &[]))
    })
}
