//! The two steps of decoding: learn what a file will cost, and then read it with its format's reader.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::file_format::FileFormat;
use super::levels::Levels;
use super::raster::{Decoded, Dimensions};
use super::{common, heif, tiff};
use crate::error::{Code, Result};
use crate::vision::Size;

/// JPEG's own limit. It also bounds the resizer's buffer, which follows the longer side.
const MAX_SIDE: u32 = 65_535;

/// What a file says about itself, before any pixel is decoded.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub(in crate::codec) format: FileFormat,
    /// The size as stored, which may be on its side.
    pub size: Size,
    /// The most memory that decoding takes.
    pub decoding_bytes: u64,
}

impl Header {
    pub fn read(file: &[u8]) -> Result<Self> {
        let format = FileFormat::identify(file)?;
        let Dimensions { size, reading_bytes } = catch_panic(format, || match format {
            FileFormat::Common(format) => common::measure(file, format),
            FileFormat::Tiff => tiff::measure(file),
            FileFormat::Heic | FileFormat::Avif => heif::measure(file, format),
        })?;
        if size.pixels() == 0 {
            return Err(Code::DamagedPicture.because("the picture has no pixels"));
        }
        // To turn a picture upright takes its RGB twice over.
        let turning_bytes = size.pixels().saturating_mul(6);
        Ok(Self { format, size, decoding_bytes: reading_bytes.max(turning_bytes) })
    }

    /// `file` is the one that this header was read from. Of several frames or pages, the first is taken.
    pub fn decode(self, file: &[u8], levels: Levels) -> Result<Decoded> {
        if self.size.width.max(self.size.height) > MAX_SIDE {
            return Err(Code::PictureTooLarge.because(format!("a side of the picture is over {MAX_SIDE} pixels long")));
        }
        catch_panic(self.format, || {
            let raster = match self.format {
                FileFormat::Common(format) => common::read(file, format, self.size, self.decoding_bytes),
                FileFormat::Tiff => tiff::read(file),
                FileFormat::Heic | FileFormat::Avif => heif::read(file, self.format),
            }?;
            raster.into_picture(levels).ok_or_else(|| self.format.damaged("it has too few pixels for its size"))
        })
    }
}

/// Runs a decoder, and reports its panic as a damaged file.
fn catch_panic<T>(format: FileFormat, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(format.damaged("its decoder gave up")))
}
