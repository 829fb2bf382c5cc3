//! YOLOv5 and v7: rows of `cx, cy, w, h, objectness, class scores, mask coefficients`.

use super::recognise::Evidence;
use super::{Candidate, MAX_CLASSES, Reader, best, values};
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::{Filter, Rect};

const OBJECTNESS: usize = 4;
const FIRST_CLASS: usize = 5;

#[derive(Debug)]
struct YoloV5 {
    output: [TensorSpec; 1],
    rows: usize,
    columns: usize,
    classes: usize,
}

pub(super) fn recognise(evidence: &Evidence) -> Option<Box<dyn Reader>> {
    evidence.tables().find_map(|(output, rows, columns)| {
        let classes = columns.checked_sub(FIRST_CLASS)?.checked_sub(evidence.coefficients)?;
        let has_anchors = evidence.cell_counts().any(|cells| (3..=6).any(|anchors| rows == anchors * cells));
        let fits = (1..=MAX_CLASSES).contains(&classes) && (has_anchors || evidence.is_named);
        fits.then(|| Box::new(YoloV5 { output: [output.clone()], rows, columns, classes }) as _)
    })
}

impl Reader for YoloV5 {
    fn outputs(&self) -> &[TensorSpec] {
        &self.output
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.classes)
    }

    fn candidates(&self, tensors: &[&Tensor], filter: &Filter) -> Vec<Candidate> {
        let (table, lowest) = (tensors[0], filter.lowest_threshold());
        let mut values = vec![0.0; FIRST_CLASS + self.classes];
        // Class scores are at most 1, so objectness alone rejects nearly every row, from one cache line.
        (0..self.rows)
            .filter(|row| table.get(row * self.columns + OBJECTNESS) > lowest)
            .filter_map(|row| {
                table.read(row * self.columns, &mut values);
                let (&[cx, cy, width, height, objectness], scores) = values.split_first_chunk()?;
                let (class_id, score) = best(scores.iter().copied());
                let confidence = objectness * score;
                let rect = Rect::around(cx, cy, width, height);
                filter.admits(class_id, confidence).then_some(Candidate { row, class_id, confidence, rect })
            })
            .collect()
    }

    fn coefficients(&self, tensors: &[&Tensor], row: usize) -> Vec<f32> {
        let first = FIRST_CLASS + self.classes;
        values(tensors[0], row * self.columns + first, self.columns - first)
    }
}
