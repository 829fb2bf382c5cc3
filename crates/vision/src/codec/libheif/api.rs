//! Loads the library, and names its functions.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use libloading::Library;

const NAMES: &[&str] = if cfg!(target_os = "macos") {
    &["libheif.1.dylib", "/opt/homebrew/lib/libheif.1.dylib"]
} else if cfg!(windows) {
    &["heif.dll", "libheif.dll"]
} else {
    &["libheif.so.1"]
};
pub const COLORSPACE_RGB: c_int = 1;
pub const CHANNEL_INTERLEAVED: c_int = 10;

pub type Pointer = *mut c_void;

/// Makes [`Libheif`], with one field for each function, and the code that looks them up.
macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        pub struct Libheif {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Libheif {
            #[allow(non_snake_case)]
            fn bind(library: Library) -> Option<Self> {
                // SAFETY: Invariant 1. The struct keeps the library that its functions are in.
                $(let $name = *unsafe { library.get(stringify!($name)) }.ok()?;)*
                Some(Self { $($name,)* _library: library })
            }
        }
    };
}

functions! {
    heif_init(*const c_void) -> Status;
    heif_context_alloc() -> Pointer;
    heif_context_free(Pointer);
    heif_context_set_max_decoding_threads(Pointer, c_int);
    heif_context_set_maximum_image_size_limit(Pointer, c_int);
    heif_context_read_from_memory_without_copy(Pointer, *const u8, usize, *const c_void) -> Status;
    heif_context_get_primary_image_handle(Pointer, *mut Pointer) -> Status;
    heif_image_handle_release(Pointer);
    heif_image_handle_get_width(Pointer) -> c_int;
    heif_image_handle_get_height(Pointer) -> c_int;
    heif_image_handle_get_ispe_width(Pointer) -> c_int;
    heif_image_handle_get_ispe_height(Pointer) -> c_int;
    heif_image_handle_get_luma_bits_per_pixel(Pointer) -> c_int;
    heif_image_handle_has_alpha_channel(Pointer) -> c_int;
    heif_image_handle_is_premultiplied_alpha(Pointer) -> c_int;
    heif_decode_image(Pointer, *mut Pointer, c_int, c_int, *const c_void) -> Status;
    heif_image_release(Pointer);
    heif_image_get_decoding_warnings(Pointer, c_int, *mut Status, c_int) -> c_int;
    heif_image_get_width(Pointer, c_int) -> c_int;
    heif_image_get_height(Pointer, c_int) -> c_int;
    heif_image_get_bits_per_pixel_range(Pointer, c_int) -> c_int;
    heif_image_get_plane_readonly(Pointer, c_int, *mut c_int) -> *const u8;
    heif_context_get_number_of_top_level_images(Pointer) -> c_int;
    heif_context_get_list_of_top_level_image_IDs(Pointer, *mut u32, c_int) -> c_int;
    heif_context_get_primary_image_ID(Pointer, *mut u32) -> Status;
    heif_image_handle_get_nclx_color_profile(Pointer, *mut Pointer) -> Status;
    heif_nclx_color_profile_free(Pointer);
    heif_image_handle_get_raw_color_profile_size(Pointer) -> usize;
    heif_image_handle_get_raw_color_profile(Pointer, *mut u8) -> Status;
    heif_image_create(c_int, c_int, c_int, c_int, *mut Pointer) -> Status;
    heif_image_add_plane(Pointer, c_int, c_int, c_int, c_int) -> Status;
    heif_image_get_plane(Pointer, c_int, *mut c_int) -> *mut u8;
    heif_image_set_raw_color_profile(Pointer, *const c_char, *const u8, usize) -> Status;
    heif_image_set_nclx_color_profile(Pointer, *const Nclx) -> Status;
    heif_encoding_options_alloc() -> Pointer;
    heif_encoding_options_free(Pointer);
    heif_context_get_encoder_for_format(Pointer, c_int, *mut Pointer) -> Status;
    heif_encoder_set_lossy_quality(Pointer, c_int) -> Status;
    heif_encoder_release(Pointer);
    heif_context_encode_image(Pointer, Pointer, Pointer, *const c_void, *mut Pointer) -> Status;
    heif_context_write(Pointer, *mut Writer, Pointer) -> Status;
}

/// `struct heif_error`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status {
    pub code: c_int,
    pub subcode: c_int,
    pub message: *const c_char,
}

/// `struct heif_writer`.
#[repr(C)]
pub struct Writer {
    pub version: c_int,
    pub write: unsafe extern "C" fn(context: Pointer, bytes: *const u8, length: usize, file: Pointer) -> Status,
}

/// `struct heif_color_profile_nclx`.
#[derive(Default)]
#[repr(C)]
pub struct Nclx {
    pub version: u8,
    pub primaries: c_int,
    pub transfer: c_int,
    pub matrix: c_int,
    pub full_range: u8,
    pub chromaticities: [f32; 8],
}

/// The start of `struct heif_encoding_options`, up to its version 4. Later versions only add fields.
#[repr(C)]
pub struct EncodingOptions {
    version_and_flags: [u8; 4],
    pub output_nclx: *const Nclx,
    pub omit_nclx: u8,
}

pub struct Failure {
    pub code: c_int,
    pub subcode: c_int,
    pub message: String,
}

impl Status {
    /// This must be called at once, because the next call on the same object may free the message.
    pub fn check(self) -> Result<(), Failure> {
        if self.code == 0 {
            return Ok(());
        }
        // SAFETY: A message that is not null is a C string.
        let message = if self.message.is_null() { c"" } else { unsafe { CStr::from_ptr(self.message) } };
        Err(Failure { code: self.code, subcode: self.subcode, message: message.to_string_lossy().trim().into() })
    }
}

pub struct Owned {
    pub pointer: Pointer,
    pub release: unsafe extern "C" fn(Pointer),
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: Invariant 3.
        unsafe { (self.release)(self.pointer) }
    }
}

impl Libheif {
    /// Gives `None` if the library is not installed, or is older than 1.13.
    pub fn get() -> Option<&'static Self> {
        static LIBHEIF: LazyLock<Option<Libheif>> = LazyLock::new(|| {
            // SAFETY: Loading libheif runs only the constructors of its own statics and its codecs'.
            let api = NAMES.iter().find_map(|name| Libheif::bind(unsafe { Library::new(*name) }.ok()?))?;
            // SAFETY: Null asks for the defaults. A plugin that fails to load shows later, as a missing codec.
            unsafe { (api.heif_init)(null()) };
            Some(api)
        });
        LIBHEIF.as_ref()
    }
}
