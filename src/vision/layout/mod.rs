//! The seam between model families. A layout knows where boxes, scores and mask coefficients lie in a
//! model's outputs; everything after it is shared. A new family is a file here and a line in [`FAMILIES`].

mod yolov5;

use std::fmt::Debug;

use super::{Filter, Rect, Size};
use crate::error::{Code, Result};
use crate::tensor::{Tensor, TensorSpec};

/// A row of the model's output that passed the confidence threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate {
    pub row: usize,
    pub class_id: usize,
    pub confidence: f32,
    /// In input space.
    pub rect: Rect,
}

pub trait Layout: Debug + Send + Sync {
    fn name(&self) -> &'static str;

    fn class_count(&self) -> usize;

    /// The output that holds the rows.
    fn rows(&self) -> &TensorSpec;

    /// The output that holds the mask prototypes, `[1, coefficients, height, width]`.
    fn prototypes(&self) -> &TensorSpec;

    /// `rows` has the shape of [`Self::rows`], here and below.
    fn candidates(&self, rows: &Tensor, filter: &Filter) -> Vec<Candidate>;

    fn coefficients(&self, rows: &Tensor, row: usize) -> Vec<f32>;
}

struct Family {
    expected: &'static str,
    recognise: Recogniser,
}

type Recogniser = fn(Size, &[TensorSpec]) -> Option<Box<dyn Layout>>;

const FAMILIES: &[Family] = &[Family { expected: yolov5::EXPECTED, recognise: yolov5::recognise }];

impl dyn Layout {
    /// Goes by rank and shape, never by name or position: exporters and servers change both.
    /// The shapes are those of one picture's outputs, with no free axis.
    pub fn recognise(input: Size, outputs: &[TensorSpec]) -> Option<Box<dyn Layout>> {
        FAMILIES.iter().find_map(|family| (family.recognise)(input, outputs))
    }

    /// What [`Self::recognise`] accepts, in words.
    pub fn expected() -> String {
        FAMILIES.iter().map(|family| family.expected).collect::<Vec<_>>().join(", or ")
    }
}

/// Finds an output in a reply. Its shape is checked here, so that readers can index it freely.
pub fn output<'a>(reply: &'a [Tensor], spec: &TensorSpec) -> Result<&'a Tensor> {
    let refuse = |why: String| Code::BadBackendReply.because(format!("expected the output {spec}, but {why}"));
    let tensor = reply.iter().find(|tensor| tensor.name() == spec.name);
    let tensor = tensor.ok_or_else(|| refuse("the backend did not send it".into()))?;
    if tensor.spec().shape != spec.shape {
        return Err(refuse(format!("the backend sent {}", tensor.spec())));
    }
    Ok(tensor)
}
