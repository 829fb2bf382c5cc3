//! Pixels that are too transparent for a model to make out, and still hold a picture for whoever raises the contrast.

use super::colour::Alpha;
use super::levels::alpha_range;
use super::raster::{Raster, Samples};

/// An alpha under this share of opaque is faint. A model misses a plain portrait at about a third of it.
const FAINT_SHARE: f32 = 0.25;

/// What becomes of the pixels whose alpha is under a quarter.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FaintAlpha {
    #[default]
    Kept,
    /// They are wholly transparent, so that a result that hides has no trace of what the model could not see.
    Cleared,
}

impl FaintAlpha {
    /// What an 8-bit alpha counts as.
    pub fn apply(self, alpha: u8) -> u8 {
        if self == Self::Cleared && is_faint(alpha, 255.0) { 0 } else { alpha }
    }
}

impl Raster {
    pub(super) fn clear_faint_pixels(&mut self) {
        let channels = &self.channels;
        if matches!(channels.alpha, None | Some(Alpha::NoData)) {
            return;
        }
        match &mut self.samples {
            Samples::Bytes(bytes) => clear(255.0, bytes, channels.count()),
            Samples::Words(words, scale) => clear(alpha_range(words, channels, *scale).high, words, channels.count()),
            Samples::Floats(floats, scale) => {
                clear(alpha_range(floats, channels, *scale).high, floats, channels.count());
            }
        }
    }
}

/// `opaque` is the alpha of an opaque pixel, and a pixel's alpha is the last of its `channels`.
fn clear<T: Copy + Default + Into<f32>>(opaque: f32, samples: &mut [T], channels: usize) {
    for pixel in samples.chunks_exact_mut(channels).filter(|pixel| is_faint(pixel[channels - 1], opaque)) {
        pixel.fill(T::default());
    }
}

fn is_faint(alpha: impl Into<f32>, opaque: f32) -> bool {
    alpha.into() < opaque * FAINT_SHARE
}
