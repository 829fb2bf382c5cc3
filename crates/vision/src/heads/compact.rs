//! What `seggate package --compact` writes: a YOLO's best rows before NMS, in the columns of a model that needs none.
//! A second table starts with the same rows and goes on with more, and each of its rows ends with a confidence for
//! every class. Users keep packaged models, so neither table changes.

use ndarray::{Ix2, s};

use super::candidates::{Candidate, Candidates};
use super::checks::{is_out_of_range, not_scores};
use super::end_to_end::{EndToEnd, FIRST_COEFFICIENT, Rows};
use super::filter::Filter;
use super::floats::Floats;
use super::head::{MAX_CLASSES, find_output, with_free_axes};
use super::reader::{Reader, Signature};
use crate::error::Result;
use crate::geometry::Rect;
use crate::tensor::{Tensor, TensorSpec};

pub const COMPACT_CANDIDATES: &str = "compact_candidates";
pub const COMPACT_SCORES: &str = "compact_scores";

#[derive(Debug)]
struct Compact {
    best_class: EndToEnd,
    /// The table with a confidence for every class. A model with one class has none, and nor has one that release 0.1.0
    /// packaged.
    all_classes: Option<EndToEnd>,
    /// The column of `all_classes` at which the class confidences start.
    first_score: usize,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    let first_score = FIRST_COEFFICIENT.checked_add(signature.coefficients)?;
    let table = |name: &str, class_counts: std::ops::RangeInclusive<usize>| {
        let (output, _, columns) = signature.tables().find(|(output, ..)| output.name == name)?;
        class_counts.contains(&columns.checked_sub(first_score)?).then(|| EndToEnd { output: output.clone() })
    };
    let best_class = table(COMPACT_CANDIDATES, 0..=0)?;
    Some(Box::new(Compact { best_class, all_classes: table(COMPACT_SCORES, 1..=MAX_CLASSES), first_score }))
}

impl Reader for Compact {
    fn outputs(&self) -> &[TensorSpec] {
        self.best_class.outputs()
    }

    fn score_output(&self) -> Option<&TensorSpec> {
        self.all_classes.as_ref().map(|table| &table.output)
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.score_output()?.shape[2]? - self.first_score)
    }

    fn has_suppressed(&self) -> bool {
        false
    }

    fn for_any_size(&self) -> Box<dyn Reader> {
        let free = |table: &EndToEnd| EndToEnd { output: with_free_axes(&table.output, &[1]) };
        Box::new(Self { best_class: free(&self.best_class), all_classes: self.all_classes.as_ref().map(free), ..*self })
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let Some(all_classes) = self.all_classes.as_ref().filter(|_| filter.multi_label) else {
            return self.best_class.candidates(reply, filter);
        };
        let Rows { values, unit, lowest_confidence } = all_classes.rows(reply)?;
        let table = Floats::<Ix2>::of(find_output(reply, &all_classes.output)?)?;
        let lowest = filter.lowest_admitted();
        let mut candidates = Candidates::new(unit);
        for (row, [x1, y1, x2, y2, ..]) in values.into_iter().enumerate().filter(|(_, [.., best, _])| *best > lowest) {
            let scores = table.slice(s![row, self.first_score..]).to_vec();
            if let Some(odd) = scores.iter().copied().enumerate().find(|&(_, score)| is_out_of_range(score)) {
                return Err(not_scores([odd], scores.len()));
            }
            let rect = Rect { x1, y1, x2, y2 };
            let classes = filter.classes_of(&scores, 1.0);
            candidates.extend(classes.map(|(class_id, confidence)| Candidate { row, class_id, confidence, rect }));
        }
        Ok(candidates.cut_by_model(lowest_confidence))
    }

    fn coefficients(&self, reply: &[Tensor], row: usize) -> Result<Vec<f32>> {
        let short = Floats::<Ix2>::of(find_output(reply, &self.best_class.output)?)?;
        let table = match self.score_output().filter(|_| row >= short.dim().0) {
            Some(long) => Floats::of(find_output(reply, long)?)?,
            None => short,
        };
        Ok(table.slice(s![row, FIRST_COEFFICIENT..self.first_score]).to_vec())
    }
}
