//! How much memory a picture will take, worked out before any of it is decoded.

use seggate_vision::Size;

use super::limits::{Limits, MIB};
use crate::models::Profile;

/// Drawing takes at worst the picture, a cut-out, and a PNG that did not shrink, with its copy as base64.
pub const DRAWING_BYTES_PER_PIXEL: u64 = 12;
/// The memory that each picture reserves for masks. Any more is counted as the masks are made.
pub const MASK_ALLOWANCE: u64 = 8 * MIB;

/// What the caller will use of a picture, besides its boxes.
#[derive(Clone, Copy)]
pub struct Needs {
    pub masks: bool,
    /// Whether the caller will draw on the picture.
    pub pixels: bool,
}

/// What is reserved for one picture.
pub struct Plan {
    /// The most bytes that the picture takes at any one time.
    pub bytes: u64,
    /// How many of its windows those bytes allow at the model at once.
    pub windows_in_flight: usize,
}

pub fn plan(
    picture: Size,
    decoding_bytes: u64,
    profile: &Profile,
    needs: Needs,
    tiles: usize,
    limits: &Limits,
) -> Plan {
    let input = profile.input.size;
    let drawing = if needs.pixels { picture.pixels() * DRAWING_BYTES_PER_PIXEL } else { 0 };
    let fixed = decoding_bytes.max(drawing).saturating_add(MASK_ALLOWANCE);

    let resizing = 3 * u64::from(picture.width.max(picture.height)) * u64::from(input.width.max(input.height));
    let window = profile.call_bytes(needs.masks).saturating_add(resizing);
    // Windows may use half of the remaining memory.
    let affordable = limits.work_bytes().saturating_sub(fixed) / 2 / window;
    let windows_in_flight = (affordable as usize).clamp(1, limits.pictures_in_flight()).min(tiles + 1);
    Plan { bytes: window.saturating_mul(windows_in_flight as u64).saturating_add(fixed), windows_in_flight }
}

/// The memory to draw on a picture or a frame that has been decoded already.
pub fn drawing_bytes(picture: Size) -> u64 {
    picture.pixels() * DRAWING_BYTES_PER_PIXEL + MASK_ALLOWANCE
}
