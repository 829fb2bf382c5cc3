//! Reads a file's primary picture.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

use super::api::{CHANNEL_INTERLEAVED, COLORSPACE_RGB, Failure, Libheif, Nclx, Owned, Pointer, Status};
use crate::Size;
use crate::codec::colour_space::{Cicp, ColourTags};

impl Libheif {
    /// Parses the container, and decodes nothing.
    pub fn open<'a>(&'static self, file: &'a [u8]) -> Result<Photo<'a>, Failure> {
        // SAFETY: Invariants 3 and 4. The allocation never gives null, and null options ask for the defaults.
        unsafe {
            let context = Owned { pointer: (self.heif_context_alloc)(), release: self.heif_context_free };
            (self.heif_context_read_from_memory_without_copy)(context.pointer, file.as_ptr(), file.len(), null())
                .check()?;
            let mut pointer = null_mut();
            (self.heif_context_get_primary_image_handle)(context.pointer, &mut pointer).check()?;
            let handle = Owned { pointer, release: self.heif_image_handle_release };
            Ok(Photo { api: self, handle, context, file: PhantomData })
        }
    }
}

/// A file's primary picture. The fields are in the order in which they must be released.
pub struct Photo<'a> {
    api: &'static Libheif,
    handle: Owned,
    context: Owned,
    file: PhantomData<&'a [u8]>,
}

/// Interleaved RGB or RGBA without padding. Samples of over 8 bits take two bytes, the low one first.
pub struct Pixels {
    pub size: Size,
    pub bits: u8,
    pub bytes: Vec<u8>,
}

impl Photo<'_> {
    /// A negative answer, which means that libheif does not know, gives 0.
    fn get(&self, getter: unsafe extern "C" fn(Pointer) -> c_int) -> u32 {
        // SAFETY: Invariant 3. Each caller passes a getter that takes a handle.
        unsafe { getter(self.handle.pointer) }.try_into().unwrap_or(0)
    }

    /// The size once cropped and turned upright.
    pub fn size(&self) -> Size {
        Size::new(self.get(self.api.heif_image_handle_get_width), self.get(self.api.heif_image_handle_get_height))
    }

    /// The size as coded, before cropping and rotation.
    pub fn coded_size(&self) -> Size {
        let width = self.get(self.api.heif_image_handle_get_ispe_width);
        Size::new(width, self.get(self.api.heif_image_handle_get_ispe_height))
    }

    pub fn is_deep(&self) -> bool {
        self.get(self.api.heif_image_handle_get_luma_bits_per_pixel) > 8
    }

    pub fn has_alpha(&self) -> bool {
        self.get(self.api.heif_image_handle_has_alpha_channel) > 0
    }

    pub fn is_premultiplied(&self) -> bool {
        self.get(self.api.heif_image_handle_is_premultiplied_alpha) > 0
    }

    /// The ids of the file's other pictures, not counting thumbnails, hidden tiles or depth maps.
    pub fn other_pictures(&self) -> Vec<u32> {
        let (api, context) = (self.api, self.context.pointer);
        let mut primary = 0;
        // SAFETY: Invariant 3. libheif writes no more ids than it is told that there is room for.
        let mut ids = unsafe {
            let count = (api.heif_context_get_number_of_top_level_images)(context).max(0);
            let mut ids = vec![0; count as usize];
            (api.heif_context_get_list_of_top_level_image_IDs)(context, ids.as_mut_ptr(), count);
            (api.heif_context_get_primary_image_ID)(context, &mut primary);
            ids
        };
        ids.retain(|&id| id != primary);
        ids
    }

    pub fn colour_tags(&self) -> ColourTags {
        ColourTags { icc: self.icc_profile(), cicp: self.cicp() }
    }

    fn cicp(&self) -> Option<Cicp> {
        let mut pointer = null_mut();
        // SAFETY: Invariants 1 and 3.
        unsafe {
            (self.api.heif_image_handle_get_nclx_color_profile)(self.handle.pointer, &mut pointer).check().ok()?;
            let owned = Owned { pointer, release: self.api.heif_nclx_color_profile_free };
            let nclx = owned.pointer.cast::<Nclx>().as_ref()?;
            Some(Cicp { primaries: nclx.primaries.try_into().ok()?, transfer: nclx.transfer.try_into().ok()? })
        }
    }

    fn icc_profile(&self) -> Option<Vec<u8>> {
        // SAFETY: Invariant 3. libheif writes as many bytes as it has just said.
        unsafe {
            let mut profile = vec![0; (self.api.heif_image_handle_get_raw_color_profile_size)(self.handle.pointer)];
            if profile.is_empty() {
                return None;
            }
            (self.api.heif_image_handle_get_raw_color_profile)(self.handle.pointer, profile.as_mut_ptr())
                .check()
                .ok()?;
            Some(profile)
        }
    }

    /// Joins a grid's tiles, crops, turns and mirrors. libheif refuses any part larger than a square of `max_side`.
    ///
    /// What libheif passed over on the way, such as a tile that it could not decode, comes with the pixels.
    pub fn decode(&self, max_side: u16) -> Result<(Option<Pixels>, Vec<Failure>), Failure> {
        let api = self.api;
        // These are the values of `enum heif_chroma` for interleaved pixels.
        let (chroma, pixel_bytes) = match (self.is_deep(), self.has_alpha()) {
            (false, false) => (10, 3),
            (false, true) => (11, 4),
            (true, false) => (14, 6),
            (true, true) => (15, 8),
        };
        let mut warnings = [Status { code: 0, subcode: 0, message: null() }; 16];
        // SAFETY: Invariant 3. libheif writes no more warnings than it is told that there is room for.
        let image = unsafe {
            // The caller has been given one core, so tiles are decoded on this thread.
            (api.heif_context_set_max_decoding_threads)(self.context.pointer, 0);
            (api.heif_context_set_maximum_image_size_limit)(self.context.pointer, max_side.into());
            let mut pointer = null_mut();
            (api.heif_decode_image)(self.handle.pointer, &mut pointer, COLORSPACE_RGB, chroma, null()).check()?;
            (api.heif_image_get_decoding_warnings)(pointer, 0, warnings.as_mut_ptr(), warnings.len() as c_int);
            Owned { pointer, release: api.heif_image_release }
        };
        // The warnings' messages share one buffer, which each of them has replaced, so none is read.
        let warnings = warnings.into_iter().filter_map(|warning| Status { message: null(), ..warning }.check().err());
        Ok((self.copy_pixels(&image, pixel_bytes), warnings.collect()))
    }

    fn copy_pixels(&self, image: &Owned, pixel_bytes: usize) -> Option<Pixels> {
        // SAFETY: Invariant 3. Each getter below takes an image and a channel.
        let ask = |getter: unsafe extern "C" fn(Pointer, c_int) -> c_int| unsafe {
            u32::try_from(getter(image.pointer, CHANNEL_INTERLEAVED)).ok().filter(|&answer| answer > 0)
        };
        let size = Size::new(ask(self.api.heif_image_get_width)?, ask(self.api.heif_image_get_height)?);
        let bits = ask(self.api.heif_image_get_bits_per_pixel_range)?.try_into().ok()?;
        let mut stride = 0;
        // SAFETY: Invariant 3.
        let plane =
            unsafe { (self.api.heif_image_get_plane_readonly)(image.pointer, CHANNEL_INTERLEAVED, &mut stride) };
        let row_bytes = size.width as usize * pixel_bytes;
        let stride = usize::try_from(stride).ok().filter(|&stride| stride >= row_bytes && !plane.is_null())?;

        let mut bytes = Vec::with_capacity(row_bytes * size.height as usize);
        for row in 0..size.height as usize {
            // SAFETY: The live `image` has `height` rows of `stride` bytes, and `row_bytes` is no more.
            bytes.extend_from_slice(unsafe { std::slice::from_raw_parts(plane.add(row * stride), row_bytes) });
        }
        Some(Pixels { size, bits, bytes })
    }
}
