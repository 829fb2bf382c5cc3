//! A picture's format, from its bytes alone, and the refusals that name it.

use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use image::ImageFormat;

use crate::error::{Code, Error, Result};

const COPY_AGAIN: &str = "copy or download it again";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FileFormat {
    /// A format that the `image` crate reads.
    Common(ImageFormat),
    Tiff,
    Heic,
    Avif,
}

/// Whether a file's first bytes are those of a picture format that can be decoded.
pub fn looks_like_picture(start: &[u8]) -> bool {
    FileFormat::identify(start).is_ok()
}

impl FileFormat {
    /// The first box of a HEIF container lists brands of four letters each.
    pub fn has_brand(file: &[u8], names: &[&[u8; 4]]) -> bool {
        let brands = file.get(8..file.len().min(32)).filter(|_| &file[4..8] == b"ftyp").unwrap_or_default();
        brands.as_chunks().0.iter().any(|brand| names.contains(&brand))
    }

    pub fn identify(file: &[u8]) -> Result<Self> {
        let has_brand = |names: &[&[u8; 4]]| Self::has_brand(file, names);
        let refuse = |why: String| Err(Code::UnsupportedPicture.because(why));
        match image::guess_format(file) {
            _ if file.is_empty() => {
                Err(Code::DamagedPicture.because("the file is empty; with curl, a file's name needs an @ before it"))
            }
            _ if has_brand(&[b"avif", b"avis"]) => Ok(Self::Avif),
            _ if has_brand(&[b"heic", b"heix", b"hevc", b"mif1", b"msf1"]) => Ok(Self::Heic),
            // This is BigTIFF, which `image` does not recognise.
            _ if file.starts_with(b"II+\0") || file.starts_with(b"MM\0+") => Ok(Self::Tiff),
            _ if file.trim_ascii_start().starts_with(b"<VRTDataset") => refuse(
                "a VRT names other files, so it is read only by `seggate predict`, from a .vrt on a disk or in a bucket, \
                 with format=geojson"
                    .into(),
            ),
            Ok(ImageFormat::Tiff) => Ok(Self::Tiff),
            Ok(format) if format.reading_enabled() => Ok(Self::Common(format)),
            Ok(format) => {
                let format = Self::Common(format);
                refuse(format!("{format} is not supported; {}", format.advice()))
            }
            Err(_) => {
                refuse("this is not a supported picture; send JPEG, PNG, WebP, TIFF, HEIC, AVIF, BMP or GIF".into())
            }
        }
    }

    /// How to convert a file that cannot be read. A TIFF may be a map, which would lose its place as a JPEG.
    fn advice(self) -> &'static str {
        match self {
            Self::Tiff => {
                "convert it first, as with `magick INPUT output.jpg`, or a map with `gdal_translate -of COG INPUT output.tif`"
            }
            _ => "convert it first, as with `magick INPUT output.jpg`",
        }
    }

    pub fn truncated(self) -> Error {
        Code::DamagedPicture.because(format!("the {self} is truncated; {COPY_AGAIN}"))
    }

    /// The `cause` means something only to those who know the decoder, so it goes to the log.
    pub fn damaged(self, cause: impl Display) -> Error {
        tracing::debug!("a {self} cannot be decoded: {:?}", cause.to_string());
        Code::DamagedPicture
            .because(format!("the {self} is truncated or damaged; {COPY_AGAIN}, or save it anew from a viewer"))
    }

    pub fn unsupported(self, cause: impl Display) -> Error {
        Code::UnsupportedPicture.because(format!("this kind of {self} is not supported ({cause}); {}", self.advice()))
    }

    pub fn needs(self, software: &str) -> Error {
        Code::UnsupportedPicture.because(format!("to read {self}, the server needs {software}; or {}", self.advice()))
    }

    pub fn too_much_memory(self) -> Error {
        Code::PictureTooLarge
            .because(format!("the {self} takes more memory than its size calls for; {}", self.advice()))
    }
}

impl Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Common(format) => f.write_str(&format!("{format:?}").to_uppercase()),
            Self::Tiff => f.write_str("TIFF"),
            Self::Heic => f.write_str("HEIC"),
            Self::Avif => f.write_str("AVIF"),
        }
    }
}

/// Runs a decoder, and reports its panic as a damaged file.
pub fn catch_panic<T>(format: FileFormat, decode: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err(format.damaged("its decoder gave up")))
}
