//! YOLOv5 and v7: rows of `cx, cy, w, h, objectness, class scores, mask coefficients`.

use std::ops::Range;

use ndarray::{Ix2, s};

use super::checks::{BoxUnit, is_out_of_range, not_scores, undecoded_yolox};
use super::filter::{Filter, best_class};
use super::floats::Floats;
use super::head::{MAX_CLASSES, find_output, with_free_axes};
use super::reader::{Candidate, Candidates, Reader, Signature};
use crate::error::Result;
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::geometry::Rect;
use crate::warning::Warning;

const OBJECTNESS: usize = 4;
const FIRST_CLASS: usize = 5;
/// With one class, YOLOv7 never trains its class score, which stays about here.
const UNTRAINED_SCORE: Range<f32> = 0.4..0.6;

#[derive(Debug)]
struct YoloV5 {
    output: TensorSpec,
    classes: usize,
    /// Whether it has one row for each cell, as YOLOv6 and YOLOX have.
    is_anchor_free: bool,
    /// Whether objectness alone is the confidence.
    ignores_class_score: bool,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    Some(Box::new(find_table(signature)?))
}

/// With more than one class, YOLOv7 is read as YOLOv5 is.
pub fn recognise_one_class_yolov7(signature: &Signature) -> Option<Box<dyn Reader>> {
    let table = find_table(signature).filter(|table| signature.forced && table.classes == 1)?;
    Some(Box::new(YoloV5 { ignores_class_score: true, ..table }))
}

fn find_table(signature: &Signature) -> Option<YoloV5> {
    signature.tables().find_map(|(output, rows, columns)| {
        let classes = columns.checked_sub(FIRST_CLASS)?.checked_sub(signature.coefficients)?;
        let has_anchors = signature.cell_counts().any(|cells| (3..=6).any(|anchors| rows == anchors * cells));
        let is_anchor_free = !has_anchors && signature.cell_counts().any(|cells| rows == cells);
        let fits = (1..=MAX_CLASSES).contains(&classes) && (has_anchors || signature.forced);
        fits.then(|| YoloV5 { output: output.clone(), classes, is_anchor_free, ignores_class_score: false })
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

    fn for_any_size(&self) -> Box<dyn Reader> {
        Box::new(Self { output: with_free_axes(&self.output, &[1]), ..*self })
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let table = self.table(reply)?.slice(s![.., ..FIRST_CLASS + self.classes]);
        let unit = BoxUnit::of(&table.slice(s![.., ..OBJECTNESS]));
        // Class scores are at most 1, so objectness alone rejects nearly every row, from one cache line.
        let objectness = table.slice(s![.., OBJECTNESS]).to_vec();
        if let Some(&odd) = objectness.iter().find(|&&value| is_out_of_range(value)) {
            return Err(not_scores([(0, odd)], self.classes));
        }
        let lowest = filter.lowest_threshold();
        let promising: Vec<usize> = (0..objectness.len()).filter(|&row| objectness[row] > lowest).collect();
        if self.is_anchor_free && unit == BoxUnit::Shares && !promising.is_empty() {
            return Err(undecoded_yolox());
        }

        let mut list = Vec::new();
        let mut looks_untrained = self.classes == 1 && !self.ignores_class_score && !promising.is_empty();
        for row in promising {
            let values = table.at(row).to_vec();
            let Some((&[cx, cy, width, height, objectness], scores)) = values.split_first_chunk() else { continue };
            if scores.iter().copied().any(is_out_of_range) {
                let odd = scores.iter().copied().enumerate().filter(|&(_, score)| is_out_of_range(score));
                return Err(not_scores(odd, self.classes));
            }
            looks_untrained = looks_untrained && UNTRAINED_SCORE.contains(&best_class(scores).1);
            let rect = Rect::around(cx, cy, width, height);
            let classes = filter.classes_of(if self.ignores_class_score { &[1.0] } else { scores }, objectness);
            list.extend(classes.map(|(class_id, confidence)| Candidate { row, class_id, confidence, rect }));
        }
        Ok(Candidates { list, unit, truncated: false, warning: looks_untrained.then(one_class_yolov7) })
    }

    fn coefficients(&self, reply: &[Tensor], row: usize) -> Result<Vec<f32>> {
        Ok(self.table(reply)?.slice(s![row, FIRST_CLASS + self.classes..]).to_vec())
    }
}

fn one_class_yolov7() -> Warning {
    let message = "the one class always scores about 0.5, as in a YOLOv7, which halves every confidence; \
        if it is one, start seggate with --layout yolov7";
    Warning { code: "one_class_yolov7", message: message.into() }
}
