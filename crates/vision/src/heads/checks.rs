//! Shapes alone prove little, so the values in each reply are checked too: what they are, and in which unit.

use ndarray::Dimension;

use super::floats::Floats;
use crate::error::{Code, Error};
use crate::geometry::{Rect, Size};

/// A table in pixels has a box that reaches further than this. Shares of a side, and YOLOX's offsets, stay below.
const SMALLEST_PIXEL_REACH: f32 = 8.0;
/// How far a quantised model's rounding may take a score outside 0 to 1.
const SCORE_SLACK: f32 = 0.02;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoxUnit {
    Pixels,
    /// Coordinates go from 0 to 1 of the input's sides, as in exports by way of TensorFlow.
    Shares,
}

impl BoxUnit {
    /// `coordinates` are those of all of a table's boxes. For pixels, the search ends within the first few.
    pub fn of<D: Dimension>(coordinates: &Floats<D>) -> Self {
        if coordinates.any(|value| value.abs() > SMALLEST_PIXEL_REACH) { Self::Pixels } else { Self::Shares }
    }

    pub fn to_pixels(self, rect: Rect, input: Size) -> Rect {
        match self {
            Self::Pixels => rect,
            Self::Shares => {
                let (width, height) = (input.width as f32, input.height as f32);
                Rect { x1: rect.x1 * width, y1: rect.y1 * height, x2: rect.x2 * width, y2: rect.y2 * height }
            }
        }
    }
}

/// Whether a score lies outside 0 to 1. NaN and infinity do not count: they drop their own row, and not the reply.
pub fn is_out_of_range(value: f32) -> bool {
    value.is_finite() && !(-SCORE_SLACK..=1.0 + SCORE_SLACK).contains(&value)
}

/// The refusal for a model that has other things where a detector has its class scores.
/// `odd` has each value that is no probability, with its place among the `count` scores.
pub fn not_scores(odd: impl IntoIterator<Item = (usize, f32)>, count: usize) -> Error {
    let odd: Vec<(usize, f32)> = odd.into_iter().collect();
    let largest = odd.iter().map(|&(_, value)| value).fold(0.0, |a: f32, b| if b.abs() > a.abs() { b } else { a });
    let is_first_score_fine = odd.iter().all(|&(place, _)| place > 0);
    let looks_like = if is_first_score_fine && odd.iter().all(|&(place, _)| place + 1 == count) && largest.abs() < 7.0 {
        "a model of rotated boxes (OBB), whose last value is an angle"
    } else if is_first_score_fine && odd.iter().all(|&(_, value)| value > -1000.0) && largest > SMALLEST_PIXEL_REACH {
        "a pose model, whose keypoints follow its scores"
    } else {
        "a model whose scores are raw logits, or that has another layout"
    };
    unsupported(&format!("a class score is {largest}, and not from 0 to 1, so this looks like {looks_like}"))
}

/// The refusal for a table with one row for each cell, whose boxes are not in pixels.
pub fn undecoded_yolox() -> Error {
    Code::UnsupportedModel.because(
        "the boxes are offsets within each cell, as YOLOX gives them; seggate does not serve YOLOX, which also needs \
         other preprocessing",
    )
}

pub fn unsupported(what: &str) -> Error {
    Code::UnsupportedModel.because(format!("{what}; seggate serves detection and instance segmentation only"))
}
