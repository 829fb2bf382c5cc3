//! What a picture file holds besides the RGB of its first picture.

use std::io::Cursor;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, DynamicImage, ImageFormat};

use super::file_format::FileFormat;
use super::header::Header;
use super::tiff::Tags;
use super::{common, heif, jpeg};
use crate::error::Result;

/// The end of one PNG, and the start of another.
const PNG_SEAM: &[u8] = b"IEND\xae\x42\x60\x82\x89PNG";

/// `file` is the one that the header was read from, and it has been decoded once.
impl Header {
    /// Whether it is an animation, has several pages, or is several files end to end.
    pub fn has_more_pictures(&self, file: &[u8]) -> bool {
        let reader = Cursor::new(file);
        match self.format {
            FileFormat::Common(ImageFormat::Jpeg) => jpeg::is_sequence(file),
            FileFormat::Common(ImageFormat::Png) => {
                let is_animated = PngDecoder::new(reader).and_then(|png| png.is_apng()).unwrap_or(false);
                is_animated || memchr::memmem::find(file, PNG_SEAM).is_some()
            }
            FileFormat::Common(ImageFormat::WebP) => WebPDecoder::new(reader).is_ok_and(|webp| webp.has_animation()),
            FileFormat::Common(ImageFormat::Gif) => {
                GifDecoder::new(reader).is_ok_and(|gif| gif.into_frames().nth(1).is_some())
            }
            FileFormat::Common(_) => false,
            FileFormat::Tiff => Tags::read(file).is_ok_and(Tags::has_more_pages),
            FileFormat::Heic | FileFormat::Avif => {
                FileFormat::has_brand(file, &[b"msf1", b"avis"])
                    || heif::open(file, self.format).is_ok_and(|photo| photo.pictures_in_file() > 1)
            }
        }
    }

    pub(in crate::codec) fn icc_profile(&self, file: &[u8]) -> Option<Vec<u8>> {
        match self.format {
            FileFormat::Common(format) => common::icc_profile(file, format),
            FileFormat::Tiff => Tags::read(file).ok()?.icc_profile(),
            FileFormat::Heic | FileFormat::Avif => heif::open(file, self.format).ok()?.icc_profile(),
        }
    }

    /// The upright picture with its own greys, transparency or 16 bits. TIFF and HEIF are had only as RGB.
    pub(in crate::codec) fn native_pixels(&self, file: &[u8]) -> Result<Option<DynamicImage>> {
        match self.format {
            FileFormat::Common(format) => common::native_pixels(file, format, self.decoding_bytes),
            _ => Ok(None),
        }
    }
}
