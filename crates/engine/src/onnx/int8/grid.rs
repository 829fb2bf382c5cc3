//! The 256 values that an 8-bit tensor can hold.

/// A byte `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    pub scale: f32,
    pub zero_point: u8,
}

impl Grid {
    /// A tensor that was always zero still needs a scale that can be divided by.
    const FINEST_SCALE: f32 = 1e-8;

    /// The grid from about `lowest` to about `highest`, widened to hold zero exactly, which convolutions pad with.
    pub fn spanning(lowest: f32, highest: f32) -> Self {
        let (lowest, highest) = (lowest.min(0.0), highest.max(0.0));
        let scale = ((highest - lowest) / 255.0).max(Self::FINEST_SCALE);
        Self { scale, zero_point: (-lowest / scale).round() as u8 }
    }

    pub fn nearest(self, value: f32) -> f32 {
        let zero_point = f32::from(self.zero_point);
        (((value / self.scale).round() + zero_point).clamp(0.0, 255.0) - zero_point) * self.scale
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zero_is_exact_and_any_value_in_the_range_is_within_half_a_step() {
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..1000 {
            let lowest = 50.0 * (rng.f32() - 0.8);
            let highest = lowest + 100.0 * rng.f32().powi(4);
            let grid = Grid::spanning(lowest, highest);
            let value = lowest + rng.f32() * (highest - lowest);
            assert_eq!(grid.nearest(0.0), 0.0);
            assert!((grid.nearest(value) - value).abs() <= 0.501 * grid.scale, "{value} in {lowest}..{highest}");
        }
    }
}
