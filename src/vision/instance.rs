//! What a model has found, in source space.

use super::geometry::Rect;
use super::mask::Mask;
use crate::warning::Warning;

/// One object.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub class_id: usize,
    pub confidence: f32,
    /// The box lies inside the picture, and is never empty.
    pub rect: Rect,
    /// A YOLO mask lies inside its box, but RF-DETR's need not. It is `None` if no masks were asked for, or the model only detects.
    pub mask: Option<Mask>,
}

impl Instance {
    /// `names` is by class id. The id stands in for a name that it lacks.
    pub fn class_name(&self, names: &[String]) -> String {
        names.get(self.class_id).cloned().unwrap_or_else(|| self.class_id.to_string())
    }
}

/// The objects in one window, or in a whole picture.
#[derive(Debug, Default)]
pub struct Detections {
    /// The best confidence comes first.
    pub instances: Vec<Instance>,
    /// Whether a cap dropped instances that passed the threshold.
    pub truncated: bool,
    pub warnings: Vec<Warning>,
}
