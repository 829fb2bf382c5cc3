//! YOLOv5-seg: rows of `cx, cy, w, h, objectness, class scores, mask coefficients`.

use super::{Candidate, Layout};
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::{Filter, Rect, Size};

pub const EXPECTED: &str = "YOLOv5-seg's outputs [1, anchors, 5 + classes + M] and [1, M, height, width]";

const OBJECTNESS: usize = 4;
const FIRST_CLASS: usize = 5;
const MAX_COLUMNS: usize = 1 << 16;

#[derive(Debug)]
struct YoloV5 {
    rows: TensorSpec,
    prototypes: TensorSpec,
    row_count: usize,
    columns: usize,
    class_count: usize,
}

pub fn recognise(input: Size, outputs: &[TensorSpec]) -> Option<Box<dyn Layout>> {
    let floats = || outputs.iter().filter(|output| output.is_float());
    let (prototypes, coefficients) = floats().find_map(|output| match output.shape[..] {
        [Some(1), Some(coefficients @ 1..), Some(1..), Some(1..)] => Some((output.clone(), coefficients)),
        _ => None,
    })?;
    floats().find_map(|output| {
        let [Some(1), Some(row_count), Some(columns @ ..=MAX_COLUMNS)] = output.shape[..] else { return None };
        let class_count = columns.checked_sub(FIRST_CLASS)?.checked_sub(coefficients).filter(|&count| count > 0)?;
        let layout = YoloV5 { rows: output.clone(), prototypes: prototypes.clone(), row_count, columns, class_count };
        fits_anchor_grid(input, row_count).then(|| Box::new(layout) as _)
    })
}

/// Whether the rows are three or more anchors in each cell of a feature pyramid. Width alone would not do:
/// a one-class YOLOv5-seg is 38 wide, and so are the NMS-free models.
fn fits_anchor_grid(input: Size, rows: usize) -> bool {
    const PYRAMIDS: [&[u32]; 4] = [&[8, 16, 32], &[8, 16, 32, 64], &[4, 8, 16, 32], &[16, 32]];
    PYRAMIDS.iter().any(|strides| {
        let cells: u32 = strides.iter().map(|&s| input.width.div_ceil(s) * input.height.div_ceil(s)).sum();
        (3..=6).any(|anchors| rows == anchors * cells as usize)
    })
}

impl Layout for YoloV5 {
    fn name(&self) -> &'static str {
        "yolov5-seg"
    }

    fn class_count(&self) -> usize {
        self.class_count
    }

    fn rows(&self) -> &TensorSpec {
        &self.rows
    }

    fn prototypes(&self) -> &TensorSpec {
        &self.prototypes
    }

    fn candidates(&self, rows: &Tensor, filter: &Filter) -> Vec<Candidate> {
        let lowest = filter.lowest_threshold();
        let mut values = vec![0.0; FIRST_CLASS + self.class_count];
        // Class scores are at most 1, so objectness alone rejects nearly every row, from one cache line.
        (0..self.row_count)
            .filter(|row| rows.get(row * self.columns + OBJECTNESS) > lowest)
            .filter_map(|row| {
                rows.read(row * self.columns, &mut values);
                let (&[cx, cy, width, height, objectness], scores) = values.split_first_chunk()?;
                let (class_id, score) = best(scores);
                let confidence = objectness * score;
                let rect = Rect::around(cx, cy, width, height);
                filter.admits(class_id, confidence).then_some(Candidate { row, class_id, confidence, rect })
            })
            .collect()
    }

    fn coefficients(&self, rows: &Tensor, row: usize) -> Vec<f32> {
        let first = FIRST_CLASS + self.class_count;
        let mut coefficients = vec![0.0; self.columns - first];
        rows.read(row * self.columns + first, &mut coefficients);
        coefficients
    }
}

/// The first of the highest scores, with its index. NaN never wins.
fn best(scores: &[f32]) -> (usize, f32) {
    scores.iter().copied().enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tensor::DataType;

    fn classes(input: (u32, u32), shapes: &[&[i64]]) -> Option<usize> {
        let outputs: Vec<_> = shapes.iter().map(|shape| TensorSpec::new("any", DataType::Fp32, shape)).collect();
        recognise(Size::new(input.0, input.1), &outputs).map(|layout| layout.class_count())
    }

    const PROTOTYPES: &[i64] = &[1, 32, 160, 160];

    #[test]
    fn outputs_are_found_by_shape_in_any_order() {
        assert_eq!(classes((640, 640), &[&[1, 25200, 117], PROTOTYPES]), Some(80));
        assert_eq!(classes((640, 640), &[PROTOTYPES, &[1, 25200, 38]]), Some(1));
        assert_eq!(classes((640, 640), &[&[1, 25500, 117], &[1, 3, 80, 80, 117], PROTOTYPES]), Some(80));
        assert_eq!(classes((256, 256), &[&[1, 4032, 38], &[1, 32, 64, 64]]), Some(1));
        assert_eq!(classes((1280, 608), &[&[1, 47880, 40], &[1, 32, 152, 320]]), Some(3));
    }

    #[test]
    fn other_families_are_not_mistaken_for_it() {
        for rows in [[1, 300, 38], [1, 116, 8400], [1, 8400, 116], [1, 25200, 37]] {
            assert_eq!(classes((640, 640), &[&rows, PROTOTYPES]), None, "{rows:?}");
        }
        assert_eq!(classes((640, 640), &[&[1, 25200, 85]]), None);
    }
}
