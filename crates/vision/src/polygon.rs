//! A mask's outline as polygons along pixel edges.

use super::mask::Mask;

/// `[x, y]` in source space.
pub type Point = [u32; 2];
/// Closed, as in GeoJSON: the last point repeats the first.
pub type Ring = Vec<Point>;
/// An outer ring (clockwise on screen), and then its holes (anticlockwise).
pub type Polygon = Vec<Ring>;

/// Douglas-Peucker takes one tooth off a comb in each round, which is quadratic. After this many rounds, each stretch
/// is split in the middle instead.
const MAX_UNEVEN_ROUNDS: u32 = 64;

/// One polygon for each 4-connected component. With a `tolerance` of 0, the polygons cover exactly the mask's pixels
/// and no ring touches itself; above that, a ring strays from the outline by at most so many pixels.
pub fn polygons(mask: &Mask, tolerance: f32) -> Vec<Polygon> {
    let thin = |ring: Ring| if tolerance > 0.0 { simplify(&ring, f64::from(tolerance)) } else { ring };
    mask.components().iter().map(|part| trace(part).into_iter().map(thin).collect()).collect()
}

/// An outline alternates between horizontal and vertical edges, so each corner has one partner in its row and
/// one in its column. Corners `2i` and `2i + 1` are the ends of horizontal edge `i`; sorting pairs the others.
fn trace(part: &Mask) -> Polygon {
    let edges = part.horizontal_edges();
    let is_top: Vec<bool> = edges.iter().map(|edge| part.contains(edge.x1, edge.y)).collect();
    let corners: Vec<Point> = edges.iter().flat_map(|edge| [[edge.x1, edge.y], [edge.x2, edge.y]]).collect();

    // Where pixels meet only at a corner, each ring keeps to its own piece of background: the top edge goes up.
    let mut by_column: Vec<usize> = (0..corners.len()).collect();
    by_column.sort_unstable_by_key(|&corner| (corners[corner], !is_top[corner / 2]));
    let mut partner = vec![0; corners.len()];
    for &[upper, lower] in by_column.as_chunks().0 {
        (partner[upper], partner[lower]) = (lower, upper);
    }

    let mut walked = vec![false; edges.len()];
    let mut rings = Vec::new();
    // The first edge is the topmost, so the first ring is the outer one.
    for (first, &is_top) in is_top.iter().enumerate() {
        let mut ring = Ring::new();
        let mut corner = 2 * first + usize::from(!is_top);
        while !std::mem::replace(&mut walked[corner / 2], true) {
            ring.extend([corners[corner], corners[corner ^ 1]]);
            corner = partner[corner ^ 1];
        }
        if let Some(&start) = ring.first() {
            ring.push(start);
            rings.push(ring);
        }
    }
    rings
}

/// Douglas-Peucker. The first two rounds always split, so that a small ring keeps an area.
fn simplify(ring: &[Point], tolerance: f64) -> Ring {
    let mut kept = vec![0, ring.len() - 1];
    let mut pending = vec![(0, ring.len() - 1, 0)];
    while let Some((start, end, round)) = pending.pop() {
        let gaps = (start + 1..end).map(|index| (index, distance_to_edge(ring[index], ring[start], ring[end])));
        if let Some((index, gap)) = gaps.max_by(|a, b| a.1.total_cmp(&b.1))
            && (gap > tolerance || round < 2)
        {
            let index = if round < MAX_UNEVEN_ROUNDS { index } else { start.midpoint(end) };
            kept.push(index);
            pending.extend([(start, index, round + 1), (index, end, round + 1)]);
        }
    }
    kept.sort_unstable();
    kept.into_iter().map(|index| ring[index]).collect()
}

fn distance_to_edge(point: Point, start: Point, end: Point) -> f64 {
    let from_start = |other: Point| [0, 1].map(|axis| f64::from(other[axis]) - f64::from(start[axis]));
    let ([x, y], [dx, dy]) = (from_start(point), from_start(end));
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(1.0)).clamp(0.0, 1.0);
    ((x - along * dx).powi(2) + (y - along * dy).powi(2)).sqrt()
}

/// All the polygons as one ring, for formats that know neither parts nor holes. Each other ring hangs on a
/// bridge that is walked there and back, so the area stays the same.
pub fn joined(polygons: &[Polygon]) -> Option<Ring> {
    let mut parts: Vec<Ring> = polygons.iter().filter_map(|rings| bridge(rings)).collect();
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    bridge(&parts)
}

/// The first ring, with a detour round each other one from about where the two are nearest.
fn bridge(rings: &[Ring]) -> Option<Ring> {
    let (main, others) = rings.split_first()?;
    // Comparing at most 256 points of each keeps the work linear.
    let sample = |ring: &Ring| (0..ring.len() - 1).step_by(ring.len().div_ceil(256));
    let gap = |a: Point, b: Point| u64::from(a[0].abs_diff(b[0])).pow(2) + u64::from(a[1].abs_diff(b[1])).pow(2);
    let mut detours: Vec<(usize, usize, &Ring)> = others
        .iter()
        .filter_map(|other| {
            let pairs = sample(main).flat_map(|from| sample(other).map(move |to| (from, to, other)));
            pairs.min_by_key(|&(from, to, _)| gap(main[from], other[to]))
        })
        .collect();
    detours.sort_by_key(|&(from, ..)| from);

    let mut ring = Ring::new();
    let mut resume = 0;
    for (from, to, other) in detours {
        ring.extend(main[resume..=from].iter().chain(&other[to..]).chain(&other[1..=to]));
        resume = from;
    }
    ring.extend(&main[resume..]);
    Some(ring)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::Size;

    /// Whether a ray from just off the pixel's centre crosses the ring an odd number of times.
    fn encloses(ring: &Ring, x: u32, y: u32) -> bool {
        let (x, y) = (f64::from(x) + 0.500_123, f64::from(y) + 0.5);
        let crossings = ring.windows(2).filter(|edge| {
            let ([x1, y1], [x2, y2]) = (edge[0].map(f64::from), edge[1].map(f64::from));
            (y1 < y) != (y2 < y) && x1 + (y - y1) / (y2 - y1) * (x2 - x1) > x
        });
        crossings.count() % 2 == 1
    }

    fn signed_area(ring: &Ring) -> i64 {
        ring.windows(2).map(|edge| i64::from(edge[0][0] * edge[1][1]) - i64::from(edge[1][0] * edge[0][1])).sum::<i64>()
            / 2
    }

    #[test]
    fn a_frame_with_an_island_is_two_polygons_and_one_hole() {
        let mask = Mask::from_fn(Size::new(5, 5), |x, y| x % 4 == 0 || y % 4 == 0 || (x, y) == (2, 2));
        let frame = vec![vec![[0, 0], [5, 0], [5, 5], [0, 5], [0, 0]], vec![[4, 1], [1, 1], [1, 4], [4, 4], [4, 1]]];
        assert_eq!(polygons(&mask, 0.0), [frame, vec![vec![[2, 2], [3, 2], [3, 3], [2, 3], [2, 2]]]]);
    }

    #[test]
    fn the_rings_of_any_mask_rasterise_back_to_it() {
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..400 {
            let (mask, size) = Mask::random(&mut rng);
            let polygons = polygons(&mask, 0.0);
            let covers = |rings: &Polygon, x, y| {
                encloses(&rings[0], x, y) && !rings[1..].iter().any(|hole| encloses(hole, x, y))
            };
            assert_eq!(Mask::from_fn(size, |x, y| polygons.iter().any(|rings| covers(rings, x, y))), mask);
            assert_eq!(polygons.iter().flatten().map(signed_area).sum::<i64>(), mask.area() as i64);
            for ring in polygons.iter().flatten() {
                assert_eq!(ring.iter().collect::<HashSet<_>>().len(), ring.len() - 1, "{ring:?} touches itself");
            }
            let one = joined(&polygons).unwrap_or_default();
            assert_eq!(Mask::from_fn(size, |x, y| encloses(&one, x, y)), mask);
        }
    }

    #[test]
    fn rings_run_along_the_pixels_of_imageprocs_contours() {
        let mut rng = fastrand::Rng::with_seed(10);
        for _ in 0..200 {
            let (mask, _) = Mask::random(&mut rng);
            let contours = imageproc::contours::find_contours::<u32>(&mask.bitmap());
            let theirs = contours.iter().flat_map(|contour| &contour.points).map(|point| [point.x - 1, point.y - 1]);
            // The mask is on the right hand of each edge.
            let beside = |edge: &[Point]| -> Vec<Point> {
                match (edge[0], edge[1]) {
                    ([x1, y], [x2, _]) if x1 < x2 => (x1..x2).map(|x| [x, y]).collect(),
                    ([x1, y], [x2, _]) if x1 > x2 => (x2..x1).map(|x| [x, y - 1]).collect(),
                    ([x, y1], [_, y2]) if y1 < y2 => (y1..y2).map(|y| [x - 1, y]).collect(),
                    ([x, y1], [_, y2]) => (y2..y1).map(|y| [x, y]).collect(),
                }
            };
            let rings = polygons(&mask, 0.0).concat();
            let ours: HashSet<Point> = rings.iter().flat_map(|ring| ring.windows(2)).flat_map(beside).collect();
            assert_eq!(ours, theirs.collect());
        }
    }

    #[test]
    fn any_simplified_ring_stays_within_its_tolerance() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..200 {
            let ((mask, _), tolerance) = (Mask::random(&mut rng), rng.f32() * 5.0);
            for (exact, rough) in polygons(&mask, 0.0).concat().iter().zip(polygons(&mask, tolerance).concat()) {
                assert!(rough.len() >= 4, "{rough:?}");
                assert!(rough.first() == rough.last(), "{rough:?}");
                let near = |&point: &Point| {
                    rough.windows(2).any(|edge| distance_to_edge(point, edge[0], edge[1]) <= tolerance.into())
                };
                assert!(exact.iter().all(near));
            }
        }
    }

    #[test]
    fn simplifying_takes_the_steps_out_of_a_disc() {
        let disc = Mask::from_fn(Size::new(200, 200), |x, y| (x as f32 - 100.0).hypot(y as f32 - 100.0) < 90.0);
        let points = |tolerance| polygons(&disc, tolerance)[0][0].len();
        assert!(points(0.0) > 400, "{} and {}", points(0.0), points(1.5));
        assert!(points(1.5) < 40, "{} and {}", points(0.0), points(1.5));
    }

    #[test]
    fn a_comb_of_very_many_teeth_is_simplified_and_keeps_them() {
        let teeth = (0..60_000).flat_map(|tooth| [[0, 0], [0, 9], [3, 9], [3, 0]].map(|[x, y]| [6 * tooth + x, y]));
        let ring: Ring = teeth.chain([[0, 0]]).collect();
        assert!(simplify(&ring, 1.0).len() > ring.len() * 3 / 4);
    }
}
