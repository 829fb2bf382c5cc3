//! The point of an object that counts, and what the frame's edges hide of its way.

use super::figures::Zone;
use crate::camera::{Point, Similarity};
use crate::geometry::{Rect, Size};

/// A box touches an edge of the frame if the gap is at most this share of the box's size.
const TOUCHING: f32 = 0.1;
/// An object may have come or gone through an edge only if its foot is within this share of the frame from that edge.
const NEAR_EDGE: f32 = 0.25;
/// A zone reaches the frame's bottom if it ends within this share of the frame's height from it, or on the last row.
const BOTTOM_MARGIN: f32 = 0.01;

/// A frame's index and its time in seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moment {
    pub frame: u64,
    pub time: f64,
}

/// Where a track stood in one frame. Points and lengths are in scene space, but for `rect`.
#[derive(Clone, Copy)]
pub struct GroundPoint {
    pub moment: Moment,
    /// The middle of the box's bottom edge, where the object stands on the ground.
    pub foot: Point,
    /// The foot, moved up out of the margin at the frame's bottom.
    raised_foot: Point,
    /// If the box touches an edge of the frame or is a step from it, the place just beyond that edge from which the
    /// object may have come, or to which it may go.
    pub beyond_edge: Option<Point>,
    /// The box's height, and the square root of its area.
    pub height: f32,
    pub size: f32,
    /// The box in the frame's source space, which `to_scene` maps to scene space.
    rect: Rect,
    frame: Size,
    to_scene: Similarity,
}

impl GroundPoint {
    pub fn of(rect: Rect, frame: Size, to_scene: Similarity, moment: Moment) -> Self {
        let height = frame.height as f32;
        let foot @ [x, y] = [rect.centre()[0], rect.y2];
        Self {
            moment,
            foot: to_scene.point(foot),
            raised_foot: to_scene.point([x, y.min(height - (BOTTOM_MARGIN * height).max(1.0))]),
            beyond_edge: beyond_edge(rect, frame, [0.0; 2]).map(|beyond| to_scene.point(beyond)),
            height: rect.height() * to_scene.scale(),
            size: rect.area().sqrt() * to_scene.scale(),
            rect,
            frame,
            to_scene,
        }
    }

    /// This point, with the edge that the box reaches if it repeats the step from `other` to here.
    pub fn heading_away_from(self, other: Self) -> Self {
        let (from, to) = (other.to_scene.then(self.to_scene.inverse()).rect(other.rect), self.rect);
        // One side of a box jumps when a part of its object is hidden, so a step is only what both sides have moved.
        let shared = |one: f32, other: f32| one.min(other).max(0.0) + one.max(other).min(0.0);
        let step = [shared(to.x1 - from.x1, to.x2 - from.x2), shared(to.y1 - from.y1, to.y2 - from.y2)];
        let reached = beyond_edge(self.rect, self.frame, step).map(|beyond| self.to_scene.point(beyond));
        Self { beyond_edge: self.beyond_edge.or(reached), ..self }
    }

    /// A box that the frame's bottom cuts has its foot below the last row, and still stands in a zone that ends there.
    pub fn is_in(&self, zone: &Zone) -> bool {
        zone.holds(self.foot) || (self.raised_foot != self.foot && zone.holds(self.raised_foot))
    }
}

/// The place just beyond the nearest edge that a box touches, or reaches with this `step`. All is in source space.
fn beyond_edge(rect: Rect, frame: Size, [rightward, downward]: Point) -> Option<Point> {
    let (width, height) = (frame.width as f32, frame.height as f32);
    let [x, y] = [rect.centre()[0], rect.y2];
    // For each edge: its gap to the box, the step towards it, its distance from the foot after that step as a share of
    // the frame, and the place beyond.
    let edges = [
        (height - rect.y2, downward, 1.0 - (y + downward) / height, [x, height + 1.0]),
        (rect.x1, -rightward, (x + rightward) / width, [-1.0, y]),
        (width - rect.x2, rightward, 1.0 - (x + rightward) / width, [width + 1.0, y]),
        (rect.y1, -downward, (y + downward) / height, [x, -1.0]),
    ];
    let touching = TOUCHING * rect.area().sqrt();
    let reached = edges.into_iter().filter(|&(gap, step, share, _)| gap <= touching.max(step) && share <= NEAR_EDGE);
    reached.min_by(|one, other| one.2.total_cmp(&other.2)).map(|(.., beyond)| beyond)
}
