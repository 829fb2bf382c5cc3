//! YOLOv7's `--end2end` export for ONNX Runtime: any number of rows of `picture, x1, y1, x2, y2, class, confidence`.

use super::candidates::{Candidate, Candidates};
use super::checks::{BoxUnit, is_out_of_range, unsupported};
use super::filter::Filter;
use super::floats::Floats;
use super::head::find_output;
use super::reader::{Reader, Signature};
use crate::error::Result;
use crate::tensor::{Tensor, TensorSpec};

const COLUMNS: usize = 7;

#[derive(Clone, Debug)]
struct YoloV7EndToEnd {
    output: TensorSpec,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    let found = signature.outputs.iter().find(|output| output.is_float() && is_list_of_all_pictures(&output.shape))?;
    let output = TensorSpec { shape: vec![None, Some(COLUMNS)], ..found.clone() };
    (signature.coefficients == 0).then(|| Box::new(YoloV7EndToEnd { output }) as _)
}

/// Whether an output has the shape `[rows, 7]`, whose first axis counts boxes and not the pictures of a batch.
pub fn is_list_of_all_pictures(shape: &[Option<usize>]) -> bool {
    matches!(shape, [_, Some(COLUMNS)])
}

impl Reader for YoloV7EndToEnd {
    fn outputs(&self) -> &[TensorSpec] {
        std::slice::from_ref(&self.output)
    }

    fn class_count(&self) -> Option<usize> {
        None
    }

    fn has_suppressed(&self) -> bool {
        true
    }

    fn for_any_size(&self) -> Box<dyn Reader> {
        Box::new(self.clone())
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let values = Floats::whole(find_output(reply, &self.output)?)?.to_vec();
        let mut list = Vec::new();
        for (row, &[picture, x1, y1, x2, y2, class, confidence]) in values.as_chunks().0.iter().enumerate() {
            if picture.fract() != 0.0 || class.fract() != 0.0 || is_out_of_range(confidence) {
                return Err(unsupported("its 7 values are no box, so this looks like a classifier"));
            }
            // The other pictures of a fixed batch are blank.
            if picture == 0.0 {
                list.extend(Candidate::from_xyxy_row(row, [x1, y1, x2, y2, confidence, class], filter));
            }
        }
        Ok(Candidates { list, unit: BoxUnit::Pixels, cut_at: 0.0 })
    }

    fn coefficients(&self, _: &[Tensor], _: usize) -> Result<Vec<f32>> {
        Ok(Vec::new())
    }
}
