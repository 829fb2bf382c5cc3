//! The one reader of windows that a raster's run has.

use super::member::{Member, ReadSettings};
use super::mosaic::MosaicReader;
use crate::codec::decode::patch::{Patch, ReducedRows};
use crate::codec::decode::tiff::WindowedTiff;
use crate::error::Result;
use crate::{Size, Window};

/// All calls block.
pub struct RasterReader(Kind);

enum Kind {
    /// A lone TIFF stays open, and its reduced level comes from its own overviews.
    Tiff(Box<WindowedTiff>),
    Mosaic(MosaicReader),
}

impl RasterReader {
    /// A mosaic keeps as many members open as a row of windows needs and `spare_bytes` allow, and at least one.
    pub fn open(members: &[Member], size: Size, settings: ReadSettings, spare_bytes: u64) -> Result<Self> {
        Ok(Self(match members {
            [only] if only.file.header.is_tiff() && only.file.size == size && only.place.size == size => {
                Kind::Tiff(only.file.open_tiff(settings)?.into())
            }
            _ => Kind::Mosaic(MosaicReader::open(members, size, settings, spare_bytes)?),
        }))
    }

    /// The most memory that is kept between reads.
    pub fn byte_size(&self) -> u64 {
        match &self.0 {
            Kind::Tiff(tiff) => tiff.byte_size(),
            Kind::Mosaic(mosaic) => mosaic.byte_size(),
        }
    }

    /// The size of the largest piece that must be decoded whole: a TIFF's strip or tile, or a file of another format.
    pub fn chunk_size(&self) -> Size {
        match &self.0 {
            Kind::Tiff(tiff) => tiff.chunk_size(),
            Kind::Mosaic(mosaic) => mosaic.chunk_size,
        }
    }

    /// Whether a window may have data. Nothing is read for the answer.
    pub fn may_have_data(&self, window: Window) -> bool {
        match &self.0 {
            Kind::Tiff(tiff) => tiff.may_have_data(window),
            Kind::Mosaic(mosaic) => mosaic.may_have_data(window),
        }
    }

    /// Gives `None` for a window with no data.
    pub fn read(&self, window: Window) -> Result<Option<Patch>> {
        match &self.0 {
            Kind::Tiff(tiff) => tiff.read(window),
            Kind::Mosaic(mosaic) => mosaic.read(window),
        }
    }

    pub fn read_reduced(&self, rows: &ReducedRows) -> Result<Patch> {
        match &self.0 {
            Kind::Tiff(tiff) => tiff.read_reduced(rows),
            Kind::Mosaic(mosaic) => rows.read_from(rows.size, |window| mosaic.read(window)),
        }
    }
}
