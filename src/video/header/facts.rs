//! What is read from a header.

use seggate_vision::Size;

#[derive(Debug, Default, PartialEq)]
pub struct Header {
    pub crop: Option<Crop>,
    /// Apple's HEVC keeps its alpha channel in a second layer.
    pub has_alpha_layer: bool,
    /// Whether the file may hold sound that is not played.
    pub may_trim_sound: bool,
}

/// How many pixels of the stored frame are left out on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crop {
    pub left: u32,
    pub top: u32,
    pub right: u32,
    pub bottom: u32,
    /// A pixel's width to its height, where ffmpeg works that out wrongly for want of the crop.
    pub sample_aspect: Option<f64>,
}

impl Crop {
    /// Gives `None` for a crop that takes nothing or leaves nothing, which players ignore too.
    pub(super) fn new([left, top, right, bottom]: [u32; 4], size: Size) -> Option<Self> {
        let leaves_some = left.saturating_add(right) < size.width && top.saturating_add(bottom) < size.height;
        let crop = Self { left, top, right, bottom, sample_aspect: None };
        (leaves_some && [left, top, right, bottom] != [0; 4]).then_some(crop)
    }
}
