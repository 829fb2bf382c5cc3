//! An object's size, from its mask.

use imageproc::geometry::{convex_hull, min_area_rect};
use imageproc::point::Point;

use crate::geo::Georeference;
use crate::mask::{Mask, Span};

/// imageproc works on whole numbers, and multiplies them in 32 bits. So it gets each outline scaled to this side,
/// which is fine enough for a small object, and does not overflow for a large one.
const GRID_SIDE: f64 = 30_000.0;

/// The side of a square pixel in the world.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PixelSize {
    pub side: f64,
    pub unit: &'static str,
}

/// An object's area, and the rectangle of least area that holds all of its mask's pixels whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measurement {
    /// In the square of `unit`. Holes do not count.
    pub area: f64,
    /// The rectangle's longer side, in `unit`.
    pub length: f64,
    /// The rectangle's shorter side, in `unit`.
    pub width: f64,
    /// The direction of the longer side, in degrees from -90 to 90. It counts anticlockwise from the picture's
    /// horizontal, or from east if the size is taken from a map.
    pub angle: f64,
    /// The mask's centre of mass, in pixels of the upright picture whatever the unit.
    pub centroid: [f64; 2],
    /// The unit of length: `px`, `m` on a map, or that of the [`PixelSize`].
    pub unit: &'static str,
}

/// A point or a step on the plane in which sizes are taken. Its x leads right or east, and its y up or north.
type Vector = [f64; 2];

/// A rectangle of which only the sides and their direction matter.
struct Rectangle {
    /// This has length 1.
    direction: Vector,
    along: f64,
    across: f64,
}

impl Measurement {
    /// A `pixel_size` wins over a `place`. With neither, or in a coordinate system that is not understood, the unit is
    /// the pixel. An empty mask has no size.
    pub fn of(mask: &Mask, pixel_size: Option<PixelSize>, place: Option<&Georeference>) -> Option<Self> {
        let centroid = centroid(mask)?;
        let on_ground = place.filter(|_| pixel_size.is_none()).and_then(|place| place.ground_steps(centroid));
        let PixelSize { side, unit } = pixel_size.unwrap_or(PixelSize { side: 1.0, unit: "px" });
        let (steps, unit) = on_ground.map_or(([[side, 0.0], [0.0, -side]], unit), |steps| (steps, "m"));
        Self::on_plane(mask, centroid, steps, unit)
    }

    /// `right` and `down` are where the next column and the next row lie on the plane.
    fn on_plane(mask: &Mask, centroid: [f64; 2], [right, down]: [Vector; 2], unit: &'static str) -> Option<Self> {
        let pixel_area = (right[0] * down[1] - right[1] * down[0]).abs();
        if !pixel_area.is_normal() {
            return None;
        }
        let to_plane = |[x, y]: [u32; 2]| [0, 1].map(|axis| f64::from(x) * right[axis] + f64::from(y) * down[axis]);
        let outline: Vec<Vector> = outer_corners(mask).map(to_plane).collect();
        // Trying the rows' own direction first makes an upright rectangle exact.
        let directions = [right].into_iter().chain(best_directions(&outline));
        let rectangles = directions.filter_map(|direction| Rectangle::around(&outline, direction));
        let Rectangle { direction: [x, y], along, across } = rectangles.min_by(|a, b| a.area().total_cmp(&b.area()))?;
        let degrees = y.atan2(x).to_degrees() + if along < across { 90.0 } else { 0.0 };
        Some(Self {
            area: mask.area() as f64 * pixel_area,
            length: along.max(across),
            width: along.min(across),
            angle: 90.0 - (90.0 - degrees).rem_euclid(180.0),
            centroid,
            unit,
        })
    }
}

impl Rectangle {
    fn around(points: &[Vector], [x, y]: Vector) -> Option<Self> {
        let norm = Some(x.hypot(y)).filter(|norm| norm.is_normal())?;
        let [x, y] = [x / norm, y / norm];
        let [along, across] = [[x, y], [-y, x]].map(|axis| reach(points, axis)).map(|[least, most]| most - least);
        Some(Self { direction: [x, y], along, across })
    }

    fn area(&self) -> f64 {
        self.along * self.across
    }
}

/// The least and the greatest coordinate of the points along an axis.
fn reach(points: &[Vector], axis: Vector) -> [f64; 2] {
    let coordinates = points.iter().map(|[x, y]| x * axis[0] + y * axis[1]);
    coordinates.fold([f64::INFINITY, f64::NEG_INFINITY], |[least, most], next| [least.min(next), most.max(next)])
}

fn centroid(mask: &Mask) -> Option<[f64; 2]> {
    let moments = mask.spans().iter().fold([0.0; 2], |[sum_x, sum_y], span| {
        let [y, x1, x2] = [span.y, span.x1, span.x2].map(f64::from);
        [sum_x + (x2 - x1) * (x1 + x2) / 2.0, sum_y + (x2 - x1) * (y + 0.5)]
    });
    let area = mask.area();
    (area > 0).then(|| moments.map(|moment| moment / area as f64))
}

/// The corners at both ends of each row. Their convex hull is that of the mask's pixels.
fn outer_corners(mask: &Mask) -> impl Iterator<Item = [u32; 2]> {
    let rows = mask.spans().chunk_by(|one, next| one.y == next.y);
    let ends = rows.filter_map(|row| row.first().zip(row.last()));
    ends.flat_map(|(&Span { y, x1, .. }, &Span { x2, .. })| [[x1, y], [x2, y], [x1, y + 1], [x2, y + 1]])
}

/// Two directions, of which at least one is that of the smallest rectangle around the points. Only the direction is
/// taken from imageproc, because it rounds the rectangle's corners outwards.
fn best_directions(points: &[Vector]) -> impl Iterator<Item = Vector> + use<> {
    let [[left, right], [bottom, top]] = [[1.0, 0.0], [0.0, 1.0]].map(|axis| reach(points, axis));
    let scale = GRID_SIDE / (right - left).max(top - bottom);
    let on_grid = |[x, y]: &Vector| [x - left, y - bottom].map(|offset| (offset * scale).round() as i32);
    let mut grid_points: Vec<[i32; 2]> = points.iter().map(on_grid).collect();
    // imageproc's sort has no order for a point that occurs twice, and may then panic.
    grid_points.sort_unstable();
    grid_points.dedup();
    let hull = convex_hull(grid_points.into_iter().map(|[x, y]| Point::new(x, y)).collect::<Vec<_>>());
    // imageproc never tries the edge that closes the hull. After a half turn, that is another edge.
    let half_turned = hull.iter().map(|point| Point::new(-point.x, -point.y)).collect();
    [hull, half_turned].into_iter().filter(|hull| !hull.is_empty()).map(|hull| {
        let [first, second, third, _] = min_area_rect(&hull);
        let [one, other] = [second - first, third - second].map(|side| [side.x, side.y].map(f64::from));
        if one[0].hypot(one[1]) > other[0].hypot(other[1]) { one } else { other }
    })
}

#[cfg(test)]
mod tests;
