//! YOLOv8, v9, 11 and 26 with NMS: channels of `cx, cy, w, h, class scores, mask coefficients`, over all cells.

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

const FIRST_CLASS: usize = 4;

#[derive(Debug)]
struct YoloV8 {
    output: TensorSpec,
    classes: usize,
    /// Whether the shape is `[1, cells, channels]`, as some converters leave it.
    transposed: bool,
}

pub fn recognise(signature: &Signature) -> Option<Box<dyn Reader>> {
    let is_grid = |length| signature.cell_counts().any(|cells| cells == length);
    let mut tables = signature.tables().filter_map(|(output, a, b)| {
        // By its shape, a transposed table could as well have YOLOv6's objectness, so it needs `--layout`.
        let transposed = signature.forced && !is_grid(b) && a > b;
        let (channels, cells) = if transposed { (b, a) } else { (a, b) };
        let classes = channels.checked_sub(FIRST_CLASS)?.checked_sub(signature.coefficients)?;
        let fits = (1..=MAX_CLASSES).contains(&classes) && (is_grid(cells) || signature.forced);
        fits.then(|| YoloV8 { output: output.clone(), classes, transposed })
    });
    // YOLOv9 exports its auxiliary head before its main one, in the same shape. Servers may sort outputs by name,
    // but the exporter numbers them in their order.
    let first = tables.next()?;
    let shape = first.output.shape.clone();
    let alike = std::iter::once(first).chain(tables.filter(|table| table.output.shape == shape));
    Some(Box::new(alike.max_by_key(|table| number_in(&table.output.name))?))
}

fn number_in(name: &str) -> Option<u64> {
    name.chars().filter(char::is_ascii_digit).collect::<String>().parse().ok()
}

impl YoloV8 {
    /// The output as `[channels, cells]`.
    fn table<'a>(&self, reply: &'a [Tensor]) -> Result<Floats<'a, Ix2>> {
        let table = Floats::of(find_output(reply, &self.output)?)?;
        Ok(if self.transposed { table.reversed_axes() } else { table })
    }

    /// Each cell's highest class score. The scan goes class by class, which is the order in which the values usually
    /// lie.
    fn highest_scores(&self, table: &Floats<Ix2>) -> Result<Vec<f32>> {
        let (_, cells) = table.dim();
        let mut highest = vec![0f32; cells];
        let mut lowest = vec![0f32; cells];
        for channel in FIRST_CLASS..FIRST_CLASS + self.classes {
            for ((highest, lowest), score) in highest.iter_mut().zip(&mut lowest).zip(table.at(channel).to_vec()) {
                *highest = highest.max(score);
                *lowest = lowest.min(score);
            }
        }
        if highest.iter().chain(&lowest).copied().any(is_out_of_range) {
            let odd_in = |class| {
                let odd = table.at(FIRST_CLASS + class).to_vec().into_iter().filter(|&score| is_out_of_range(score));
                Some((class, odd.max_by(|a, b| a.abs().total_cmp(&b.abs()))?))
            };
            return Err(not_scores((0..self.classes).filter_map(odd_in), self.classes));
        }
        Ok(highest)
    }
}

impl Reader for YoloV8 {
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
        let cells = if self.transposed { 1 } else { 2 };
        Box::new(Self { output: with_free_axes(&self.output, &[cells]), ..*self })
    }

    fn candidates(&self, reply: &[Tensor], filter: &Filter) -> Result<Candidates> {
        let table = self.table(reply)?;
        rounding::check_table(&table.reversed_axes(), FIRST_CLASS + self.classes)?;
        let lowest = filter.lowest_admitted();
        let highest = self.highest_scores(&table)?;
        let unit = BoxUnit::of(&table.slice(s![..FIRST_CLASS, ..]));
        if self.transposed && unit == BoxUnit::Shares && table.slice(s![..FIRST_CLASS, ..]).any(is_out_of_range) {
            return Err(undecoded_yolox());
        }
        let mut candidates = Candidates::new(unit);
        for row in (0..highest.len()).filter(|&cell| highest[cell] > lowest) {
            let values = table.slice(s![..FIRST_CLASS + self.classes, row]).to_vec();
            let Some((&[cx, cy, width, height], scores)) = values.split_first_chunk() else { continue };
            let rect = Rect::around(cx, cy, width, height);
            let classes = filter.classes_of(scores, 1.0);
            candidates.extend(classes.map(|(class_id, confidence)| Candidate { row, class_id, confidence, rect }));
        }
        Ok(candidates)
    }

    fn coefficients(&self, reply: &[Tensor], cell: usize) -> Result<Vec<f32>> {
        Ok(self.table(reply)?.slice(s![FIRST_CLASS + self.classes.., cell]).to_vec())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    #[test]
    fn a_transposed_table_reads_the_same() {
        let mut rng = fastrand::Rng::with_seed(22);
        let values: Vec<f32> = (0..9 * 84).map(|_| rng.f32()).collect();
        let by_cell = (0..9 * 84).map(|index| values[index % 9 * 84 + index / 9]).collect();
        let tables = [(vec![1, 9, 84], values.clone()), (vec![1, 84, 9], by_cell)];
        let [plain, transposed] = tables.map(|(shape, values)| {
            let table = Tensor::from_vec("t", shape, values).unwrap();
            let signature =
                Signature { input: Size::new(64, 64), outputs: &[table.spec()], coefficients: 0, forced: true };
            recognise(&signature).unwrap().candidates(&[table], &Filter::above(0.9)).unwrap().list
        });
        assert!(plain.len() > 10);
        assert!(plain == transposed);
        assert!(plain.iter().all(|found| found.confidence == values[(4 + found.class_id) * 84 + found.row]));
    }
}
