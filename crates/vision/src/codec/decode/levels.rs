//! From samples of over 8 bits to 8 bits: which values become black and white.

use strum::{Display, VariantArray};

use super::colour::{Alpha, Channels};
use crate::warning::Warning;

/// 14 bits in a 16-bit file use this share of the full range.
const NARROW_SHARE: f32 = 0.25;
/// Sharpening and resampling overshoot, so values may pass black or white by this share of the full range.
const OVERSHOOT_SHARE: f32 = 0.25;
/// The values that white has in pictures of floats, by custom.
const FLOAT_WHITES: [f32; 3] = [1.0, 255.0, 65_535.0];

/// Which range of a picture of over 8 bits goes from black to white.
#[derive(Clone, Copy, Debug, PartialEq, Display, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Levels {
    /// As `Auto` where the picture would have little contrast or be clipped, and else as `Full`.
    Adaptive,
    /// All that the samples' type can hold.
    Full,
    /// The range of values that occur in the picture.
    Auto,
}

/// What a file says about its samples' values.
#[derive(Clone, Copy)]
pub struct Scale {
    /// The highest value of an integer type. Floats have none.
    pub white: Option<f32>,
    /// The value that marks a pixel as unmeasured.
    pub no_data: Option<f32>,
    /// Whether the picture is a map, whose border may be filled with a no-data value that it does not state.
    pub is_map: bool,
    /// The range that the whole picture uses, once it is known.
    pub used: Option<Range>,
}

impl Scale {
    pub fn of_bits(bits: u8) -> Self {
        Self { white: Some(2f32.powi(bits.into()) - 1.0), no_data: None, is_map: false, used: None }
    }

    /// The range that the samples are meant to have, given the highest of them.
    fn full_range(self, highest: f32) -> Range {
        let customary = FLOAT_WHITES.into_iter().find(|white| highest <= white * (1.0 + OVERSHOOT_SHARE));
        Range { low: 0.0, high: self.white.or(customary).unwrap_or(65_535.0) }
    }
}

#[derive(Clone, Copy)]
pub struct Range {
    pub low: f32,
    pub high: f32,
}

impl Range {
    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn span(self) -> f32 {
        self.high - self.low
    }

    fn level(self, value: f32) -> u8 {
        // The cast saturates, and makes NaN black.
        ((value - self.low) * (255.0 / self.span()) + 0.5) as u8
    }
}

/// All colour channels share one range, so that hues stay as they are.
pub fn to_eight_bits<T>(samples: &[T], channels: &Channels, scale: Scale, levels: Levels) -> (Vec<u8>, Option<Warning>)
where
    T: Copy + Into<f32>,
{
    let full = scale.full_range(scale.used.map_or(0.0, |used| used.high));
    // A picture of one value has nothing to stretch.
    let used = scale.used.filter(|used| used.span() > 0.0);
    let misfit = used.and_then(|used| warning(used, full));
    let stretches = levels == Levels::Auto || (levels == Levels::Adaptive && misfit.is_some());
    let colour_range = used.filter(|_| stretches).unwrap_or(full);

    let mut bytes: Vec<u8> = samples.iter().map(|&sample| colour_range.level(sample.into())).collect();
    if let Some(kind) = channels.alpha {
        let first = channels.model.channel_count();
        let alphas = samples.iter().skip(first).step_by(channels.count()).map(|&alpha| alpha.into());
        let alpha_range = alpha_range(samples, channels, scale);
        for (byte, alpha) in bytes.iter_mut().skip(first).step_by(channels.count()).zip(alphas) {
            *byte = if kind == Alpha::NoData { u8::from(alpha > 0.0) } else { alpha_range.level(alpha) };
        }
    }
    (bytes, misfit.filter(|_| !stretches))
}

/// The range from transparent to opaque. `channels` has an alpha.
pub fn alpha_range<T: Copy + Into<f32>>(samples: &[T], channels: &Channels, scale: Scale) -> Range {
    let alphas = samples.iter().skip(channels.model.channel_count()).step_by(channels.count());
    let highest = alphas.map(|&alpha| alpha.into()).fold(0.0, f32::max);
    // GDAL keeps an alpha of 255 when it changes the type of an 8-bit picture.
    if highest == 255.0 { Range { low: 0.0, high: highest } } else { scale.full_range(highest) }
}

fn warning(used: Range, full: Range) -> Option<Warning> {
    let overshoot = full.span() * OVERSHOOT_SHARE;
    let (code, effect) = if used.low < full.low - overshoot || used.high > full.high + overshoot {
        ("clipped_range", "some of them were cut off")
    } else if used.span() <= full.span() * NARROW_SHARE {
        ("narrow_range", "the model saw little contrast")
    } else {
        return None;
    };
    let message = format!(
        "the picture's values go from {} to {}, but were read on a scale from 0 to {}, so {effect}; use levels=auto, or leave levels out",
        used.low, used.high, full.high
    );
    Some(Warning { code, message })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::decode::colour::ColourModel;
    use crate::codec::decode::used_range::Subsample;

    const GREY: Channels = Channels { model: ColourModel::Grey, alpha: None };
    const FLOATS: Scale = Scale { white: None, no_data: None, is_map: false, used: None };

    fn measured<T: Copy + Into<f32>>(row: &[T], channels: &Channels, scale: Scale) -> Scale {
        let width = (row.len() / channels.count()) as u32;
        Scale { used: Subsample::of(row, width, channels, scale).used_range(), ..scale }
    }

    fn grey<T: Copy + Into<f32>>(samples: &[T], scale: Scale, levels: Levels) -> (Vec<u8>, Option<&'static str>) {
        let (bytes, warning) = to_eight_bits(samples, &GREY, measured(samples, &GREY, scale), levels);
        (bytes, warning.map(|warning| warning.code))
    }

    #[test]
    fn every_16_bit_value_is_rounded_to_the_nearest_level() {
        let values: Vec<u16> = (0..=u16::MAX).collect();
        let nearest = values.iter().map(|&value| ((u32::from(value) + 128) / 257) as u8).collect();
        assert!(grey(&values, Scale::of_bits(16), Levels::Full) == (nearest, None));
    }

    #[test]
    fn floats_are_read_on_the_customary_scale_that_holds_them() {
        for white in FLOAT_WHITES {
            let values = [0.0, 0.2, 1.1, f32::NAN, f32::INFINITY].map(|share| share * white);
            assert_eq!(grey(&values, FLOATS, Levels::Full), (vec![0, 51, 255, 0, 255], None));
        }
        assert_eq!(grey(&[0.0f32, 4095.0], FLOATS, Levels::Full).1, Some("narrow_range"));
        assert_eq!(grey(&[-1.0f32, 1.0], FLOATS, Levels::Full).1, Some("clipped_range"));
        assert_eq!(grey(&[-1.0f32, -0.6, 1.0], FLOATS, Levels::Auto), (vec![0, 51, 255], None));
    }

    #[test]
    fn hot_pixels_and_unmeasured_ones_do_not_set_the_range() {
        let scale = Scale { no_data: Some(0.0), ..Scale::of_bits(16) };
        let mut values = [0u16, 30_000, 30_200, 31_000].repeat(10_000);
        values.push(u16::MAX);
        assert_eq!(grey(&values, scale, Levels::Full).1, Some("narrow_range"));
        assert_eq!(grey(&values, scale, Levels::Auto).0[..4], [0, 0, 51, 255]);
    }

    #[test]
    fn adaptive_levels_stretch_just_the_pictures_that_full_levels_warn_of() {
        let mut rng = fastrand::Rng::with_seed(83);
        let mut stretched = 0;
        for _ in 0..500 {
            let (low, span) = (rng.f32() - 0.5, rng.f32());
            let values: Vec<f32> = (0..20).map(|_| low + span * rng.f32()).collect();
            let (full, warning) = grey(&values, FLOATS, Levels::Full);
            let expected = if warning.is_some() { grey(&values, FLOATS, Levels::Auto).0 } else { full };
            assert_eq!(grey(&values, FLOATS, Levels::Adaptive), (expected, None));
            stretched += usize::from(warning.is_some());
        }
        assert!((100..400).contains(&stretched), "{stretched}");
    }

    #[test]
    fn a_picture_of_one_value_is_left_as_it_is() {
        for &levels in Levels::VARIANTS {
            assert_eq!(grey(&[0x4040u16; 3], Scale::of_bits(16), levels), (vec![0x40; 3], None));
        }
    }

    #[test]
    fn alpha_is_not_stretched_with_the_colours() {
        let channels = Channels { model: ColourModel::Grey, alpha: Some(Alpha::Straight) };
        for opaque in [255u16, 65_535] {
            let samples = [100, opaque, 1100, opaque / 5, 60_000, 0];
            let (bytes, _) =
                to_eight_bits(&samples, &channels, measured(&samples, &channels, Scale::of_bits(16)), Levels::Auto);
            assert_eq!(bytes, [0, 255, 255, 51, 255, 0]);
        }
    }
}
