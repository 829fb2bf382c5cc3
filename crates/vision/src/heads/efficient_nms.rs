//! TensorRT's EfficientNMS: `num_dets`, `det_boxes`, `det_scores` and `det_classes`.

use ndarray::{Ix1, Ix2};

use super::candidates::{Candidate, Candidates};
use super::checks::BoxUnit;
use super::filter::Filter;
use super::floats::Floats;
use super::head::find_output;
use super::reader::{Reader, Signature};
use crate::error::Result;
use crate::tensor::{Tensor, TensorSpec};

#[derive(Clone, Debug)]
struct EfficientNms {
    /// The count, the boxes, the scores and the classes.
    outputs: [TensorSpec; 4],
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    let (boxes, rows, _) = signature.tables().find(|&(_, rows, columns)| columns == 4 && rows > 1)?;
    let list = |length, has_type: fn(&TensorSpec) -> bool| {
        signature.outputs.iter().find(|output| output.shape == [Some(1), Some(length)] && has_type(output)).cloned()
    };
    let count = list(1, TensorSpec::is_integer)?;
    let scores = list(rows, TensorSpec::is_float)?;
    let classes = list(rows, TensorSpec::is_integer)?;
    let outputs = [count, boxes.clone(), scores, classes];
    (signature.coefficients == 0).then(|| Box::new(EfficientNms { outputs }) as _)
}

impl Reader for EfficientNms {
    fn outputs(&self) -> &[TensorSpec] {
        &self.outputs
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
        let [count, boxes, scores, classes] = self.outputs.each_ref().map(|spec| find_output(reply, spec));
        let count = count?.integers().first().map_or(0, |&count| count.max(0) as usize);
        let boxes = Floats::<Ix2>::of(boxes?)?;
        let unit = BoxUnit::of(&boxes);
        let boxes = boxes.to_array();
        let scores = Floats::<Ix1>::of(scores?)?.to_vec();
        let classes = classes?.integers();

        // The rows after the count hold whatever an earlier picture left there.
        let list = boxes.outer_iter().enumerate().take(count).filter_map(|(row, corners)| {
            let values = [corners[0], corners[1], corners[2], corners[3], scores[row], classes[row] as f32];
            Candidate::from_xyxy_row(row, values, filter)
        });
        let cut_at = scores.last().copied().filter(|_| count >= scores.len()).unwrap_or(0.0);
        Ok(Candidates { list: list.collect(), unit, cut_at })
    }

    fn coefficients(&self, _: &[Tensor], _: usize) -> Result<Vec<f32>> {
        Ok(Vec::new())
    }
}
