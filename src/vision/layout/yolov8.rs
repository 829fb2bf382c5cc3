//! YOLOv8, v9, 11 and 26 with NMS: channels of `cx, cy, w, h, class scores, mask coefficients`, over all cells.

use super::recognise::Evidence;
use super::{Candidate, MAX_CLASSES, Reader, best};
use crate::tensor::{Tensor, TensorSpec};
use crate::vision::{Filter, Rect};

const FIRST_CLASS: usize = 4;

#[derive(Debug)]
struct YoloV8 {
    output: [TensorSpec; 1],
    cells: usize,
    channels: usize,
    classes: usize,
    /// Whether it is `[1, cells, channels]`, as some converters leave it.
    is_turned: bool,
}

pub(super) fn recognise(evidence: &Evidence) -> Option<Box<dyn Reader>> {
    let is_grid = |length| evidence.cell_counts().any(|cells| cells == length);
    evidence.tables().find_map(|(output, a, b)| {
        // By its shape, a turned table could as well have YOLOv6's objectness, so it takes the operator's word.
        let is_turned = evidence.is_named && !is_grid(b) && a > b;
        let (channels, cells) = if is_turned { (b, a) } else { (a, b) };
        let classes = channels.checked_sub(FIRST_CLASS)?.checked_sub(evidence.coefficients)?;
        let fits = (1..=MAX_CLASSES).contains(&classes) && (is_grid(cells) || evidence.is_named);
        fits.then(|| Box::new(YoloV8 { output: [output.clone()], cells, channels, classes, is_turned }) as _)
    })
}

impl YoloV8 {
    fn value(&self, table: &Tensor, cell: usize, channel: usize) -> f32 {
        table.get(if self.is_turned { cell * self.channels + channel } else { channel * self.cells + cell })
    }

    /// Each cell's highest class score, found in the order in which the values lie.
    fn highest_scores(&self, table: &Tensor) -> Vec<f32> {
        if self.is_turned {
            return (0..self.cells).map(|cell| self.best_class(table, cell).1).collect();
        }
        let (mut highest, mut scores) = (vec![0f32; self.cells], vec![0.0; self.cells]);
        for channel in FIRST_CLASS..FIRST_CLASS + self.classes {
            table.read(channel * self.cells, &mut scores);
            highest.iter_mut().zip(&scores).for_each(|(highest, &score)| *highest = highest.max(score));
        }
        highest
    }

    fn best_class(&self, table: &Tensor, cell: usize) -> (usize, f32) {
        best((0..self.classes).map(|class| self.value(table, cell, FIRST_CLASS + class)))
    }
}

impl Reader for YoloV8 {
    fn outputs(&self) -> &[TensorSpec] {
        &self.output
    }

    fn class_count(&self) -> Option<usize> {
        Some(self.classes)
    }

    fn candidates(&self, tensors: &[&Tensor], filter: &Filter) -> Vec<Candidate> {
        let (table, lowest) = (tensors[0], filter.lowest_threshold());
        let promising = self.highest_scores(table).into_iter().enumerate().filter(|&(_, score)| score > lowest);
        let candidates = promising.filter_map(|(row, _)| {
            let (class_id, confidence) = self.best_class(table, row);
            let [cx, cy, width, height] = std::array::from_fn(|channel| self.value(table, row, channel));
            let rect = Rect::around(cx, cy, width, height);
            filter.admits(class_id, confidence).then_some(Candidate { row, class_id, confidence, rect })
        });
        candidates.collect()
    }

    fn coefficients(&self, tensors: &[&Tensor], row: usize) -> Vec<f32> {
        (FIRST_CLASS + self.classes..self.channels).map(|channel| self.value(tensors[0], row, channel)).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::tensor::Tensor;
    use crate::vision::{Family, Filter, Hints, Layout, Size};

    #[test]
    fn a_turned_table_reads_the_same() {
        let mut rng = fastrand::Rng::with_seed(22);
        let values: Vec<f32> = (0..9 * 84).map(|_| rng.f32()).collect();
        let turned = (0..9 * 84).map(|index| values[index % 9 * 84 + index / 9]).collect();
        let [plain, turned] = [(vec![1, 9, 84], values.clone()), (vec![1, 84, 9], turned)].map(|(shape, values)| {
            let table = Tensor::from_vec("t", shape, values).unwrap();
            let hints = Hints { family: Some(Family::YoloV8), ..Hints::default() };
            let filter =
                Filter { thresholds: vec![], other_classes: 0.9, iou: 1.0, agnostic: false, max_detections: 9 };
            Layout::recognise(Size::new(64, 64), &[table.spec()], hints).unwrap().reader.candidates(&[&table], &filter)
        });
        assert!(plain.len() > 10 && plain == turned);
        assert!(plain.iter().all(|found| found.confidence == values[(4 + found.class_id) * 84 + found.row]));
    }
}
