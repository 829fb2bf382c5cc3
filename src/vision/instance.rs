//! What a model has found, in source space.

use std::borrow::Cow;

use super::geometry::{Rect, Size};
use super::mask::Mask;
use super::reshape;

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

    /// Tiles can give millions of boxes, so an instance counts even without a mask.
    pub fn byte_size(&self) -> u64 {
        size_of::<Self>() as u64 + self.mask.as_ref().map_or(0, Mask::byte_size)
    }

    /// Its mask, or its whole box if the model only detects.
    pub fn region(&self) -> Cow<'_, Mask> {
        self.mask.as_ref().map_or_else(|| Cow::Owned(Mask::filling(self.rect)), Cow::Borrowed)
    }

    /// Its region, grown by `margin` times the longer side of its box.
    pub fn region_with_margin(&self, margin: f32, picture: Size) -> Cow<'_, Mask> {
        match (margin * self.rect.width().max(self.rect.height())).ceil() as u32 {
            0 => self.region(),
            // The model has found something here, even if no pixel of its mask passed the threshold.
            radius if self.region().spans().is_empty() => {
                Cow::Owned(reshape::dilate(&Mask::filling(self.rect), radius, picture))
            }
            radius => Cow::Owned(reshape::dilate(&self.region(), radius, picture)),
        }
    }
}

/// The objects in one window, or in a whole picture.
#[derive(Debug, Default)]
pub struct Detections {
    /// The best confidence comes first.
    pub instances: Vec<Instance>,
    /// Whether a cap dropped instances that passed the threshold.
    pub truncated: bool,
}
