//! One convolution's weights and biases as integers.

use anyhow::ensure;
use ndarray::{ArrayView3, Axis};

/// Without VNNI, a CPU adds pairs of products in 16 bits, and 2 * 255 * 64 still fits in those. So weights get 7 bits.
const LARGEST_WEIGHT: f32 = 63.0;
/// This leaves half of the 32 bits' range for the sum that a bias is added to.
const LARGEST_BIAS: f32 = (1 << 30) as f32;

#[derive(Default)]
pub struct IntegerWeights {
    pub weights: Vec<i8>,
    /// One scale for each output channel. A bias's scale is that times the input's.
    pub scales: Vec<f32>,
    pub biases: Vec<i32>,
}

impl IntegerWeights {
    /// `weights` is `[output channels, input channels of a group, taps]`, and `input_means` covers all groups.
    pub fn new(
        weights: ArrayView3<f32>,
        biases: &[f32],
        input_means: &[f32],
        input_scale: f32,
    ) -> anyhow::Result<Self> {
        let (outputs, inputs, _) = weights.dim();
        let groups = input_means.len().checked_div(inputs).unwrap_or_default();
        ensure!(
            groups > 0 && outputs.is_multiple_of(groups) && biases.len() == outputs,
            "its weights do not fit its maps"
        );

        let mut integers = Self::default();
        for (output, (filter, &bias)) in weights.axis_iter(Axis(0)).zip(biases).enumerate() {
            let largest = filter.fold(0.0_f32, |largest, weight| largest.max(weight.abs()));
            let scale = (largest / LARGEST_WEIGHT).max(bias.abs() / input_scale / LARGEST_BIAS).max(1e-12);
            let rounded = filter.mapv(|weight| (weight / scale).round());
            // Inputs are mostly positive, so the errors of rounding shift the output's mean. The bias takes that back.
            let errors = (&filter - &rounded * scale).sum_axis(Axis(1));
            let means = &input_means[output / (outputs / groups) * inputs..];
            let shift: f32 = errors.iter().zip(means).map(|(error, mean)| error * mean).sum();

            integers.weights.extend(rounded.iter().map(|&weight| weight as i8));
            integers.scales.push(scale);
            integers.biases.push(((bias + shift) / (scale * input_scale)).round() as i32);
        }
        Ok(integers)
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::*;

    #[test]
    fn weights_have_seven_bits_and_the_mean_input_gives_the_same_output_in_any_grouping() {
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..200 {
            let [groups, outputs_each, inputs, taps] = [4, 4, 9, 10].map(|end| rng.usize(1..end));
            let magnitude = if rng.bool() { 1.0 } else { 1e-9 };
            let shape = [groups * outputs_each, inputs, taps];
            let weights = Array3::from_shape_simple_fn(shape, || magnitude * (rng.f32() - 0.5));
            let biases: Vec<f32> = (0..shape[0]).map(|_| rng.f32() - 0.5).collect();
            let means: Vec<f32> = (0..groups * inputs).map(|_| 3.0 * rng.f32()).collect();
            let integers = IntegerWeights::new(weights.view(), &biases, &means, 0.01).unwrap();
            assert!(integers.weights.iter().all(|weight| weight.abs() <= 63));

            let rounded = Array3::from_shape_vec(shape, integers.weights).unwrap().mapv(f32::from);
            for (output, bias) in biases.iter().enumerate() {
                let convolve = |weights: &Array3<f32>| {
                    let sums = weights.index_axis(Axis(0), output).sum_axis(Axis(1));
                    sums.iter().zip(&means[output / outputs_each * inputs..]).map(|(sum, mean)| sum * mean).sum::<f32>()
                };
                let in_integers =
                    integers.scales[output] * (convolve(&rounded) + 0.01 * integers.biases[output] as f32);
                assert!((in_integers - convolve(&weights) - bias).abs() < 1e-4);
            }
        }
    }
}
