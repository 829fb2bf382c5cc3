//! The seam between model families. A reader knows where boxes, scores and mask coefficients lie in a
//! model's outputs; everything after it is shared. A new family is a file here and a variant of [`Family`].

mod efficient_nms;
mod end_to_end;
mod recognise;
mod yolov5;
mod yolov8;

use std::fmt::Debug;

pub use end_to_end::COMPACT_CANDIDATES;
pub use recognise::Hints;

use super::{Filter, Rect};
use crate::error::{Code, Result};
use crate::tensor::{Tensor, TensorSpec};

/// Above any real model's count; a backend's claims size allocations.
pub const MAX_CLASSES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(ascii_case_insensitive)]
pub enum Family {
    #[strum(to_string = "yolov5", serialize = "yolov7")]
    YoloV5,
    #[strum(to_string = "yolov8", serialize = "yolov9", serialize = "yolo11")]
    YoloV8,
    #[strum(to_string = "end2end", serialize = "yolov10")]
    EndToEnd,
    #[strum(to_string = "efficientnms")]
    EfficientNms,
    /// From `seggate package --compact`.
    #[strum(to_string = "compact")]
    Compact,
}

impl Family {
    /// Whether the model has already removed its duplicate boxes.
    pub(super) fn has_suppressed(self) -> bool {
        matches!(self, Self::EndToEnd | Self::EfficientNms)
    }
}

/// How to read one model's outputs.
#[derive(Debug)]
pub struct Layout {
    pub family: Family,
    pub(super) reader: Box<dyn Reader>,
    /// `[1, coefficients, height, width]`; a model that only detects has none.
    pub prototypes: Option<TensorSpec>,
}

impl Layout {
    pub fn name(&self) -> String {
        format!("{}{}", self.family, if self.prototypes.is_some() { "-seg" } else { "" })
    }

    /// `None` if the shapes do not show it.
    pub fn class_count(&self) -> Option<usize> {
        self.reader.class_count()
    }

    /// The outputs that hold the boxes.
    pub fn box_outputs(&self) -> &[TensorSpec] {
        self.reader.outputs()
    }
}

/// A row of the model's output that passed the confidence threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub row: usize,
    pub class_id: usize,
    pub confidence: f32,
    /// In input space.
    pub rect: Rect,
}

/// In each method, `tensors` has the order and the shapes of [`Self::outputs`].
pub(super) trait Reader: Debug + Send + Sync {
    fn outputs(&self) -> &[TensorSpec];

    fn class_count(&self) -> Option<usize>;

    fn candidates(&self, tensors: &[&Tensor], filter: &Filter) -> Vec<Candidate>;

    fn coefficients(&self, tensors: &[&Tensor], row: usize) -> Vec<f32>;

    /// Whether the model's own cap may have cut rows that would have passed.
    fn is_full(&self, _tensors: &[&Tensor], _filter: &Filter) -> bool {
        false
    }
}

/// Finds an output in a reply. Its shape is checked here, so that readers can index it freely.
pub fn output<'a>(reply: &'a [Tensor], spec: &TensorSpec) -> Result<&'a Tensor> {
    let refuse = |why: String| Code::BadBackendReply.because(format!("expected the output {spec}, but {why}"));
    let tensor = reply.iter().find(|tensor| tensor.name() == spec.name);
    let tensor = tensor.ok_or_else(|| refuse("the backend did not send it".into()))?;
    let sent = tensor.spec();
    if (&sent.shape, sent.is_float(), sent.is_integer()) != (&spec.shape, spec.is_float(), spec.is_integer()) {
        return Err(refuse(format!("the backend sent {sent}")));
    }
    Ok(tensor)
}

/// The elements `start..start + count`.
fn values(tensor: &Tensor, start: usize, count: usize) -> Vec<f32> {
    let mut values = vec![0.0; count];
    tensor.read(start, &mut values);
    values
}

/// The first of the highest scores, with its index. NaN never wins.
fn best(scores: impl IntoIterator<Item = f32>) -> (usize, f32) {
    scores.into_iter().enumerate().fold((0, 0.0), |best, next| if next.1 > best.1 { next } else { best })
}

/// A row that names its own class: `x1, y1, x2, y2, confidence, class`.
fn decided(row: usize, [x1, y1, x2, y2, confidence, class]: [f32; 6], filter: &Filter) -> Option<Candidate> {
    let class_id = class.round() as usize;
    let passes = class >= 0.0 && class_id < MAX_CLASSES && filter.admits(class_id, confidence);
    passes.then_some(Candidate { row, class_id, confidence, rect: Rect { x1, y1, x2, y2 } })
}
