//! Converts samples to sRGB in their own type, so that deep ones keep their precision.

use std::sync::Arc;

use moxcms::{ColorProfile, Layout, TransferCharacteristics, TransformF32Executor, TransformOptions};

use super::hdr::ToneMap;

/// So many pixels are converted at a time, which keeps the floats in the cache.
const BATCH_PIXELS: usize = 4096;
/// The brightest light is judged on at most this many pixels, evenly spread.
const SAMPLED_PIXELS: usize = 1 << 16;

pub struct Conversion {
    /// The transform to sRGB. For HDR, its input is the linear light that the tone map gives.
    transform: Arc<TransformF32Executor>,
    hdr_transfer: Option<TransferCharacteristics>,
}

impl Conversion {
    pub(super) fn new(source: &ColorProfile, hdr_transfer: Option<TransferCharacteristics>) -> Option<Self> {
        let srgb = ColorProfile::new_srgb();
        let transform = source.create_transform_f32(Layout::Rgb, &srgb, Layout::Rgb, TransformOptions::default());
        Some(Self { transform: transform.ok()?, hdr_transfer })
    }

    /// Each pixel has `channels` samples, of which the first three are RGB from 0 to `white`. `round` gives the
    /// sample that is nearest to a value.
    pub fn apply<T: Copy + Into<f32>>(&self, samples: &mut [T], channels: usize, white: f32, round: impl Fn(f32) -> T) {
        // Unlike `clamp`, `min` and `max` turn NaN into a number.
        #[expect(clippy::manual_clamp, reason = "clamp would let NaN through")]
        let fraction = |sample: T| f32::min(f32::max(sample.into() / white, 0.0), 1.0);
        let signal = |pixel: &[T]| [fraction(pixel[0]), fraction(pixel[1]), fraction(pixel[2])];
        let tone_map = self.hdr_transfer.map(|transfer| {
            let pixels = samples.chunks_exact(channels);
            let step = pixels.len().div_ceil(SAMPLED_PIXELS) | 1;
            ToneMap::new(transfer, pixels.step_by(step).map(signal))
        });
        for batch in samples.chunks_mut(BATCH_PIXELS * channels) {
            let mut source: Vec<[f32; 3]> = batch.chunks_exact(channels).map(signal).collect();
            if let Some(tone_map) = &tone_map {
                source.iter_mut().for_each(|pixel| *pixel = tone_map.apply(*pixel));
            }
            let mut srgb = source.clone();
            // The transform fails only for slices of different lengths.
            _ = self.transform.transform(source.as_flattened(), srgb.as_flattened_mut());
            for (pixel, colour) in batch.chunks_exact_mut(channels).zip(srgb) {
                pixel[..3].copy_from_slice(&colour.map(|level| round(level.clamp(0.0, 1.0) * white)));
            }
        }
    }
}
