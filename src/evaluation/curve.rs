//! Precision by recall, as COCO's tools read it. Its mean is the average precision (AP).

/// Precision is read at each hundredth of recall.
pub const STEPS: usize = 101;

/// For each hundredth of recall, the best precision at that recall or a higher one. `found` has the best instance
/// first, and says of each whether it is a hit, and how many times it counts.
pub fn precision_by_recall(found: impl Iterator<Item = (bool, f64)>, labels: f64) -> [f64; STEPS] {
    let mut precisions = [0f64; STEPS];
    let (mut hits, mut count, mut step) = (0.0, 0.0, 0);
    for (is_hit, weight) in found.filter(|&(_, weight)| weight > 0.0) {
        count += weight;
        if is_hit {
            hits += weight;
            while step + 1 < STEPS && (step + 1) as f64 * 0.01 <= hits / labels {
                step += 1;
            }
            precisions[step] = precisions[step].max(hits / count);
        }
    }
    for step in (1..STEPS).rev() {
        precisions[step - 1] = precisions[step - 1].max(precisions[step]);
    }
    precisions
}

/// The arithmetic mean, or 0 for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0f64), |(sum, count), value| (sum + value, count + 1.0));
    sum / count.max(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_weight_is_as_many_repeats() {
        let mut rng = fastrand::Rng::with_seed(29);
        for _ in 0..200 {
            let found: Vec<(bool, u8)> = (0..rng.usize(..30)).map(|_| (rng.bool(), rng.u8(..4))).collect();
            let repeated = found.iter().flat_map(|&(is_hit, times)| std::iter::repeat_n((is_hit, 1.0), times.into()));
            let weighted = found.iter().map(|&(is_hit, times)| (is_hit, times.into()));
            assert_eq!(precision_by_recall(weighted, 90.0), precision_by_recall(repeated, 90.0));
        }
    }
}
