//! Runs a branch on crops of its feature map.

use anyhow::Context;
use ndarray::{Array3, ArrayView1, ArrayView2, ArrayView3, s};
use seggate_vision::tensor::Tensor;

use super::crops::{Area, cover};
use super::cut::BranchCut;
use crate::backend::embedded::session::{Session, elements};

pub struct Branch {
    pub cut: BranchCut,
    pub session: Box<dyn Session>,
}

/// What a branch gave for one crop. Both areas are in the feature map's cells.
struct Patch {
    /// The exact cells: their values equal those of a run on the whole map.
    exact: Area,
    /// The exact cells and their halo. At the map's own edge there is no halo, and the branch pads as usual.
    crop: Area,
    outputs: Vec<Tensor>,
}

/// A branch's outputs, where they were wanted.
pub struct Patches {
    list: Vec<Patch>,
    scale: usize,
}

impl Branch {
    /// `feature` is `[channels, height, width]`, and `wanted` has an entry for each of its cells.
    pub fn run(&self, feature: ArrayView3<f32>, wanted: ArrayView2<bool>) -> anyhow::Result<Patches> {
        let BranchCut { input: name, outputs, reach, .. } = &self.cut;
        let patch = |exact: Area| {
            let crop = exact.grown(reach.halo(), wanted.dim().into());
            let [rows, columns] = crop.0.clone();
            let cells = feature.slice(s![.., rows, columns]);
            let mut values = Vec::with_capacity(cells.len());
            for row in cells.rows() {
                values.extend_from_slice(row.as_slice().context("a map's rows have gaps")?);
            }
            let input = Tensor::from_vec(name, [&[1], cells.shape()].concat(), values)?;
            Ok(Patch { exact, crop, outputs: self.session.run(&input, outputs)? })
        };
        let list = cover(wanted, reach.halo()).into_iter().map(patch).collect::<anyhow::Result<_>>()?;
        Ok(Patches { list, scale: reach.scale })
    }
}

impl Patches {
    /// The channels of one wanted cell in each output of a branch that keeps the map's size.
    pub fn cell(&self, [row, column]: [usize; 2]) -> anyhow::Result<Vec<ArrayView1<'_, f32>>> {
        let patch = self.list.iter().find(|patch| patch.exact.contains([row, column])).context("a cell is missing")?;
        let [rows, columns] = &patch.crop.0;
        let channels = |output| Ok(planes(output)?.slice_move(s![.., row - rows.start, column - columns.start]));
        patch.outputs.iter().map(channels).collect()
    }

    /// Writes the first output into its place in a whole map.
    pub fn paste(&self, map: &mut Array3<f32>) -> anyhow::Result<()> {
        for Patch { exact, crop, outputs } in &self.list {
            let from = |origin: [usize; 2]| {
                [0, 1].map(|axis| {
                    (exact.0[axis].start - origin[axis]) * self.scale..(exact.0[axis].end - origin[axis]) * self.scale
                })
            };
            let [rows, columns] = from([crop.0[0].start, crop.0[1].start]);
            let computed = planes(outputs.first().context("a branch gave nothing")?)?.slice_move(s![.., rows, columns]);
            let [rows, columns] = from([0, 0]);
            map.slice_mut(s![.., rows, columns]).assign(&computed);
        }
        Ok(())
    }
}

/// A tensor `[1, channels, height, width]` without its batch axis.
pub fn planes(map: &Tensor) -> anyhow::Result<ArrayView3<'_, f32>> {
    let [1, channels, height, width] = *map.shape() else { anyhow::bail!("{} is no map of one picture", map.spec()) };
    Ok(ArrayView3::from_shape([channels, height, width], elements(map)?)?)
}

/// The planes of the map with this name.
pub fn find<'a>(maps: &'a [Tensor], name: &str) -> anyhow::Result<ArrayView3<'a, f32>> {
    planes(maps.iter().find(|map| map.name() == name).with_context(|| format!("there is no map {name:?}"))?)
}
