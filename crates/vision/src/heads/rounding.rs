//! Finds models whose scores were lost in quantisation.
//!
//! A quantiser that is let at a whole YOLO gives its table one scale. To span boxes of 640 pixels in 256 values, that
//! scale steps by 2.5, so nearly every score becomes 0. The model's graph shows this best. A model server shows only
//! replies, in which every value is then a multiple of the step.

use std::cell::RefCell;
use std::collections::BTreeSet;

use ndarray::{Ix2, s};

use super::floats::Floats;
use crate::error::{Code, Error, Result};

/// These words are in each refusal of such a model.
const LOST_SCORES: &str = "its scores were lost in quantisation";
/// Scores that go in larger steps are of no use. A table with boxes in shares, or in 16 bits, has far finer ones.
const COARSEST_USEFUL_STEP: f32 = 0.1;
/// How many values 8 bits have.
const MOST_LEVELS: usize = 256;
/// Fewer different coordinates may be multiples of one step by chance.
const FEWEST_LEVELS: usize = 32;
/// How far FP32's own rounding may take a value from a multiple, as a share of the step.
const TOLERANCE: f32 = 1e-3;
/// The columns before this one hold the box.
const FIRST_SCORE: usize = 4;

/// What a reply shows, if its boxes were rounded to 8 bits and nothing else in its table is finer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    /// Scores or mask coefficients go in the boxes' step, which proves that the whole table has one scale.
    Shared { step: f32 },
    /// All but the boxes is 0. Scores with a fine scale of their own are also 0 in a picture with nothing in it.
    OnlyBoxes { step: f32 },
}

impl Rounding {
    /// `table` is `[rows, columns]`, and each row starts with its box.
    pub fn of(table: &Floats<Ix2>) -> Option<Self> {
        let (boxes, rest) = (table.slice(s![.., ..FIRST_SCORE]), table.slice(s![.., FIRST_SCORE..]));
        // One row clears nearly every healthy reply. A row with no box is padding, which no network's own table has.
        let last = table.dim().0.checked_sub(1)?;
        let is_fine = |value: f32| value != 0.0 && value.abs() < COARSEST_USEFUL_STEP;
        if rest.at(last).any(is_fine) || !boxes.at(last).any(|value| value != 0.0) {
            return None;
        }
        let step = step_of(&boxes)?;
        if !rest.any(|value| value != 0.0) {
            return Some(Self::OnlyBoxes { step });
        }
        (!rest.any(|value| !is_multiple(value, step))).then_some(Self::Shared { step })
    }
}

/// Fails if a reply proves that its scores are lost. `table` is `[rows, columns]`, and any columns from
/// `first_coefficient` on are mask coefficients.
pub fn check_table(table: &Floats<Ix2>, first_coefficient: usize) -> Result<()> {
    match Rounding::of(table) {
        Some(Rounding::Shared { step }) => check_step(step),
        // No picture makes all of a healthy model's mask coefficients 0.
        Some(Rounding::OnlyBoxes { step }) if first_coefficient < table.dim().1 => check_step(step),
        _ => Ok(()),
    }
}

/// Fails if scores do not survive rounding to multiples of `step`.
pub fn check_step(step: f32) -> Result<()> {
    if step <= COARSEST_USEFUL_STEP {
        return Ok(());
    }
    Err(Code::UnsupportedModel.because(format!(
        "{LOST_SCORES}: they go from 0 to 1, but are rounded to steps of {step:.2} together with the boxes; make the \
         int8 model again from the float one with `seggate quantize`, which leaves the head in float"
    )))
}

/// Whether this is the refusal of a model whose scores were lost in quantisation.
pub fn has_lost_scores(refusal: &Error) -> bool {
    refusal.message.contains(LOST_SCORES)
}

/// The step of which all coordinates are multiples, if they fit into 8 bits.
fn step_of(boxes: &Floats<Ix2>) -> Option<f32> {
    let seen = RefCell::new(BTreeSet::new());
    let has_too_many = boxes.any(|value| {
        let mut seen = seen.borrow_mut();
        seen.insert(value.abs().to_bits());
        seen.len() > MOST_LEVELS
    });
    // Positive floats have the order of their bits.
    let levels: Vec<f32> = seen.into_inner().into_iter().map(f32::from_bits).collect();
    if has_too_many || levels.len() < FEWEST_LEVELS {
        return None;
    }
    let smallest_gap = levels.windows(2).map(|pair| pair[1] - pair[0]).fold(f32::INFINITY, f32::min);
    // The largest level gives the step more exactly than one gap does.
    let largest = *levels.last()?;
    let step_count = (largest / smallest_gap).round();
    let step = largest / step_count;
    (step_count < MOST_LEVELS as f32 && levels.iter().all(|&level| is_multiple(level, step))).then_some(step)
}

/// A value that is only close to 0 is no multiple: it is a faint score.
fn is_multiple(value: f32, step: f32) -> bool {
    let steps = value / step;
    value == 0.0 || (steps.round() != 0.0 && (steps - steps.round()).abs() < TOLERANCE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::Tensor;

    /// A table of 500 rows, whose boxes are multiples of `step`. `rest` makes the two other columns.
    fn rounding(rng: &mut fastrand::Rng, step: f32, rest: impl Fn(&mut fastrand::Rng) -> f32) -> Option<Rounding> {
        let value = |index| if index % 6 < 4 { f32::from(rng.u8(1..=250)) * step } else { rest(rng) };
        let tensor = Tensor::from_vec("t", vec![1, 500, 6], (0..3000).map(value).collect()).unwrap();
        Rounding::of(&Floats::of(&tensor).unwrap())
    }

    #[test]
    fn any_step_that_the_whole_table_shares_is_found() {
        let mut rng = fastrand::Rng::with_seed(41);
        for _ in 0..100 {
            let step = 0.2 + 8.0 * rng.f32();
            let found = rounding(&mut rng, step, |rng| f32::from(rng.i8(-1..=1)) * step);
            assert!(matches!(found, Some(Rounding::Shared { step: found }) if (found / step - 1.0).abs() < 1e-5));
        }
    }

    #[test]
    fn scores_that_are_finer_than_the_boxes_prove_nothing() {
        let mut rng = fastrand::Rng::with_seed(42);
        for rare in [1e-7, 1.0 / 255.0, 0.9] {
            assert_eq!(rounding(&mut rng, 2.5, |rng| if rng.u8(..50) == 0 { rare } else { 0.0 }), None);
        }
        assert_eq!(rounding(&mut rng, 2.5, |_| 0.0), Some(Rounding::OnlyBoxes { step: 2.5 }));
    }
}
