//! YOLOv5 and v7: rows of `cx, cy, w, h, objectness, class scores, mask coefficients`.

use std::ops::Range;

use ndarray::{Ix2, s};

use super::candidates::{Candidate, Candidates};
use super::checks::{BoxUnit, is_out_of_range, not_scores, undecoded_yolox};
use super::filter::Filter;
use super::floats::Floats;
use super::head::{MAX_CLASSES, find_output, with_free_axes};
use super::reader::{Reader, Signature};
use super::rounding;
use crate::error::Result;
use crate::geometry::Rect;
use crate::tensor::{Tensor, TensorSpec};

const OBJECTNESS: usize = 4;
const FIRST_CLASS: usize = 5;
/// With one class, YOLOv7 never trains its class score, which stays about here.
const UNTRAINED_SCORE: Range<f32> = 0.4..0.6;

#[derive(Debug)]
struct YoloV5 {
    output: TensorSpec,
    classes: usize,
    /// Whether the table has one row for each cell, as YOLOv6 and YOLOX have.
    is_anchor_free: bool,
    class_score: ClassScore,
}

/// Whether the class score is a factor of the confidence. If it is not, objectness alone is the confidence.
#[derive(Clone, Copy, Debug)]
enum ClassScore {
    Trained,
    Untrained,
    /// The model has one class, and may be a YOLOv5 or a YOLOv7. The class scores in each reply decide.
    Unknown,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    Some(Box::new(find_table(signature)?))
}

/// With more than one class, YOLOv7 is read as YOLOv5 is.
pub fn recognise_one_class_yolov7(signature: &Signature) -> Option<Box<dyn Reader>> {
    let table = find_table(signature).filter(|table| table.classes == 1)?;
    Some(Box::new(YoloV5 { class_score: ClassScore::Untrained, ..table }))
}

/// Whether a reply is that of a YOLOv7 with one class, which has a YOLOv5's shapes.
pub fn is_one_class_yolov7(signature: &Signature, reply: &[Tensor]) -> bool {
    let one_class = find_table(signature).filter(|reader| reader.classes == 1);
    one_class.is_some_and(|reader| reader.table(reply).is_ok_and(|table| has_untrained_score(&table)))
}

/// A trained score ranges widely over the anchors of any picture, and YOLOv5's own untrained one is nearly 1.
/// Rows without any objectness are padding.
fn has_untrained_score(table: &Floats<Ix2>) -> bool {
    let rows = (0..table.dim().0).map(|row| table.slice(s![row, OBJECTNESS..=FIRST_CLASS]).to_vec());
    let mut scores = rows.filter(|row| row[0] > 0.0).map(|row| row[1]).peekable();
    scores.peek().is_some() && scores.all(|score| UNTRAINED_SCORE.contains(&score))
}

fn find_table(signature: &Signature) -> Option<YoloV5> {
    signature.tables().find_map(|(output, rows, columns)| {
        let classes = columns.checked_sub(FIRST_CLASS)?.checked_sub(signature.coefficients)?;
        let has_anchors = signature.cell_counts().any(|cells| (3..=6).any(|anchors| rows == anchors * cells));
        let is_anchor_free = !has_anchors && signature.cell_counts().any(|cells| rows == cells);
        let fits = (1..=MAX_CLASSES).contains(&classes) && (has_anchors || signature.forced);
        let class_score = if classes == 1 && !signature.forced { ClassScore::Unknown } else { ClassScore::Trained };
        fits.then(|| YoloV5 { output: output.clone(), classes, is_anchor_free, class_score })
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

    fn reads_every_row(&self) -> bool {
        matches!(self.class_score, ClassScore::Unknown)
    }

    fn for_any_size(&self) -> Box<dyn Reader> {
        Box::new(Self { output: with_free_axes(&self.output, &[1]), ..*self })
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let table = self.table(reply)?;
        rounding::check_table(&table, FIRST_CLASS + self.classes)?;
        let table = table.slice(s![.., ..FIRST_CLASS + self.classes]);
        let unit = BoxUnit::of(&table.slice(s![.., ..OBJECTNESS]));
        // Class scores are at most 1, so objectness alone rejects nearly every row, from one cache line.
        let objectness = table.slice(s![.., OBJECTNESS]).to_vec();
        if let Some(&odd) = objectness.iter().find(|&&value| is_out_of_range(value)) {
            return Err(not_scores([(0, odd)], self.classes));
        }
        let lowest = filter.lowest_admitted();
        let promising: Vec<usize> = (0..objectness.len()).filter(|&row| objectness[row] > lowest).collect();
        if self.is_anchor_free && unit == BoxUnit::Shares && !promising.is_empty() {
            return Err(undecoded_yolox());
        }

        let ignores_class_score = match self.class_score {
            ClassScore::Trained => false,
            ClassScore::Untrained => true,
            ClassScore::Unknown => !promising.is_empty() && has_untrained_score(&table),
        };
        let mut candidates = Candidates::new(unit);
        for row in promising {
            let values = table.at(row).to_vec();
            let Some((&[cx, cy, width, height, objectness], scores)) = values.split_first_chunk() else { continue };
            if scores.iter().copied().any(is_out_of_range) {
                let odd = scores.iter().copied().enumerate().filter(|&(_, score)| is_out_of_range(score));
                return Err(not_scores(odd, self.classes));
            }
            let rect = Rect::around(cx, cy, width, height);
            let classes = filter.classes_of(if ignores_class_score { &[1.0] } else { scores }, objectness);
            candidates.extend(classes.map(|(class_id, confidence)| Candidate { row, class_id, confidence, rect }));
        }
        Ok(candidates)
    }

    fn coefficients(&self, reply: &[Tensor], row: usize) -> Result<Vec<f32>> {
        Ok(self.table(reply)?.slice(s![row, FIRST_CLASS + self.classes..]).to_vec())
    }
}
