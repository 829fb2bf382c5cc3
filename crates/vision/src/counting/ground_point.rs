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

/// Where a track stood in one frame. All points and lengths are in scene space.
#[derive(Clone, Copy)]
pub struct GroundPoint {
    pub moment: Moment,
    /// The middle of the box's bottom edge, where the object stands on the ground.
    pub foot: Point,
    /// The foot, moved up out of the margin at the frame's bottom.
    raised_foot: Point,
    /// If the box touches an edge of the frame, the place just beyond that edge from which the object may have come, or
    /// to which it may go.
    pub beyond_edge: Option<Point>,
    /// The box's height, and the square root of its area.
    pub height: f32,
    pub size: f32,
}

impl GroundPoint {
    /// `rect` is in the frame's source space, which `to_scene` maps to scene space.
    pub fn of(rect: Rect, frame: Size, to_scene: Similarity, moment: Moment) -> Self {
        let (width, height) = (frame.width as f32, frame.height as f32);
        let foot @ [x, y] = [rect.centre()[0], rect.y2];
        let size = rect.area().sqrt();
        // For each edge: its gap to the box, its distance from the foot as a share of the frame, and the place beyond.
        let edges = [
            (height - rect.y2, 1.0 - y / height, [x, height + 1.0]),
            (rect.x1, x / width, [-1.0, y]),
            (width - rect.x2, 1.0 - x / width, [width + 1.0, y]),
            (rect.y1, y / height, [x, -1.0]),
        ];
        let touched = edges.into_iter().filter(|&(gap, share, _)| gap <= TOUCHING * size && share <= NEAR_EDGE);
        let nearest = touched.min_by(|one, other| one.1.total_cmp(&other.1));
        Self {
            moment,
            foot: to_scene.point(foot),
            raised_foot: to_scene.point([x, y.min(height - (BOTTOM_MARGIN * height).max(1.0))]),
            beyond_edge: nearest.map(|(.., beyond)| to_scene.point(beyond)),
            height: rect.height() * to_scene.scale(),
            size: size * to_scene.scale(),
        }
    }

    /// A box that the frame's bottom cuts has its foot below the last row, and still stands in a zone that ends there.
    pub fn is_in(&self, zone: &Zone) -> bool {
        zone.holds(self.foot) || (self.raised_foot != self.foot && zone.holds(self.raised_foot))
    }
}
