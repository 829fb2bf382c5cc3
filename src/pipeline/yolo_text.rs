//! An outcome in YOLO's text formats, where coordinates are shares of the picture's sides.

use super::{Instance, Outcome};
use crate::vision::{Rect, joined};

impl Outcome {
    /// The text of `-seg.txt`: `class cx cy w h confidence` on each line.
    pub fn box_lines(&self) -> String {
        let line = |Instance { class_id, confidence, rect, .. }: &Instance| {
            let centre = self.shares([(rect.x1 + rect.x2) / 2.0, (rect.y1 + rect.y2) / 2.0]);
            format!("{class_id}{centre}{} {confidence:.6}\n", self.shares([rect.width(), rect.height()]))
        };
        self.instances.iter().map(line).collect()
    }

    /// YOLO-seg training labels: `class x y x y ...` on each line, one outline for each detection.
    pub fn outline_lines(&self) -> String {
        let line = |Instance { class_id, rect: Rect { x1, y1, x2, y2 }, mask, .. }: &Instance| {
            let points = match mask.as_ref().and_then(|mask| joined(&mask.polygons)) {
                // The format closes an outline by itself.
                Some(ring) => ring[1..].iter().map(|point| point.map(|value| value as f32)).collect(),
                // A line needs three points, so the box stands in for an empty or missing mask.
                None => vec![[*x1, *y1], [*x2, *y1], [*x2, *y2], [*x1, *y2]],
            };
            format!("{class_id}{}\n", points.into_iter().map(|point| self.shares(point)).collect::<String>())
        };
        self.instances.iter().map(line).collect()
    }

    fn shares(&self, [x, y]: [f32; 2]) -> String {
        format!(" {:.6} {:.6}", x / self.size.width as f32, y / self.size.height as f32)
    }
}
