//! What a model has found, in source space.

use std::borrow::Cow;

use super::geometry::{Rect, Size, Window};
use super::mask::Mask;
use super::reshape;

/// One object.
#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub class_id: usize,
    pub confidence: f32,
    /// The box lies inside the picture, and is never empty.
    pub rect: Rect,
    /// A YOLO mask lies inside its box, but RF-DETR's need not. The mask is `None` if no masks were asked for, or the
    /// model only detects.
    pub mask: Option<Mask>,
}

impl Instance {
    /// The class's name from `names`, which is indexed by class id, or the id as text if the list is too short.
    pub fn class_name(&self, names: &[String]) -> String {
        names.get(self.class_id).cloned().unwrap_or_else(|| self.class_id.to_string())
    }

    /// The bytes that the instance holds. Tiles can give millions of boxes, so an instance counts even without a mask.
    pub fn byte_size(&self) -> u64 {
        size_of::<Self>() as u64 + self.mask.as_ref().map_or(0, Mask::byte_size)
    }

    pub fn shifted(self, right: u32, down: u32) -> Self {
        let (Rect { x1, y1, x2, y2 }, dx, dy) = (self.rect, right as f32, down as f32);
        let rect = Rect { x1: x1 + dx, y1: y1 + dy, x2: x2 + dx, y2: y2 + dy };
        Self { rect, mask: self.mask.map(|mask| mask.shifted(right, down)), ..self }
    }

    /// The part of the instance that lies in `area`, if there is one. The clipped box is the same with or without a
    /// mask.
    pub fn clipped(self, area: &Mask) -> Option<Self> {
        let inside = area.within(Window::around(self.rect));
        let bounds = inside.bounds()?;
        let Rect { x1, y1, x2, y2 } = self.rect;
        let rect = Rect { x1: x1.max(bounds.x1), y1: y1.max(bounds.y1), x2: x2.min(bounds.x2), y2: y2.min(bounds.y2) };
        let within_area = |mask: Mask| {
            let near = mask.bounds().map(|bounds| area.within(Window::around(bounds)));
            mask.intersection(&near.unwrap_or_default())
        };
        rect.is_proper().then(|| Self { rect, mask: self.mask.map(within_area), ..self })
    }

    /// The instance's mask, or its whole box if the model only detects.
    pub fn region(&self) -> Cow<'_, Mask> {
        self.mask.as_ref().map_or_else(|| Cow::Owned(Mask::filling(self.rect)), Cow::Borrowed)
    }

    /// The instance's region, grown by `margin` times the longer side of its box.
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
