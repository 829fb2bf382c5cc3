//! Writes a file of one picture.

use std::ffi::c_int;
use std::ptr::null_mut;

use image::RgbImage;

use super::api::{
    CHANNEL_INTERLEAVED, COLORSPACE_RGB, EncodingOptions, Failure, Libheif, Nclx, Owned, Pointer, Status, Writer,
};
use crate::codec::colour_space::{Cicp, ColourTags};

const CHROMA_RGB: c_int = 10;
/// The matrix from RGB to YCbCr that readers assume if a file names none.
const BT601_MATRIX: c_int = 6;

/// These are values of `enum heif_compression_format`.
#[derive(Clone, Copy)]
pub enum Codec {
    Hevc = 1,
    Av1 = 4,
}

impl Libheif {
    /// `quality` is from 1 to 100.
    pub fn encode(&self, rgb: &RgbImage, codec: Codec, quality: u8, colours: &ColourTags) -> Result<Vec<u8>, Failure> {
        let mut file: Vec<u8> = Vec::new();
        let Cicp { primaries, transfer } = colours.cicp.unwrap_or(Cicp::SRGB);
        let (primaries, transfer) = (primaries.into(), transfer.into());
        let nclx = Nclx { version: 1, primaries, transfer, matrix: BT601_MATRIX, full_range: 1, ..Nclx::default() };
        // SAFETY: Invariants 1 and 3. libheif copies the profile, reads `nclx` only while it encodes, and calls
        // `append` with `file` only during the last call.
        unsafe {
            let context = Owned { pointer: (self.heif_context_alloc)(), release: self.heif_context_free };
            let mut pointer = null_mut();
            (self.heif_context_get_encoder_for_format)(context.pointer, codec as c_int, &mut pointer).check()?;
            let encoder = Owned { pointer, release: self.heif_encoder_release };
            (self.heif_encoder_set_lossy_quality)(encoder.pointer, quality.into()).check()?;

            let image = self.image_from(rgb)?;
            let options =
                Owned { pointer: (self.heif_encoding_options_alloc)(), release: self.heif_encoding_options_free };
            if let Some(icc) = &colours.icc {
                (self.heif_image_set_raw_color_profile)(image.pointer, c"prof".as_ptr(), icc.as_ptr(), icc.len())
                    .check()?;
            } else if let Some(options) = options.pointer.cast::<EncodingOptions>().as_mut() {
                (self.heif_image_set_nclx_color_profile)(image.pointer, &nclx).check()?;
                options.output_nclx = &nclx;
                // libheif 1.16 and older leave the box out by default.
                options.omit_nclx = 0;
            }
            (self.heif_context_encode_image)(
                context.pointer,
                image.pointer,
                encoder.pointer,
                options.pointer,
                null_mut(),
            )
            .check()?;
            let mut writer = Writer { version: 1, write: append };
            (self.heif_context_write)(context.pointer, &mut writer, (&raw mut file).cast()).check()?;
        }
        Ok(file)
    }

    fn image_from(&self, rgb: &RgbImage) -> Result<Owned, Failure> {
        // No picture has a side of over 65,535 pixels.
        let (width, height) = (rgb.width() as c_int, rgb.height() as c_int);
        let row_bytes = 3 * rgb.width() as usize;
        // SAFETY: Invariant 3. A plane that is not null has `height` rows of `stride` bytes, and a row is no longer.
        unsafe {
            let mut pointer = null_mut();
            (self.heif_image_create)(width, height, COLORSPACE_RGB, CHROMA_RGB, &mut pointer).check()?;
            let image = Owned { pointer, release: self.heif_image_release };
            (self.heif_image_add_plane)(image.pointer, CHANNEL_INTERLEAVED, width, height, 8).check()?;
            let mut stride = 0;
            let plane = (self.heif_image_get_plane)(image.pointer, CHANNEL_INTERLEAVED, &mut stride);
            let Some(stride) = usize::try_from(stride).ok().filter(|&stride| stride >= row_bytes && !plane.is_null())
            else {
                return Err(Failure { code: 0, subcode: 0, message: "libheif gave no room for the pixels".into() });
            };
            for (y, row) in rgb.chunks_exact(row_bytes).take(height as usize).enumerate() {
                plane.add(y * stride).copy_from_nonoverlapping(row.as_ptr(), row_bytes);
            }
            Ok(image)
        }
    }
}

/// # Safety
/// `file` points to a `Vec<u8>`, and `bytes` is null or points to `length` bytes.
unsafe extern "C" fn append(_context: Pointer, bytes: *const u8, length: usize, file: Pointer) -> Status {
    if !bytes.is_null() {
        // SAFETY: As above.
        unsafe { (*file.cast::<Vec<u8>>()).extend_from_slice(std::slice::from_raw_parts(bytes, length)) };
    }
    Status { code: 0, subcode: 0, message: c"Success".as_ptr() }
}
