//! TensorRT's EfficientNMS: `num_dets`, `det_boxes`, `det_scores` and `det_classes`.

use super::recognise::Evidence;
use super::{Candidate, Reader, decided};
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::Filter;

#[derive(Debug)]
struct EfficientNms {
    /// The count, the boxes, the scores and the classes.
    outputs: [TensorSpec; 4],
    rows: usize,
}

pub(super) fn recognise(evidence: &Evidence) -> Option<Box<dyn Reader>> {
    let (boxes, rows, _) = evidence.tables().find(|&(_, rows, columns)| columns == 4 && rows > 1)?;
    let list = |length, has_type: fn(&TensorSpec) -> bool| {
        evidence.outputs.iter().find(|output| output.shape == [Some(1), Some(length)] && has_type(output)).cloned()
    };
    let (count, scores) = (list(1, TensorSpec::is_integer)?, list(rows, TensorSpec::is_float)?);
    let outputs = [count, boxes.clone(), scores, list(rows, TensorSpec::is_integer)?];
    (evidence.coefficients == 0).then(|| Box::new(EfficientNms { outputs, rows }) as _)
}

impl EfficientNms {
    /// The rows after these hold whatever an earlier picture left there.
    fn count(&self, tensors: &[&Tensor]) -> usize {
        self.rows.min(tensors[0].get(0) as usize)
    }
}

impl Reader for EfficientNms {
    fn outputs(&self) -> &[TensorSpec] {
        &self.outputs
    }

    fn class_count(&self) -> Option<usize> {
        None
    }

    fn candidates(&self, tensors: &[&Tensor], filter: &Filter) -> Vec<Candidate> {
        let [_, boxes, scores, classes] = tensors else { return Vec::new() };
        let candidates = (0..self.count(tensors)).filter_map(|row| {
            let [x1, y1, x2, y2] = std::array::from_fn(|corner| boxes.get(4 * row + corner));
            decided(row, [x1, y1, x2, y2, scores.get(row), classes.get(row)], filter)
        });
        candidates.collect()
    }

    fn coefficients(&self, _: &[&Tensor], _: usize) -> Vec<f32> {
        Vec::new()
    }

    fn is_full(&self, tensors: &[&Tensor], filter: &Filter) -> bool {
        self.count(tensors) == self.rows && tensors[2].get(self.rows - 1) > filter.lowest_threshold()
    }
}
