//! YOLO's text formats, where coordinates are shares of the picture's sides.

use super::masks;
use crate::error::Result;
use crate::pipeline::{Permit, Segmentation};
use crate::vision::{Instance, Rect, Size, joined};

/// The text of `-seg.txt`: `class cx cy w h confidence` on each line.
pub fn box_lines(Segmentation { instances, size, .. }: &Segmentation) -> String {
    let line = |Instance { class_id, confidence, rect, .. }: &Instance| {
        let centre = shares([(rect.x1 + rect.x2) / 2.0, (rect.y1 + rect.y2) / 2.0], *size);
        let sides = shares([rect.width(), rect.height()], *size);
        format!("{class_id}{centre}{sides} {confidence:.6}\n")
    };
    instances.iter().map(line).collect()
}

/// YOLO-seg training labels: `class x y x y ...` on each line, one outline for each instance.
pub fn outline_lines(segmentation: &Segmentation, tolerance: f32, permit: &Permit) -> Result<String> {
    let line = |Instance { class_id, rect: Rect { x1, y1, x2, y2 }, mask, .. }: &Instance| {
        let polygons = mask.as_ref().map(|mask| masks::polygons(mask, tolerance, permit)).transpose()?;
        let points = match polygons.as_deref().and_then(joined) {
            // The format closes an outline by itself.
            Some(ring) => ring[1..].iter().map(|point| point.map(|value| value as f32)).collect(),
            // A line needs three points, so the box stands in for an empty or missing mask.
            None => vec![[*x1, *y1], [*x2, *y1], [*x2, *y2], [*x1, *y2]],
        };
        let points: String = points.into_iter().map(|point| shares(point, segmentation.size)).collect();
        Ok(format!("{class_id}{points}\n"))
    };
    segmentation.instances.iter().map(line).collect()
}

fn shares([x, y]: [f32; 2], picture: Size) -> String {
    format!(" {:.6} {:.6}", x / picture.width as f32, y / picture.height as f32)
}
