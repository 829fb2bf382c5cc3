//! What one map's values are like over many pictures, and the grid that suits them.

use anyhow::{bail, ensure};
use seggate_vision::tensor::Tensor;

use super::grid::Grid;

/// A value's bin is its bits without this many at the end. Bins are then 1/128 of their values wide, at any magnitude.
const DROPPED_BITS: u32 = 16;
/// The shares of a map's extreme value at which its grid may end.
const CLIPPINGS: [f32; 10] = [1.0, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1, 0.05];
/// Below this, an 8-bit sigmoid rounds to zero, and so does SiLU. A grid that feeds SiLU need not go lower.
const SILU_FLOOR: f32 = -6.4;

pub struct Statistics {
    histogram: Vec<u64>,
    /// For each channel, the sum of its means over the pictures.
    summed_means: Vec<f32>,
    pictures: usize,
    /// How many values the map has for one picture.
    pub length: usize,
}

impl Default for Statistics {
    fn default() -> Self {
        Self { histogram: vec![0; 1 << (32 - DROPPED_BITS)], summed_means: Vec::new(), pictures: 0, length: 0 }
    }
}

impl Statistics {
    /// Takes one picture's FP32 map `[1, channels, height, width]`.
    pub fn add(&mut self, map: &Tensor) -> anyhow::Result<()> {
        let [1, channels, height @ (1..), width @ (1..)] = *map.shape() else { bail!("{} is no map", map.spec()) };
        let values: &[f32] = bytemuck::try_cast_slice(map.bytes()).map_err(anyhow::Error::msg)?;
        self.summed_means.resize(channels, 0.0);
        for (plane, summed_mean) in values.chunks_exact(height * width).zip(&mut self.summed_means) {
            let mut sum = 0.0;
            for &value in plane {
                self.histogram[(value.to_bits() >> DROPPED_BITS) as usize] += 1;
                sum += value;
            }
            ensure!(sum.is_finite(), "its map {:?} has values that are not finite", map.name());
            *summed_mean += sum / plane.len() as f32;
        }
        self.pictures += 1;
        self.length = values.len();
        Ok(())
    }

    pub(super) fn channel_means(&self) -> Vec<f32> {
        self.summed_means.iter().map(|sum| sum / self.pictures as f32).collect()
    }

    /// The grid with the least cubed error, measured after SiLU if that is all that reads the map.
    ///
    /// A narrower grid is finer, but clips the largest values. Those are rare, and yet they mark the objects, so the
    /// usual squared error clips too many.
    pub(super) fn best_grid(&self, feeds_silu: bool) -> Grid {
        let middle = |bin: u32| f32::from_bits(bin << DROPPED_BITS | 1 << (DROPPED_BITS - 1));
        let filled = (0..).zip(&self.histogram).filter(|&(_, &count)| count > 0);
        let bins: Vec<(f32, f64)> = filled.map(|(bin, &count)| (middle(bin), count as f64)).collect();
        let as_read = |value: f32| if feeds_silu { value / (1.0 + (-value).exp()) } else { value };
        let error = |&[lowest, highest]: &[f32; 2]| {
            let grid = Grid::spanning(lowest, highest);
            let cubed = |value| f64::from(as_read(grid.nearest(value)) - as_read(value)).abs().powi(3);
            bins.iter().map(|&(value, count)| count * cubed(value)).sum::<f64>()
        };
        let best = |ranges: [[f32; 2]; CLIPPINGS.len()]| {
            let scored = ranges.map(|range| (error(&range), range));
            scored.into_iter().min_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or_default().1
        };

        let values = || bins.iter().map(|&(value, _)| value);
        let (least, most) = (values().fold(0.0, f32::min), values().fold(0.0, f32::max));
        let lowest = if feeds_silu { least.max(SILU_FLOOR) } else { least };
        let [_, highest] = best(CLIPPINGS.map(|share| [lowest, share * most]));
        // Clipping SiLU's input above its floor would give every silent channel a bias, which adds up in the next layer.
        let [lowest, _] =
            if feeds_silu { [lowest, highest] } else { best(CLIPPINGS.map(|share| [share * lowest, highest])) };
        Grid::spanning(lowest, highest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: Vec<f32>) -> anyhow::Result<Statistics> {
        let mut statistics = Statistics::default();
        statistics.add(&Tensor::from_vec("map", vec![1, 2, 1, values.len() / 2], values)?)?;
        Ok(statistics)
    }

    fn evenly(lowest: f32, highest: f32) -> Vec<f32> {
        let mut rng = fastrand::Rng::with_seed(41);
        std::iter::repeat_with(|| lowest + rng.f32() * (highest - lowest)).take(8_000_000).collect()
    }

    #[test]
    fn a_lone_outlier_is_clipped_and_common_values_are_not() {
        let mut values = evenly(-1.0, 3.0);
        let grid = of(values.clone()).unwrap().best_grid(false);
        assert!([-1.0, 3.0].iter().all(|&end| (grid.nearest(end) - end).abs() < 0.02));
        values[0] = 4.0;
        assert!((3.0..3.7).contains(&of(values).unwrap().best_grid(false).nearest(4.0)));
    }

    #[test]
    fn before_silu_no_steps_are_spent_on_values_that_it_turns_to_zero() {
        let grid = of(evenly(-60.0, 6.0)).unwrap().best_grid(true);
        assert!((grid.nearest(-60.0) - SILU_FLOOR).abs() < 0.05 && grid.scale < 0.05);
    }

    #[test]
    fn each_channel_has_its_mean_and_a_map_that_is_not_finite_is_refused() {
        assert_eq!(of(vec![1.0, 3.0, -2.0, 0.0]).unwrap().channel_means(), [2.0, -1.0]);
        assert!(of(vec![1.0, f32::NAN]).is_err());
    }
}
