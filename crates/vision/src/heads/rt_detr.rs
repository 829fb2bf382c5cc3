//! Ultralytics' RT-DETR: one row for each query, with no NMS. A row is `cx, cy, w, h` from 0 to 1, and then either
//! its confidence and class or, in older exports, a score for each class.

use ndarray::{Ix2, s};

use super::candidates::{Candidate, Candidates};
use super::checks::{BoxUnit, is_out_of_range, unsupported};
use super::filter::Filter;
use super::floats::Floats;
use super::head::find_output;
use super::reader::{MAX_KEPT_ROWS, Reader, Signature};
use crate::error::Result;
use crate::geometry::Rect;
use crate::tensor::{Tensor, TensorSpec};

const FIRST_SCORE: usize = 4;

#[derive(Clone, Debug)]
struct RtDetr {
    output: TensorSpec,
    /// How many values follow the box. Two are either a confidence and a class, or the scores of two classes.
    scores: usize,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    signature.tables().find_map(|(output, rows, columns)| {
        let fits = columns > FIRST_SCORE && signature.coefficients == 0 && (rows <= MAX_KEPT_ROWS || signature.forced);
        fits.then(|| Box::new(RtDetr { output: output.clone(), scores: columns - FIRST_SCORE }) as _)
    })
}

impl Reader for RtDetr {
    fn outputs(&self) -> &[TensorSpec] {
        std::slice::from_ref(&self.output)
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.scores).filter(|&scores| scores != 2)
    }

    fn has_suppressed(&self) -> bool {
        true
    }

    fn for_any_size(&self) -> Box<dyn Reader> {
        Box::new(self.clone())
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let table = Floats::<Ix2>::of(find_output(reply, &self.output)?)?;
        let names_its_class = self.scores == 2 && !table.slice(s![.., -1]).any(|value| value.fract() != 0.0);
        let probabilities = table.slice(s![.., ..FIRST_SCORE + if names_its_class { 1 } else { self.scores }]);
        if probabilities.any(is_out_of_range) {
            return Err(unsupported("its boxes and scores do not go from 0 to 1, as RT-DETR's do"));
        }
        let values = table.to_vec();
        let mut list = Vec::new();
        for (row, values) in values.chunks_exact(FIRST_SCORE + self.scores).enumerate() {
            let Some((&[cx, cy, width, height], scores)) = values.split_first_chunk() else { continue };
            let rect @ Rect { x1, y1, x2, y2 } = Rect::around(cx, cy, width, height);
            match *scores {
                [confidence, class] if names_its_class => {
                    list.extend(Candidate::from_xyxy_row(row, [x1, y1, x2, y2, confidence, class], filter));
                }
                _ => {
                    let classes = filter.classes_of(scores, 1.0);
                    list.extend(classes.map(|(class_id, confidence)| Candidate { row, class_id, confidence, rect }));
                }
            }
        }
        // The model has run out of queries if each of them has found something.
        let best = |query: &[Candidate]| query.iter().map(|found| found.confidence).fold(0.0, f32::max);
        let by_query: Vec<f32> = list.chunk_by(|one, next| one.row == next.row).map(best).collect();
        let cut_at = if by_query.len() == table.dim().0 { by_query.into_iter().fold(1.0, f32::min) } else { 0.0 };
        Ok(Candidates { list, unit: BoxUnit::Shares, cut_at })
    }

    fn coefficients(&self, _: &[Tensor], _: usize) -> Result<Vec<f32>> {
        Ok(Vec::new())
    }
}
