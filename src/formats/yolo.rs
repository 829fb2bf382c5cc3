//! YOLO's text formats, where coordinates are shares of the picture's sides.

use seggate_engine::pipeline::{Permit, Segmentation};
use seggate_vision::error::Result;
use seggate_vision::{Instance, Size};

use super::masks;

/// The text of `-seg.txt`: `class cx cy w h confidence` on each line.
pub fn box_lines(Segmentation { instances, size, .. }: &Segmentation) -> String {
    instances.iter().map(|instance| format!("{} {:.6}\n", box_label(instance, *size), instance.confidence)).collect()
}

/// A detector's training label: `class cx cy w h`.
pub fn box_label(Instance { class_id, rect, .. }: &Instance, picture: Size) -> String {
    format!("{class_id}{}{}", shares(rect.centre(), picture), shares([rect.width(), rect.height()], picture))
}

/// YOLO-seg training labels: `class x y x y ...` on each line, one outline for each instance.
pub fn outline_lines(segmentation: &Segmentation, tolerance: f32, permit: &Permit) -> Result<String> {
    let line = |instance: &Instance| {
        let points = masks::outline(instance, tolerance, permit)?;
        let points: String = points.into_iter().map(|point| shares(point, segmentation.size)).collect();
        Ok(format!("{}{points}\n", instance.class_id))
    };
    segmentation.instances.iter().map(line).collect()
}

fn shares([x, y]: [f32; 2], picture: Size) -> String {
    format!(" {:.6} {:.6}", x / picture.width as f32, y / picture.height as f32)
}
