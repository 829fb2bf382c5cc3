//! The two steps of decoding: learn what a file will cost, and then read it with its format's reader.

use std::io::Cursor;

use image::ImageFormat;
use image::metadata::Orientation;

use super::faint_alpha::FaintAlpha;
use super::file_format::{FileFormat, catch_panic};
use super::levels::Levels;
use super::raster::{Decoded, Dimensions, Page};
use super::{common, heif, tiff};
use crate::error::{Code, Result};
use crate::geo::{GeoTags, PixelSidecars};
use crate::read_at::{ReadAt, Reader};
use crate::warning::Warning;
use crate::{Lines, Size};

/// The most pixels along a side, which is JPEG's own limit. The limit also bounds the resizer's buffer, which follows
/// the longer side.
pub const MAX_SIDE: u32 = 65_535;

/// What a file says about itself, before any pixel is decoded.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub(in crate::codec) format: FileFormat,
    /// The size as stored, before any Exif rotation.
    pub size: Size,
    /// The most memory that decoding takes.
    pub decoding_bytes: u64,
    /// How many pages the file has. Only a TIFF has more than one.
    pub(super) pages: usize,
    /// Whether this is the page that the file's sidecars describe.
    pub is_first_page: bool,
    /// In a TIFF, the offset of this page's directory.
    pub(super) directory: u64,
    /// Whether this picture stands for the whole file, so that any others are left out.
    pub(super) is_whole_file: bool,
}

impl Header {
    /// Of several frames or pages the first is taken, and decoding warns of the rest.
    pub fn read(file: &[u8]) -> Result<Self> {
        Ok(Self { is_whole_file: true, ..Self::read_page(file, 0)? })
    }

    /// The header of a TIFF of one page, for which the file need not be in memory. Any other file gives `None`.
    pub fn of_raster(file: &dyn ReadAt) -> Option<Self> {
        let [directory] = tiff::pages(Reader::new(file))?[..] else { return None };
        let Dimensions { size, reading_bytes } =
            catch_panic(FileFormat::Tiff, || tiff::measure(file, directory)).ok()?;
        Some(Self {
            format: FileFormat::Tiff,
            size,
            decoding_bytes: reading_bytes,
            pages: 1,
            is_first_page: true,
            directory,
            is_whole_file: true,
        })
    }

    pub fn is_tiff(self) -> bool {
        self.format == FileFormat::Tiff
    }

    /// What the file itself says of its place on the earth.
    pub fn geo_tags(self, file: &dyn ReadAt) -> Result<GeoTags> {
        if self.is_tiff() { tiff::Tags::read(file, self.directory)?.geo_tags() } else { Ok(GeoTags::default()) }
    }

    /// The header of one page of the file. `index` counts from 0.
    pub fn read_page(file: &[u8], index: usize) -> Result<Self> {
        let format = FileFormat::identify(file)?;
        let directories = if format == FileFormat::Tiff { tiff::pages(Cursor::new(file)) } else { Some(vec![0]) };
        let directories =
            directories.ok_or_else(|| format.unsupported(format_args!("over {} pages", tiff::MAX_PAGES)))?;
        let &directory = directories.get(index).ok_or_else(|| format.damaged("a page is missing"))?;
        let Dimensions { size, reading_bytes } = catch_panic(format, || match format {
            FileFormat::Common(format) => common::measure(file, format),
            FileFormat::Tiff => tiff::measure(&file, directory),
            FileFormat::Heic | FileFormat::Avif => heif::measure(file, format),
        })?;
        if size.pixels() == 0 {
            return Err(Code::DamagedPicture.because("the picture has no pixels"));
        }
        // Turning a picture upright takes two RGB copies.
        let turning_bytes = size.pixels().saturating_mul(6);
        let decoding_bytes = reading_bytes.max(turning_bytes);
        Ok(Self {
            format,
            size,
            decoding_bytes,
            pages: directories.len(),
            is_first_page: index == 0,
            directory,
            is_whole_file: false,
        })
    }

    /// Decodes the picture to upright RGB. `file` must be the one that this header was read from.
    pub fn decode(self, file: &[u8], sidecars: &PixelSidecars, levels: Levels, faint: FaintAlpha) -> Result<Decoded> {
        catch_panic(self.format, || {
            let Page { mut raster, data_area, warning } = match self.format {
                FileFormat::Common(format) => {
                    Page::new(common::read(file, format, self.size, self.decoding_bytes)?, sidecars)
                }
                FileFormat::Tiff => tiff::read(file, self.directory, sidecars)?,
                FileFormat::Heic | FileFormat::Avif => Page::new(heif::read(file, self.format)?, sidecars),
            };
            let unmasked = sidecars.mask.as_deref().map(|mask| tiff::read_mask_file(mask, raster.size)).transpose()?;
            let data_area =
                data_area.into_iter().chain(unmasked.flatten()).reduce(|one, other| one.intersection(&other));
            let is_upright = raster.orientation == Orientation::NoTransforms;
            let data_area = data_area.filter(|area| is_upright && area.area() < raster.size.pixels());
            if faint == FaintAlpha::Cleared {
                raster.clear_faint_pixels();
            }
            let decoded = raster.into_picture(levels);
            let mut decoded = decoded.ok_or_else(|| self.format.damaged("it has too few pixels for its size"))?;
            decoded.warnings.extend(warning.into_iter().chain(self.left_out(file)));
            Ok(Decoded { data_area, ..decoded })
        })
    }

    /// Decodes only the pixels on the lines that `choose` picks for the upright size, and gives that size too.
    /// It gives `None` if `choose` does, or if the file must be [decoded](Self::decode) whole.
    pub fn sample(
        self,
        file: &[u8],
        levels: Levels,
        choose: impl FnOnce(Size) -> Option<Lines>,
    ) -> Option<(Decoded, Size)> {
        if self.format != FileFormat::Common(ImageFormat::Jpeg) {
            return None;
        }
        let (raster, size) = catch_panic(self.format, || Ok(common::sample_jpeg(file, self.size, choose))).ok()??;
        let mut decoded = raster.into_picture(levels)?;
        decoded.warnings.extend(self.left_out(file));
        Some((decoded, size))
    }

    fn left_out(&self, file: &[u8]) -> Option<Warning> {
        let message = match self.pages {
            _ if !self.is_whole_file => return None,
            1 if !self.has_more_frames(file) => return None,
            1 => format!("only one of the {}'s frames was read; make a video of it, or a file of each", self.format),
            pages => format!(
                "{} of the TIFF's {pages} pages were left out; send each by itself, or give the file's path to `seggate predict`",
                pages - 1
            ),
        };
        Some(Warning { code: "more_pictures", message })
    }
}
