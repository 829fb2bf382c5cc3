//! What a picture file holds besides the RGB of its first picture.

use std::io::Cursor;

use image::codecs::webp::WebPDecoder;
use image::{DynamicImage, ImageFormat};

use super::file_format::FileFormat;
use super::header::Header;
use super::tiff::Tags;
use super::{common, heif, jpeg};
use crate::codec::colour_space::ColourTags;
use crate::error::Result;

/// The end of one PNG, and the start of another.
const PNG_SEAM: &[u8] = b"IEND\xae\x42\x60\x82\x89PNG";

/// `file` is the one that the header was read from, and must already have been decoded once.
impl Header {
    /// Whether the file is an animation, is several files end to end, or has pages that are not read by themselves.
    pub fn has_more_pictures(&self, file: &[u8]) -> bool {
        match self.format {
            FileFormat::Common(ImageFormat::Jpeg) => jpeg::is_sequence(file),
            FileFormat::Common(ImageFormat::Png) if memchr::memmem::find(file, PNG_SEAM).is_some() => true,
            FileFormat::Tiff => self.is_whole_file && self.pages > 1,
            _ => self.has_more_frames(file),
        }
    }

    /// Whether the file is an animation, or a burst of photos.
    pub(super) fn has_more_frames(&self, file: &[u8]) -> bool {
        let reader = Cursor::new(file);
        match self.format {
            FileFormat::Common(ImageFormat::Png) => common::png_chunk(file, b"acTL")
                .and_then(<[u8]>::first_chunk)
                .is_some_and(|&frames| u32::from_be_bytes(frames) > 1),
            FileFormat::Common(ImageFormat::WebP) => WebPDecoder::new(reader).is_ok_and(|webp| webp.has_animation()),
            FileFormat::Common(ImageFormat::Gif) => has_second_frame(reader),
            FileFormat::Common(_) | FileFormat::Tiff => false,
            FileFormat::Heic | FileFormat::Avif => heif::has_more_pictures(file, self.format),
        }
    }

    pub(in crate::codec) fn colour_tags(&self, file: &[u8]) -> Result<ColourTags> {
        Ok(match self.format {
            FileFormat::Common(format) => common::read_colour_tags(file, format)?,
            FileFormat::Tiff => ColourTags { icc: Tags::read(&file, self.directory)?.icc_profile(), cicp: None },
            FileFormat::Heic | FileFormat::Avif => heif::open(file, self.format)?.colour_tags(),
        })
    }

    /// The upright picture with its own greys, transparency or 16 bits. TIFF and HEIF give `None`, since they are read
    /// only as RGB.
    pub(in crate::codec) fn native_pixels(&self, file: &[u8]) -> Result<Option<DynamicImage>> {
        match self.format {
            FileFormat::Common(format) => common::native_pixels(file, format, self.decoding_bytes),
            _ => Ok(None),
        }
    }
}

/// No frame is decoded, since a frame may be far larger than the picture that memory was reserved for.
fn has_second_frame(gif: Cursor<&[u8]>) -> bool {
    let mut options = gif::DecodeOptions::new();
    options.skip_frame_decoding(true);
    let Ok(mut decoder) = options.read_info(gif) else { return false };
    (0..2).all(|_| matches!(decoder.next_frame_info(), Ok(Some(_))))
}
