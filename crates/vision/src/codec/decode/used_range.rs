//! The range of values that a picture of over 8 bits uses.

use super::colour::Channels;
use super::levels::{Range, Scale};

/// The range in use is judged on at most this many pixels, evenly spread.
const SAMPLED_PIXELS: usize = 1 << 18;
/// One sample in this many is ignored at each end of the range, because sensors have hot and dead pixels.
const OUTLIER_RARITY: usize = 10_000;
/// A value on the border is a fill if it lies this many times the span of all other values away from them.
const FILL_DISTANCE: f32 = 2.0;

/// Some of a picture's colour samples, less those that are unmeasured or wholly transparent.
#[derive(Default)]
pub struct Subsample {
    values: Vec<f32>,
    /// The lowest and the highest value on the border that may be a fill, which is a no-data value that is not stated.
    border: Option<Range>,
}

impl Subsample {
    /// `samples` has whole rows of `width` pixels.
    pub fn of<T: Copy + Into<f32>>(samples: &[T], width: u32, channels: &Channels, scale: Scale) -> Self {
        let (count, colours) = (channels.count(), channels.model.channel_count());
        let is_visible = |pixel: &&[T]| pixel.get(colours).is_none_or(|&alpha| alpha.into() > 0.0);
        let is_measured = |value: &f32| value.is_finite() && Some(*value) != scale.no_data;
        let pixels = samples.chunks_exact(count);
        // An even step would often meet the same few columns in every row.
        let step = pixels.len().div_ceil(SAMPLED_PIXELS) | 1;
        let sampled = pixels.step_by(step).filter(is_visible).flat_map(|pixel| &pixel[..colours]);
        let values = sampled.map(|&sample| sample.into()).filter(is_measured).collect();

        let rows = samples.chunks_exact(width.max(1) as usize * count);
        let outer_rows = rows.clone().take(1).chain(rows.clone().next_back()).flat_map(|row| row.chunks_exact(count));
        let row_ends = rows.flat_map(|row| [&row[..count], &row[row.len() - count..]]);
        let is_grey = |pixel: &&[T]| pixel[..colours].iter().all(|&sample| sample.into() == pixel[0].into());
        // In a photo or a scan, a border of pure black or white is the background. Floats may overshoot white.
        let may_be_fill = |value: &f32| scale.is_map || !(0.0..=scale.white.unwrap_or(2.0 * 65_535.0)).contains(value);
        let greys = outer_rows.chain(row_ends).filter(is_visible).filter(is_grey).map(|pixel| pixel[0].into());
        let border = greys.filter(is_measured).filter(may_be_fill).map(|value| Range { low: value, high: value });
        Self { values, border: border.reduce(Range::union) }
    }

    /// Adds some multiple of `count` values from another part of the picture, whose own border counts as the picture's.
    pub fn add(&mut self, part: &Self, count: usize) {
        // A step of a whole number of pixels would meet only one colour.
        self.values.extend(part.values.iter().step_by(part.values.len() / count / 12 * 12 + 1).take(12 * count));
        self.border = self.border.into_iter().chain(part.border).reduce(Range::union);
    }

    pub fn used_range(mut self) -> Option<Range> {
        for fill in self.border.into_iter().flat_map(|border| [border.low, border.high]) {
            let mut others: Vec<f32> = self.values.iter().copied().filter(|&value| value != fill).collect();
            let is_far = |rest: Range| {
                rest.span() > 0.0 && (rest.low - fill).max(fill - rest.high) > FILL_DISTANCE * rest.span()
            };
            if robust_range(&mut others).is_some_and(is_far) {
                self.values = others;
            }
        }
        robust_range(&mut self.values)
    }
}

fn robust_range(values: &mut [f32]) -> Option<Range> {
    let last = values.len().checked_sub(1)?;
    let mut ignoring = |outliers: usize| {
        let low = *values.select_nth_unstable_by(outliers, f32::total_cmp).1;
        let high = *values.select_nth_unstable_by(last - outliers, f32::total_cmp).1;
        Range { low, high }
    };
    let robust = ignoring(last / OUTLIER_RARITY);
    // On a uniform background, the outliers are all that there is to see.
    Some(if robust.span() > 0.0 { robust } else { ignoring(0) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::decode::colour::ColourModel;

    /// The range of a grey picture of 3 by 3 pixels, with values from 100 to 900 but for one pixel.
    fn range_with(index: usize, value: f32, is_map: bool) -> [f32; 2] {
        let mut samples = [500.0, 100.0, 900.0, 200.0, 500.0, 300.0, 400.0, 600.0, 700.0];
        samples[index] = value;
        let (grey, scale) =
            (Channels { model: ColourModel::Grey, alpha: None }, Scale { is_map, ..Scale::of_bits(16) });
        let Range { low, high } = Subsample::of(&samples, 3, &grey, scale).used_range().unwrap();
        [low, high]
    }

    #[test]
    fn an_extreme_value_on_the_border_does_not_set_the_range() {
        for index in [0, 3, 5, 7] {
            for (fill, is_map) in [(65_535.0, true), (-9999.0, true), (-9999.0, false), (f32::MAX, false)] {
                assert_eq!(range_with(index, fill, is_map), [100.0, 900.0]);
            }
        }
    }

    #[test]
    fn a_bright_object_a_near_value_and_a_scans_white_background_do_set_the_range() {
        assert_eq!(range_with(4, 65_535.0, true), [100.0, 65_535.0]);
        assert_eq!(range_with(0, 2000.0, true), [100.0, 2000.0]);
        assert_eq!(range_with(0, 65_535.0, false), [100.0, 65_535.0]);
    }
}
