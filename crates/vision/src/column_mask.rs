//! A mask as COCO's tools keep it, in runs down the columns. Labels come in that form, so masks are scored in it.

use std::ops::Range;

use super::geometry::Size;
use super::mask::Mask;
use super::rle::column_runs;

/// COCO's tools trace a polygon on a grid that is so many times finer than the pixels.
const FINENESS: i64 = 5;

/// A mask as sorted, disjoint runs of the column-major pixel index `x * height + y`.
#[derive(Debug, PartialEq)]
pub struct ColumnMask(Vec<Range<u64>>);

impl ColumnMask {
    pub fn of(mask: &Mask, picture: Size) -> Self {
        Self::from_runs(column_runs(mask, picture).into_iter().map(i64::unsigned_abs))
    }

    /// From COCO's run lengths, which alternate between background and mask, and start with background.
    pub fn from_runs(lengths: impl Iterator<Item = u64>) -> Self {
        let ends = lengths.scan(0u64, |end, length| {
            *end = end.saturating_add(length);
            Some(*end)
        });
        Self::covering(between(ends.collect()))
    }

    /// Each polygon is `x, y, x, y, ...` in pixels. Rasterising must match pycocotools exactly, or scores would differ.
    pub fn from_polygons(polygons: impl Iterator<Item = Vec<f64>>, picture: Size) -> Self {
        Self::covering(polygons.flat_map(|polygon| between(crossings(&polygon, picture))).collect())
    }

    fn covering(mut runs: Vec<Range<u64>>) -> Self {
        runs.retain(|run| !run.is_empty());
        runs.sort_unstable_by_key(|run| run.start);
        runs.dedup_by(|next, kept| {
            let is_continuation = next.start <= kept.end;
            if is_continuation {
                kept.end = kept.end.max(next.end);
            }
            is_continuation
        });
        Self(runs)
    }

    pub fn area(&self) -> u64 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }

    pub fn shared_area(&self, other: &Self) -> u64 {
        let mut area = 0;
        let (mut ours, mut theirs) = (&self.0[..], &other.0[..]);
        while let ([our, our_rest @ ..], [their, their_rest @ ..]) = (ours, theirs) {
            area += our.end.min(their.end).saturating_sub(our.start.max(their.start));
            if our.end < their.end {
                ours = our_rest;
            } else {
                theirs = their_rest;
            }
        }
        area
    }
}

/// The runs from the first change to the second, from the third to the fourth, and so on.
fn between(mut changes: Vec<u64>) -> Vec<Range<u64>> {
    changes.sort_unstable();
    changes.as_chunks().0.iter().map(|&[start, end]| start..end).collect()
}

/// The places at which a polygon's outline crosses the middle of a column.
fn crossings(polygon: &[f64], picture: Size) -> Vec<u64> {
    let (width, height) = (i64::from(picture.width), i64::from(picture.height));
    // A stray corner far outside the picture must not take a long walk.
    let reach = 2.0 * width.max(height) as f64;
    let on_grid = |value: f64| (value.clamp(-reach, reach) * FINENESS as f64 + 0.5) as i64;
    let corners: Vec<[i64; 2]> = polygon.as_chunks().0.iter().map(|corner: &[f64; 2]| corner.map(on_grid)).collect();

    let mut crossings = Vec::new();
    for (&from, &to) in corners.iter().zip(corners.iter().cycle().skip(1)) {
        for ([x, y], [next_x, next_y]) in walk(from, to).zip(walk(from, to).skip(1)) {
            let (left, top) = (x.min(next_x), y.min(next_y));
            let column = left.div_euclid(FINENESS);
            if x != next_x && left.rem_euclid(FINENESS) == FINENESS / 2 && (0..width).contains(&column) {
                let row = (top + FINENESS / 2).div_euclid(FINENESS).clamp(0, height);
                crossings.push((column * height + row) as u64);
            }
        }
    }
    crossings
}

/// The points of the fine grid along an edge: one for each step up its longer axis.
fn walk(one: [i64; 2], other: [i64; 2]) -> impl Iterator<Item = [i64; 2]> {
    let along = usize::from(one[0].abs_diff(other[0]) < one[1].abs_diff(other[1]));
    let across = 1 - along;
    let (start, end) = if one[along] <= other[along] { (one, other) } else { (other, one) };
    let steps = end[along] - start[along];
    let slope = (end[across] - start[across]) as f64 / steps.max(1) as f64;
    (0..=steps).map(move |step| {
        let mut point = [start[along] + step; 2];
        point[across] = (start[across] as f64 + slope * step as f64 + 0.5) as i64;
        point
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{joined, polygons};

    #[test]
    fn any_mask_comes_back_from_its_outline_and_shares_what_it_does_by_rows() {
        let mut rng = fastrand::Rng::with_seed(70);
        let size = Size::new(25, 25);
        for _ in 0..300 {
            let [one, other] = [(); 2].map(|()| Mask::random(&mut rng).0);
            let columns = ColumnMask::of(&one, size);
            assert_eq!(columns.area(), one.area());
            assert_eq!(columns.shared_area(&ColumnMask::of(&other, size)), one.intersection(&other).area());

            let rings = polygons(&one, 0.0).into_iter().filter_map(|part| joined(&[part]));
            let outlines = rings.map(|ring| ring.as_flattened().iter().map(|&value| f64::from(value)).collect());
            assert_eq!(ColumnMask::from_polygons(outlines, size), columns);
        }
    }
}
