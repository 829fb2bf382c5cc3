//! The lines and zones that users draw.

use std::fmt;

use crate::camera::{Point, Similarity};
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::mask::Mask;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub name: String,
    /// The two end points in scene space, which must be distinct.
    pub ends: [Point; 2],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Zone {
    pub name: String,
    /// At least three points in scene space, in order around the zone.
    pub corners: Vec<Point>,
}

/// How long a track must stay in a zone for a dwell event.
#[derive(Clone, Debug, PartialEq)]
pub struct Dwell {
    /// The zone's name.
    pub zone: String,
    pub seconds: f64,
}

impl Line {
    /// How many pixels a point lies to the right of someone who walks along the line. To the left it is negative.
    pub(super) fn offset(&self, point: Point) -> f32 {
        place_on(self.ends, point).offset
    }

    /// Whether the way between two points on its opposite sides leads through the line, and not around an end.
    pub(super) fn is_crossed_between(&self, from: Point, to: Point) -> bool {
        let (from, to) = (place_on(self.ends, from), place_on(self.ends, to));
        let along = from.along + (to.along - from.along) * from.offset / (from.offset - to.offset);
        (0.0..=from.length).contains(&along)
    }
}

impl Zone {
    fn edges(&self) -> impl Iterator<Item = [Point; 2]> + Clone {
        self.corners.iter().zip(self.corners.iter().cycle().skip(1)).map(|(&from, &to)| [from, to])
    }

    /// How many pixels a point lies outside the zone, or 0 for a point inside.
    pub(super) fn distance(&self, point @ [x, y]: Point) -> f32 {
        let is_inside = self.edges().filter_map(|edge| x_at(edge, y)).filter(|&crossing| crossing < x).count() % 2 == 1;
        let to_edge = |edge| {
            let Place { along, offset, length } = place_on(edge, point);
            offset.hypot((-along).max(along - length).max(0.0))
        };
        if is_inside { 0.0 } else { self.edges().map(to_edge).fold(f32::INFINITY, f32::min) }
    }

    /// The outline counts as inside.
    pub(super) fn holds(&self, point: Point) -> bool {
        self.distance(point) <= 0.5
    }

    /// Whether the zone encloses an area, and no two of its edges cross.
    pub fn is_simple(&self) -> bool {
        let straddles = |edge, [from, to]: [Point; 2]| turn(edge, from) * turn(edge, to) < 0.0;
        let is_tangled =
            self.edges().any(|one| self.edges().any(|other| straddles(one, other) && straddles(other, one)));
        let twice_area: f64 = self.edges().map(|edge| turn(edge, [0.0; 2])).sum();
        !is_tangled && twice_area.abs() >= 2.0
    }

    /// The zone as an instance to redact, in a frame that `camera` maps scene space to. The instance's box is a point,
    /// so that no margin is added.
    pub fn cover(&self, camera: Similarity, picture: Size) -> Option<Instance> {
        let corners: Vec<Point> = self.corners.iter().map(|&corner| camera.point(corner)).collect();
        let mask = filled(&corners, picture);
        let [x, y] = mask.bounds()?.centre();
        Some(Instance { class_id: 0, confidence: 1.0, rect: Rect::around(x, y, 0.0, 0.0), mask: Some(mask) })
    }
}

/// The pixels of a picture whose centres lie in a polygon.
pub fn filled(corners: &[Point], picture: Size) -> Mask {
    let mut mask = Mask::default();
    let bounds = corners.iter().map(|&[x, y]| Rect::around(x, y, 0.0, 0.0)).reduce(Rect::union);
    for y in bounds.map_or(0..0, |bounds| bounds.inside(picture).pixels().1) {
        let edges = corners.iter().zip(corners.iter().cycle().skip(1));
        let crossings = edges.filter_map(|(&from, &to)| x_at([from, to], y as f32 + 0.5));
        let mut columns: Vec<u32> = crossings.map(|x| ((x - 0.5).ceil() as u32).min(picture.width)).collect();
        columns.sort_unstable();
        columns.as_chunks().0.iter().for_each(|&[start, end]| mask.push(y, start..end));
    }
    mask
}

/// A point, measured from a segment's start, in pixels.
struct Place {
    along: f32,
    /// The distance to the right of the segment; negative on its left.
    offset: f32,
    /// The segment's length.
    length: f32,
}

fn place_on([[x1, y1], [x2, y2]]: [Point; 2], [x, y]: Point) -> Place {
    let length = (x2 - x1).hypot(y2 - y1);
    let [dx, dy] = if length > 0.0 { [(x2 - x1) / length, (y2 - y1) / length] } else { [1.0, 0.0] };
    Place { along: dx * (x - x1) + dy * (y - y1), offset: dx * (y - y1) - dy * (x - x1), length }
}

/// Twice the signed area between a segment and a point. It is exactly 0 at the segment's own ends.
fn turn([from, to]: [Point; 2], point: Point) -> f64 {
    let [[x1, y1], [x2, y2], [x, y]] = [from, to, point].map(|point| point.map(f64::from));
    (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)
}

/// The x at which a segment crosses the horizontal line at `y`. The segment's lower end does not count, so that a
/// corner is crossed once.
fn x_at([[x1, y1], [x2, y2]]: [Point; 2], y: f32) -> Option<f32> {
    ((y1 <= y) != (y2 <= y)).then(|| x1 + (x2 - x1) * (y - y1) / (y2 - y1))
}

fn write_figure(f: &mut fmt::Formatter, name: &str, points: &[Point]) -> fmt::Result {
    write!(f, "{name}={}", points.as_flattened().iter().map(f32::to_string).collect::<Vec<_>>().join(","))
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_figure(f, &self.name, &self.ends)
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write_figure(f, &self.name, &self.corners)
    }
}

impl fmt::Display for Dwell {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}={}", self.zone, self.seconds)
    }
}
