//! YOLOv5 and v7: rows of `cx, cy, w, h, objectness, class scores, mask coefficients`.

use ndarray::{Ix2, s};

use super::filter::Filter;
use super::floats::Floats;
use super::head::{MAX_CLASSES, find_output};
use super::reader::{Candidate, Candidates, Evidence, Reader, best_class};
use crate::error::Result;
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::geometry::Rect;

const OBJECTNESS: usize = 4;
const FIRST_CLASS: usize = 5;

#[derive(Debug)]
struct YoloV5 {
    output: TensorSpec,
    classes: usize,
}

pub fn recognise(evidence: &Evidence) -> Option<Box<dyn Reader>> {
    evidence.tables().find_map(|(output, rows, columns)| {
        let classes = columns.checked_sub(FIRST_CLASS)?.checked_sub(evidence.coefficients)?;
        let has_anchors = evidence.cell_counts().any(|cells| (3..=6).any(|anchors| rows == anchors * cells));
        let fits = (1..=MAX_CLASSES).contains(&classes) && (has_anchors || evidence.forced);
        fits.then(|| Box::new(YoloV5 { output: output.clone(), classes }) as _)
    })
}

impl YoloV5 {
    /// The output as `[rows, columns]`.
    fn table<'a>(&self, reply: &'a [Tensor]) -> Result<Floats<'a, Ix2>> {
        Floats::of(find_output(reply, &self.output)?)
    }
}

impl Reader for YoloV5 {
    fn outputs(&self) -> &[TensorSpec] {
        std::slice::from_ref(&self.output)
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.classes)
    }

    fn has_suppressed(&self) -> bool {
        false
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let table = self.table(reply)?.slice(s![.., ..FIRST_CLASS + self.classes]);
        let lowest = filter.lowest_threshold();
        // Class scores are at most 1, so objectness alone rejects nearly every row, from one cache line.
        let objectness = table.slice(s![.., OBJECTNESS]).to_vec();
        let promising = (0..objectness.len()).filter(|&row| objectness[row] > lowest);
        let list = promising.filter_map(|row| {
            let values = table.at(row).to_vec();
            let (&[cx, cy, width, height, objectness], scores) = values.split_first_chunk()?;
            let (class_id, score) = best_class(scores);
            let confidence = objectness * score;
            let rect = Rect::around(cx, cy, width, height);
            filter.admits(class_id, confidence).then_some(Candidate { row, class_id, confidence, rect })
        });
        Ok(Candidates { list: list.collect(), truncated: false })
    }

    fn coefficients(&self, reply: &[Tensor], row: usize) -> Result<Vec<f32>> {
        Ok(self.table(reply)?.slice(s![row, FIRST_CLASS + self.classes..]).to_vec())
    }
}
