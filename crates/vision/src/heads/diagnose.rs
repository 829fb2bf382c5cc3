//! Names the kinds of model that seggate does not serve, by their outputs' shapes.

use super::checks::unsupported;
use super::reader::MAX_KEPT_ROWS;
use crate::error::{Code, Error};
use crate::tensor::TensorSpec;

/// The refusal for outputs that fit no layout, if they are those of a known kind of model.
pub fn by_shape(outputs: &[TensorSpec]) -> Option<Error> {
    let shapes: Vec<Vec<usize>> =
        outputs.iter().map(|output| output.shape.iter().flatten().copied().collect()).collect();
    let shapes: Vec<&[usize]> = shapes.iter().map(Vec::as_slice).collect();
    let semantic = || unsupported("it gives one map for the whole picture, as in semantic segmentation");
    match shapes[..] {
        [[1, _] | [1, _, 1, 1]] => Some(unsupported("it gives one score for each class, so this is a classifier")),
        [[1, _, _, _]] => Some(semantic()),
        // The map holds each pixel's class.
        [[1, _, _]] if !outputs.iter().any(TensorSpec::is_float) => Some(semantic()),
        [&[1, 0..=MAX_KEPT_ROWS, 7]] => {
            Some(unsupported("each box has an angle, so this is a model of rotated boxes (OBB)"))
        }
        [&[1, rows @ 0..=MAX_KEPT_ROWS, columns]] if rows % 50 == 0 && columns >= 9 && columns % 3 == 0 => {
            Some(unsupported("keypoints follow each box, so this looks like a pose model"))
        }
        [_, _, ..] if shapes.iter().all(|shape| matches!(shape.len(), 4 | 5)) => Some(Code::UnsupportedModel.because(
            "its outputs are the raw heads, with their boxes undecoded; export it with its Detect layer \
             (for YOLOv7, with --grid)",
        )),
        _ => None,
    }
}
