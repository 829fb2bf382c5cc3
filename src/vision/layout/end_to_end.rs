//! Models that need no NMS (YOLO26, v10, `nms=True`): rows of `x1, y1, x2, y2, confidence, class, mask coefficients`.
//! A compact model has the same rows, but still needs NMS.

use super::recognise::Evidence;
use super::{Candidate, Reader, decided, values};
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::Filter;

pub const COMPACT_CANDIDATES: &str = "compact_candidates";

const CONFIDENCE: usize = 4;
const FIRST_COEFFICIENT: usize = 6;
/// Exporters keep 100 or 300. A longer table of this width is more likely a one-class YOLOv5.
const USUAL_MAX_ROWS: usize = 1000;

#[derive(Debug)]
struct EndToEnd {
    output: [TensorSpec; 1],
    rows: usize,
    columns: usize,
}

pub(super) fn recognise(evidence: &Evidence) -> Option<Box<dyn Reader>> {
    evidence.tables().find_map(|(output, rows, columns)| {
        let is_as_wide = columns.checked_sub(FIRST_COEFFICIENT) == Some(evidence.coefficients);
        let fits = is_as_wide && (rows <= USUAL_MAX_ROWS || evidence.is_named);
        fits.then(|| Box::new(EndToEnd { output: [output.clone()], rows, columns }) as _)
    })
}

pub(super) fn recognise_compact(evidence: &Evidence) -> Option<Box<dyn Reader>> {
    recognise(evidence).filter(|reader| reader.outputs()[0].name == COMPACT_CANDIDATES)
}

impl Reader for EndToEnd {
    fn outputs(&self) -> &[TensorSpec] {
        &self.output
    }

    fn class_count(&self) -> Option<usize> {
        None
    }

    fn candidates(&self, tensors: &[&Tensor], filter: &Filter) -> Vec<Candidate> {
        let candidates = (0..self.rows).filter_map(|row| {
            let mut values = [0.0; FIRST_COEFFICIENT];
            tensors[0].read(row * self.columns, &mut values);
            decided(row, values, filter)
        });
        candidates.collect()
    }

    fn coefficients(&self, tensors: &[&Tensor], row: usize) -> Vec<f32> {
        values(tensors[0], row * self.columns + FIRST_COEFFICIENT, self.columns - FIRST_COEFFICIENT)
    }

    fn is_full(&self, tensors: &[&Tensor], filter: &Filter) -> bool {
        let lowest = filter.lowest_threshold();
        (0..self.rows).all(|row| tensors[0].get(row * self.columns + CONFIDENCE) > lowest)
    }
}

#[cfg(test)]
mod tests {
    use crate::tensor::Tensor;
    use crate::vision::{Filter, Hints, Layout, Placement, Resize, Size, detect};

    #[test]
    fn overlapping_boxes_stay_and_a_full_table_is_truncated() {
        let rows = [[0.0, 0.0, 9.0, 9.0, 0.9, 7.0], [0.0, 0.0, 9.0, 8.0, 0.5, 7.0], [0.0, 0.0, 9.0, 9.0, 0.4, -1.0f32]];
        let (reply, size) = ([Tensor::from_vec("t", vec![1, 3, 6], rows.concat()).unwrap()], Size::new(64, 64));
        let layout = Layout::recognise(size, &[reply[0].spec()], Hints::default()).unwrap();
        for (conf, agnostic, expected) in
            [(0.25, false, (2, true)), (0.45, false, (2, false)), (0.45, true, (1, false))]
        {
            let filter = Filter { thresholds: vec![], other_classes: conf, iou: 0.45, agnostic, max_detections: 9 };
            let found = detect(&layout, &reply, Placement::new(size, size, Resize::Letterbox), &filter).unwrap();
            assert_eq!((found.detections.len(), found.truncated), expected);
            assert_eq!(found.detections[0].class_id, 7);
        }
    }

    /// Users keep packaged models, so this name and these columns never change.
    #[test]
    fn a_compact_table_is_known_by_its_name_and_still_gets_nms() {
        let rows = [[1.0, 2.0, 9.0, 8.0, 0.9, 7.0], [1.0, 2.0, 9.0, 7.0, 0.5, 7.0], [0.0f32; 6]];
        let (reply, size) =
            ([Tensor::from_vec("compact_candidates", vec![1, 3, 6], rows.concat()).unwrap()], Size::new(64, 64));
        let layout = Layout::recognise(size, &[reply[0].spec()], Hints::default()).unwrap();
        let filter = Filter { thresholds: vec![], other_classes: 0.25, iou: 0.45, agnostic: false, max_detections: 9 };
        let found = detect(&layout, &reply, Placement::new(size, size, Resize::Letterbox), &filter).unwrap();
        let [only] = &found.detections[..] else { panic!("{:?}", found.detections) };
        assert_eq!((layout.name().as_str(), only.class_id, only.rect.y2, found.truncated), ("compact", 7, 8.0, false));
    }
}
