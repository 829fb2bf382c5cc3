//! How much memory a picture will take, worked out before any of it is decoded.

use super::limits::MIB;
use crate::models::Profile;
use crate::tensor::TensorSpec;
use crate::vision::Header;

/// Drawing takes at worst the picture, a cut-out, and a PNG that did not shrink, with its copy as base64.
const DRAWING_BYTES_PER_PIXEL: u64 = 12;
/// This much is set aside for masks. Any more is counted as the masks come.
pub const MASK_ALLOWANCE: u64 = 8 * MIB;

/// What the caller will use of a picture, besides its boxes.
#[derive(Clone, Copy)]
pub struct Needs {
    pub masks: bool,
    /// Whether it will draw on the picture.
    pub pixels: bool,
}

/// The most bytes that the picture takes at any one time, with `windows_in_flight` calls to the model under way.
pub fn peak_bytes(header: &Header, profile: &Profile, needs: Needs, windows_in_flight: usize) -> u64 {
    let picture = header.size;
    let input = profile.input.size;
    let drawing = if needs.pixels { picture.pixels() * DRAWING_BYTES_PER_PIXEL } else { 0 };
    let pixels = header.decoding_bytes.max(drawing);

    let resizing = 3 * u64::from(picture.width.max(picture.height)) * u64::from(input.width.max(input.height));
    let elements = profile.outputs(needs.masks).map(TensorSpec::elements).fold(3 * input.pixels(), u64::saturating_add);
    // Each element is counted as FP32, and twice, because it also lies in a transport buffer.
    let window = elements.saturating_mul(8 * profile.input.batch as u64).saturating_add(resizing);
    window.saturating_mul(windows_in_flight as u64).saturating_add(pixels).saturating_add(MASK_ALLOWANCE)
}
