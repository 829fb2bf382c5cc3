//! The whole graph's answer to a trial input, which the parts must give too.

use anyhow::{Context, ensure};
use ndarray::{Array2, Array3, ArrayView, ArrayView2, Axis, Dimension, Zip};
use seggate_vision::tensor::Tensor;

use super::branch::{find, planes};
use super::cut::{Cut, Scores};
use super::level::{Level, OBJECTNESS};
use crate::backend::embedded::session::{Session, elements};

/// The height and width for a model with free sides. Every stride divides them.
const FREE_SIDES: [usize; 2] = [192, 256];
/// Sums in another order round differently: by this much, plus this share of the value.
const TOLERANCE: f32 = 1e-3;
const RELATIVE_TOLERANCE: f32 = 1e-4;

/// Some int8 graphs also round while they decode boxes, which moves a side by less than this many cells.
const INT8_BOX_TOLERANCE: f32 = 0.5;
/// In int8, the slightest difference can tip a value to the next of its 256 steps, and later layers spread that.
const INT8_TOLERANCE: f32 = 0.1;

pub struct Trial {
    is_quantised: bool,
    pub input: Tensor,
    /// `[rows, columns]`, whichever way the graph has it.
    pub table: Array2<f32>,
    pub prototypes: Option<Array3<f32>>,
}

impl Cut {
    pub fn run_whole(&self, whole: Box<dyn Session>) -> anyhow::Result<Trial> {
        let input = self.noise([0, 1].map(|axis| self.input.shape[2 + axis].unwrap_or(FREE_SIDES[axis])))?;
        let prototypes = self.prototypes.iter().flat_map(|branch| branch.outputs.clone());
        let names: Vec<String> = std::iter::once(self.table.clone()).chain(prototypes).collect();
        let reply = whole.run(&input, &names).context("its trial run failed")?;

        let table = reply.iter().find(|output| output.name() == self.table).context("it gave no table")?;
        let [1, first, second] = *table.shape() else { anyhow::bail!("{} is no table", table.spec()) };
        let table = ArrayView2::from_shape([first, second], elements::<f32>(table)?)?;
        let table = if self.has_anchors() { table } else { table.reversed_axes() }.to_owned();
        let prototypes = reply.iter().find(|output| output.name() != self.table).map(planes).transpose()?;
        Ok(Trial {
            is_quantised: self.model.is_quantised(),
            input,
            table,
            prototypes: prototypes.map(|planes| planes.to_owned()),
        })
    }

    /// Whether it is of YOLOv5's family, whose table also has its rows first.
    pub(super) fn has_anchors(&self) -> bool {
        self.levels.iter().any(|level| matches!(level.scores, Scores::Objectness { .. }))
    }

    /// An input in which no two neighbourhoods are alike, so that a cell from the wrong place would show.
    pub(super) fn noise(&self, [height, width]: [usize; 2]) -> anyhow::Result<Tensor> {
        let shape = vec![1, self.input.shape[1].unwrap_or(3), height, width];
        let mut rng = fastrand::Rng::with_seed(0);
        let values = std::iter::repeat_with(|| rng.f32()).take(shape.iter().product()).collect();
        Ok(Tensor::from_vec(&self.input.name, shape, values)?)
    }
}

impl Trial {
    pub(super) fn coefficients(&self) -> usize {
        self.prototypes.as_ref().map_or(0, |planes| planes.dim().0)
    }

    /// Compares some of each level's rows with the whole graph's. On the way it gives the levels their anchors,
    /// which exporters store in many ways, and which any one row shows.
    pub(super) fn check_rows(&self, levels: &mut [Level], maps: &[Tensor]) -> anyhow::Result<()> {
        let input_height = self.input.shape()[2];
        let mut first_row = 0;
        for level in levels {
            let (_, height, width) = find(maps, &level.scores)?.dim();
            let probes = probes([height, width]);
            let wanted = probes.broadcast([level.anchors.len().max(1), height, width]).context("it has no cells")?;
            let numbers: Vec<usize> = (first_row..).zip(wanted).filter(|&(_, &is)| is).map(|(row, _)| row).collect();
            first_row += wanted.len();
            ensure!(first_row <= self.table.nrows() && !wanted.is_empty(), "its maps do not fit its table");
            let expected = self.table.select(Axis(0), &numbers);

            if let Some(rows_each) = numbers.len().checked_div(level.anchors.len()) {
                let with_unit_anchors = level.rows(maps, wanted, input_height)?;
                for (anchor, row) in level.anchors.iter_mut().zip((rows_each / 2..).step_by(rows_each)) {
                    *anchor = [2, 3].map(|side| expected[[row, side]] / with_unit_anchors[[row, side]]);
                }
            }
            let rows = level.rows(maps, wanted, input_height)?;
            let [(boxes, others), (expected_boxes, expected_others)] =
                [&rows, &expected].map(|table| table.view().split_at(Axis(1), OBJECTNESS));
            let stride = input_height as f32 / height as f32;
            ensure!(
                self.are_close(boxes, expected_boxes, INT8_BOX_TOLERANCE * stride),
                "its boxes differ when it is cut"
            );
            ensure!(self.are_close(others, expected_others, INT8_TOLERANCE), "its rows differ when it is cut");
            // Scores are far smaller than the tolerance on such an input, so they are also compared by their ratio.
            let scores = OBJECTNESS..level.columns - level.coefficients;
            let logarithms = |table: &Array2<f32>| {
                table.slice_axis(Axis(1), scores.clone().into()).mapv(|score| (score + TOLERANCE).ln())
            };
            ensure!(
                self.are_close(logarithms(&rows).view(), logarithms(&expected).view(), INT8_TOLERANCE),
                "its scores differ when it is cut"
            );
        }
        ensure!(first_row == self.table.nrows(), "its maps do not fit its table");
        Ok(())
    }

    /// `computed` has the prototypes at the [`probes`] of a map that is `scale` times as small.
    pub(super) fn check_prototypes(&self, computed: &Array3<f32>, scale: usize) -> anyhow::Result<()> {
        let expected = self.prototypes.as_ref().filter(|expected| expected.dim() == computed.dim());
        let expected = expected.context("its prototypes have another size when it is cut")?;
        let (_, height, width) = expected.dim();
        let probes = probes([height / scale, width / scale]);
        for (row, column) in ndarray::indices((height, width)) {
            let at = ndarray::s![.., row, column];
            let is_right = !probes[[row / scale, column / scale]]
                || self.are_close(computed.slice(at), expected.slice(at), INT8_TOLERANCE);
            ensure!(is_right, "its prototypes differ when it is cut");
        }
        Ok(())
    }

    fn are_close<D: Dimension>(&self, found: ArrayView<f32, D>, expected: ArrayView<f32, D>, in_int8: f32) -> bool {
        let tolerance = if self.is_quantised { in_int8 } else { TOLERANCE };
        Zip::from(found)
            .and(expected)
            .all(|found, expected| (found - expected).abs() <= tolerance + RELATIVE_TOLERANCE * expected.abs())
    }
}

/// The cells that are compared: a map's corners, the middles of its edges, and its centre.
pub fn probes([height, width]: [usize; 2]) -> Array2<bool> {
    let is_probed = |cell: usize, cells: usize| [0, cells / 2, cells - 1].contains(&cell);
    Array2::from_shape_fn([height, width], |(row, column)| is_probed(row, height) && is_probed(column, width))
}
