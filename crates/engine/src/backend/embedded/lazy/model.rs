//! One loaded copy of a cut model, which answers as the whole would wherever the caller looks.

use anyhow::Context;
use bytes::Bytes;
use ndarray::{Array2, Array3, ArrayView1, ArrayView2, s};
use seggate_vision::tensor::Tensor;

use super::branch::{Branch, find};
use super::cut::{BranchCut, Cut};
use super::level::Level;
use super::parts::Parts;
use super::trial::{Trial, probes};
use crate::backend::embedded::runtime::Runtime;
use crate::backend::embedded::session::{Inputs, ModelFile, Session};
use crate::backend::interface::Demand;

/// The height and width at which a trunk shows that it takes other sizes. Every stride divides them.
const SMALL_SIDES: [usize; 2] = [64, 192];

pub struct LazyModel {
    trunk: Box<dyn Session>,
    trunk_outputs: Vec<String>,
    levels: Vec<Level>,
    prototypes: Option<Branch>,
    table_name: String,
    has_rows_first: bool,
    columns: usize,
    coefficients: usize,
    pub takes_smaller_inputs: bool,
}

impl LazyModel {
    /// Loads a copy for each size of thread pool. It fails if they do not give what the whole graph gave in its trial.
    pub fn load(cut: &Cut, trial: &Trial, runtime: &Runtime, pools: &[usize]) -> anyhow::Result<Vec<Self>> {
        let parts = Parts::of(cut, trial)?;
        let mut copies: Vec<Self> = Vec::new();
        for &threads in pools {
            let mut copy = Self::open(cut, &parts, trial, runtime, threads)?;
            if let Some(checked) = copies.first() {
                for (level, checked) in copy.levels.iter_mut().zip(&checked.levels) {
                    level.anchors.clone_from(&checked.anchors);
                }
                copy.takes_smaller_inputs = checked.takes_smaller_inputs;
            } else {
                copy.check(trial)?;
                copy.takes_smaller_inputs = copy.run(&cut.noise(SMALL_SIDES)?, &[], None).is_ok();
            }
            copies.push(copy);
        }
        Ok(copies)
    }

    fn open(cut: &Cut, parts: &Parts, trial: &Trial, runtime: &Runtime, threads: usize) -> anyhow::Result<Self> {
        let (columns, coefficients) = (trial.table.ncols(), trial.coefficients());
        let open = |file: &Bytes, inputs| runtime.open(&ModelFile::InMemory(file.clone()), threads, inputs);
        let branch = |cut: &BranchCut, file: &Bytes| {
            anyhow::Ok(Branch { cut: cut.clone(), session: open(file, Inputs::Crops)? })
        };
        let mut levels = Vec::new();
        for (level, part) in cut.levels.iter().zip(&parts.levels) {
            let anchors = vec![[1.0; 2]; part.anchor_count];
            let branch = branch(&level.branch, &part.branch)?;
            levels.push(Level { branch, scores: part.scores.clone(), anchors, columns, coefficients });
        }
        let prototypes = cut.prototypes.as_ref().zip(parts.prototypes.as_ref());
        Ok(Self {
            trunk: open(&parts.trunk, Inputs::Pictures)?,
            trunk_outputs: parts.trunk_outputs.clone(),
            levels,
            prototypes: prototypes.map(|(cut, file)| branch(cut, file)).transpose()?,
            table_name: cut.table.clone(),
            has_rows_first: cut.has_anchors(),
            columns,
            coefficients,
            takes_smaller_inputs: false,
        })
    }

    fn check(&mut self, trial: &Trial) -> anyhow::Result<()> {
        let maps = self.trunk.run(&trial.input, &self.trunk_outputs)?;
        trial.check_rows(&mut self.levels, &maps)?;
        let Some(branch) = &self.prototypes else { return Ok(()) };
        let computed = prototypes(branch, &maps, self.coefficients, |grid| Ok(probes(grid)))?;
        trial.check_prototypes(&computed, branch.cut.reach.scale)
    }

    /// The table, and the prototypes if `outputs` names them. Rows that `demand` does not want are left out, and such
    /// cells of the prototypes may be zero.
    pub fn run(&self, input: &Tensor, outputs: &[String], demand: Option<&dyn Demand>) -> anyhow::Result<Vec<Tensor>> {
        let [1, _, height, width] = *input.shape() else { anyhow::bail!("{} is not one picture", input.spec()) };
        let maps = self.trunk.run(input, &self.trunk_outputs)?;
        let table = self.table(&maps, [height, width], demand)?;
        let is_asked_for = |branch: &&Branch| branch.cut.outputs.iter().any(|name| outputs.contains(name));
        let Some(branch) = self.prototypes.as_ref().filter(is_asked_for) else { return Ok(vec![table]) };

        let scale = branch.cut.reach.scale;
        let wanted = |grid: [usize; 2]| {
            let mut wanted = Array2::from_elem(grid, demand.is_none());
            let read = demand.map(|demand| demand.prototype_cells(&table, grid.map(|cells| cells * scale)));
            for cells in read.transpose()?.into_iter().flatten() {
                let [rows, columns] = cells.map(|cells| cells.start / scale..cells.end.div_ceil(scale));
                wanted.slice_mut(s![rows, columns]).fill(true);
            }
            Ok(wanted)
        };
        let planes = prototypes(branch, &maps, self.coefficients, wanted)?;
        let shape = [&[1], planes.shape()].concat();
        let name = branch.cut.outputs.first().context("its prototypes have no name")?;
        Ok(vec![table, Tensor::from_vec(name, shape, planes.into_raw_vec_and_offset().0)?])
    }

    fn table(
        &self,
        maps: &[Tensor],
        [height, width]: [usize; 2],
        demand: Option<&dyn Demand>,
    ) -> anyhow::Result<Tensor> {
        let mut table = Array2::zeros([0, self.columns]);
        for level in &self.levels {
            let wanted = level.wanted(maps, demand)?;
            table.append(ndarray::Axis(0), level.rows(maps, wanted.view(), height)?.view())?;
        }
        if demand.is_some() {
            // A reader tells pixels from shares by the largest box. So a last row, with no scores, spans the input.
            let mut blank = vec![0.0; self.columns];
            blank[..4].copy_from_slice(&[width / 2, height / 2, width, height].map(|pixels| pixels as f32));
            table.push_row(ArrayView1::from(&blank))?;
        }
        let table: ArrayView2<f32> = if self.has_rows_first { table.view() } else { table.t() };
        Ok(Tensor::from_vec(&self.table_name, [&[1], table.shape()].concat(), table.iter().copied().collect())?)
    }
}

/// `[count, height, width]`. Given the size of the branch's feature map, `wanted` says under which of its cells they
/// must be computed.
fn prototypes(
    branch: &Branch,
    maps: &[Tensor],
    count: usize,
    wanted: impl FnOnce([usize; 2]) -> anyhow::Result<Array2<bool>>,
) -> anyhow::Result<Array3<f32>> {
    let feature = find(maps, &branch.cut.feature)?;
    let (_, height, width) = feature.dim();
    let scale = branch.cut.reach.scale;
    let mut planes = Array3::zeros([count, height * scale, width * scale]);
    branch.run(feature, wanted([height, width])?.view())?.paste(&mut planes)?;
    Ok(planes)
}
