//! Covers the wanted cells of a map with a few rectangles, so that computing them costs least.

use std::ops::Range;

use ndarray::ArrayView2;

/// Starting a run costs about as much as computing this many cells.
const RUN_OVERHEAD: usize = 24;

/// A rectangle of cells: its rows, and its columns.
#[derive(Clone, Debug, PartialEq)]
pub struct Area(pub [Range<usize>; 2]);

impl Area {
    pub fn contains(&self, [row, column]: [usize; 2]) -> bool {
        self.0[0].contains(&row) && self.0[1].contains(&column)
    }

    /// With `halo` more cells on each side, as far as a map of this size has them.
    pub fn grown(&self, halo: usize, grid: [usize; 2]) -> Self {
        Self([0, 1].map(|axis| self.0[axis].start.saturating_sub(halo)..grid[axis].min(self.0[axis].end + halo)))
    }

    fn hull(&self, other: &Self) -> Self {
        Self([0, 1].map(|axis| self.0[axis].start.min(other.0[axis].start)..self.0[axis].end.max(other.0[axis].end)))
    }
}

/// Rectangles that do not overlap, and hold every wanted cell. Each will be computed with a halo around it.
///
/// The map is cut in two along the line that saves most, again and again for as long as a cut saves anything.
pub fn cover(wanted: ArrayView2<bool>, halo: usize) -> Vec<Area> {
    let grid = wanted.dim().into();
    let cost = |area: &Area| RUN_OVERHEAD + area.grown(halo, grid).0.iter().map(Range::len).product::<usize>();
    let everything = Area(grid.map(|cells| 0..cells));
    let mut waiting: Vec<Area> = hulls(lines(wanted, &everything, 0)).pop().into_iter().collect();
    let mut areas = Vec::new();
    while let Some(area) = waiting.pop() {
        let cuts = [0, 1].into_iter().flat_map(|axis| cuts(lines(wanted, &area, axis)));
        let total = |halves: &[Area; 2]| halves.iter().map(cost).sum::<usize>();
        match cuts.min_by_key(total).filter(|halves| total(halves) < cost(&area)) {
            Some(halves) => waiting.extend(halves),
            None => areas.push(area),
        }
    }
    areas
}

/// For each row of an area, or with axis 1 each column, the stretch from its first wanted cell to its last.
fn lines(wanted: ArrayView2<bool>, area: &Area, axis: usize) -> Vec<Area> {
    let stretch = |line: usize| {
        let is_wanted = |&cell: &usize| wanted[if axis == 0 { [line, cell] } else { [cell, line] }];
        let cells = &area.0[1 - axis];
        let mut sides = [line..line + 1, cells.clone().find(is_wanted)?..cells.clone().rfind(is_wanted)? + 1];
        sides.swap(0, axis);
        Some(Area(sides))
    };
    area.0[axis].clone().filter_map(stretch).collect()
}

/// For each gap between two lines, the hull of those before it and the hull of those after it.
fn cuts(lines: Vec<Area>) -> impl Iterator<Item = [Area; 2]> {
    let after = hulls(lines.iter().rev().cloned());
    hulls(lines).into_iter().zip(after.into_iter().rev().skip(1)).map(Into::into)
}

/// The hull of the first area, that of the first two, and so on.
fn hulls(areas: impl IntoIterator<Item = Area>) -> Vec<Area> {
    let mut hulls: Vec<Area> = Vec::new();
    for area in areas {
        hulls.push(hulls.last().map_or(area.clone(), |so_far| so_far.hull(&area)));
    }
    hulls
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, s};

    use super::*;

    #[test]
    fn each_wanted_cell_is_covered_once_at_no_more_than_the_cost_of_the_whole_map() {
        let mut rng = fastrand::Rng::with_seed(25);
        for _ in 0..300 {
            let (grid, halo, share) = ([rng.usize(1..40), rng.usize(1..40)], rng.usize(0..4), rng.f32().powi(6));
            let wanted = Array2::from_shape_simple_fn(grid, || rng.f32() < share);
            let areas = cover(wanted.view(), halo);
            for ((row, column), &is_wanted) in wanted.indexed_iter() {
                let covers = areas.iter().filter(|area| area.contains([row, column])).count();
                assert!((usize::from(is_wanted)..=1).contains(&covers));
            }
            let cells = areas.iter().map(|area| area.grown(halo, grid).0.iter().map(Range::len).product::<usize>());
            assert!(cells.sum::<usize>() <= wanted.len());
        }
    }

    #[test]
    fn objects_far_apart_get_a_crop_each_and_neighbours_share_one() {
        let mut wanted = Array2::from_elem([80, 80], false);
        assert_eq!(cover(wanted.view(), 2), []);
        wanted.slice_mut(s![0..3, 0..3]).fill(true);
        wanted.slice_mut(s![0..3, 4..6]).fill(true);
        wanted.slice_mut(s![70..80, 50..60]).fill(true);
        assert_eq!(cover(wanted.view(), 2), [Area([70..80, 50..60]), Area([0..3, 0..6])]);
    }
}
