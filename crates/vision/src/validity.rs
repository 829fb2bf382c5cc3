//! Simplified polygons that are still valid as GIS tools understand it: no ring crosses itself or another.

use static_aabb2d_index::StaticAABB2DIndexBuilder;

use super::mask::Mask;
use super::polygon::{Point, Polygon, polygons};

/// A tolerance that spoils a mask's polygons is halved so often, before the exact outline is taken.
const ATTEMPTS: u32 = 3;

/// As [`polygons`], with less tolerance where that is needed. An exact outline is always valid.
pub fn valid_polygons(mask: &Mask, tolerance: f32) -> Vec<Polygon> {
    let tolerances =
        (0..ATTEMPTS).map(|halvings| tolerance / 2f32.powi(halvings as i32)).filter(|&tolerance| tolerance > 0.0);
    tolerances
        .map(|tolerance| polygons(mask, tolerance))
        .find(|parts| is_valid(parts))
        .unwrap_or_else(|| polygons(mask, 0.0))
}

/// The area inside a closed ring. It is positive if the ring turns from the first axis towards the second.
pub fn signed_area(ring: &[[f64; 2]]) -> f64 {
    // Far from the origin, the products would lose the digits that matter.
    let [left, top] = ring.first().copied().unwrap_or_default();
    ring.array_windows().map(|[[x1, y1], [x2, y2]]| (x1 - left) * (y2 - top) - (x2 - left) * (y1 - top)).sum::<f64>()
        / 2.0
}

struct Edge {
    ends: [Point; 2],
    /// The index of its polygon, and of its ring within that polygon.
    ring: [usize; 2],
    /// The index of the edge that follows it.
    next: usize,
}

/// This check is stricter than need be: rings may not touch at all, and no polygon may lie in another's hole.
fn is_valid(parts: &[Polygon]) -> bool {
    let mut edges = Vec::new();
    for (part, rings) in parts.iter().enumerate() {
        for (index, ring) in rings.iter().enumerate() {
            let area = signed_area(&ring.iter().map(|point| point.map(f64::from)).collect::<Vec<_>>());
            if area == 0.0 || (area > 0.0) != (index == 0) {
                return false;
            }
            let (first, count) = (edges.len(), ring.len() - 1);
            let edge = |(place, &ends)| Edge { ends, ring: [part, index], next: first + (place + 1usize) % count };
            edges.extend(ring.array_windows().enumerate().map(edge));
        }
    }
    let mut tree = StaticAABB2DIndexBuilder::new(edges.len());
    for [left, top, right, bottom] in edges.iter().map(Edge::bounds) {
        tree.add(left, top, right, bottom);
    }
    let Ok(tree) = tree.build() else { return false };
    edges.iter().enumerate().all(|(index, edge)| {
        let [left, top, right, bottom] = edge.bounds();
        let is_apart = |other: usize| {
            other == index || other == edge.next || edges[other].next == index || !edge.meets(&edges[other])
        };
        let is_first_of_ring = index == 0 || edges[index - 1].ring != edge.ring;
        let lies_rightly = || {
            let [x, y] = edge.ends[0].map(f64::from);
            edge.is_enclosed_rightly(tree.query_iter(0.0, y, x, y).map(|other| &edges[other]))
        };
        !edge.is_undone_by(&edges[edge.next])
            && tree.query_iter(left, top, right, bottom).all(is_apart)
            && (!is_first_of_ring || lies_rightly())
    })
}

impl Edge {
    fn bounds(&self) -> [f64; 4] {
        let [[x1, y1], [x2, y2]] = self.ends;
        [x1.min(x2), y1.min(y2), x1.max(x2), y1.max(y2)].map(f64::from)
    }

    /// The side on which a point lies: -1, 0 or 1.
    fn side(&self, point: Point) -> i64 {
        let [[x1, y1], [x2, y2], [x, y]] = [self.ends[0], self.ends[1], point].map(|point| point.map(i64::from));
        ((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)).signum()
    }

    /// Whether two edges touch or cross. Their bounding boxes must be known to touch.
    fn meets(&self, other: &Self) -> bool {
        let straddles = |one: &Self, other: &Self| one.side(other.ends[0]) * one.side(other.ends[1]) <= 0;
        straddles(self, other) && straddles(other, self)
    }

    /// Whether the next edge goes back along this one.
    fn is_undone_by(&self, next: &Self) -> bool {
        let direction = |edge: &Self| [0, 1].map(|axis| edge.ends[1][axis].cmp(&edge.ends[0][axis]));
        self.side(next.ends[1]) == 0 && direction(self) != direction(next)
    }

    /// Whether the edge's start lies in no other ring or, if the edge belongs to a hole, only in its polygon's outer
    /// ring.
    fn is_enclosed_rightly<'a>(&self, to_the_left: impl Iterator<Item = &'a Self>) -> bool {
        let point @ [_, y] = self.ends[0];
        let mut enclosing = std::collections::BTreeSet::new();
        for other in to_the_left.filter(|other| other.ring != self.ring) {
            let [starts_below, ends_below] = other.ends.map(|end| end[1] > y);
            let is_crossed = starts_below != ends_below && (other.side(point) < 0) == ends_below;
            if is_crossed && !enclosing.remove(&other.ring) {
                enclosing.insert(other.ring);
            }
        }
        let [part, index] = self.ring;
        enclosing.into_iter().eq((index > 0).then_some([part, 0]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(left: u32, top: u32, side: u32) -> Vec<Point> {
        vec![[left, top], [left + side, top], [left + side, top + side], [left, top + side], [left, top]]
    }

    #[test]
    fn crossings_spikes_and_stray_holes_are_found() {
        let hole = |left, top| square(left, top, 2).into_iter().rev().collect();
        assert!(is_valid(&[vec![square(0, 0, 9), hole(2, 2), hole(5, 2)], vec![square(20, 0, 9)]]));
        assert!(!is_valid(&[vec![square(0, 0, 9), hole(12, 2)]]));
        assert!(!is_valid(&[vec![square(0, 0, 9), hole(8, 2)]]));
        assert!(!is_valid(&[vec![square(0, 0, 9)], vec![square(2, 2, 2)]]));
        assert!(!is_valid(&[vec![vec![[0, 0], [9, 0], [2, 4], [4, 4], [0, 0]]]]));
        assert!(!is_valid(&[vec![vec![[0, 0], [9, 0], [5, 0], [5, 5], [0, 0]]]]));
    }

    #[test]
    fn noise_gives_a_valid_or_an_exact_outline_and_a_disc_gets_simpler() {
        let mut rng = fastrand::Rng::with_seed(27);
        for _ in 0..300 {
            let (mask, _) = Mask::random(&mut rng);
            let parts = valid_polygons(&mask, 4.0 * rng.f32());
            assert!(is_valid(&parts) || parts == polygons(&mask, 0.0));
        }
        let ring = Mask::from_fn(crate::Size::new(60, 60), |x, y| {
            (200..800).contains(&(x.abs_diff(30).pow(2) + y.abs_diff(30).pow(2)))
        });
        assert!(valid_polygons(&ring, 1.5).concat().concat().len() < polygons(&ring, 0.0).concat().concat().len() / 4);
    }
}
