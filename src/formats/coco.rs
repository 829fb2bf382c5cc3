//! Detections as COCO results.

use std::path::Path;

use seggate_engine::models::Classes;
use seggate_engine::pipeline::{Permit, Segmentation};
use seggate_vision::Instance;
use seggate_vision::error::Result;
use serde::Serialize;
use utoipa::ToSchema;

use super::masks::{self, Rle};

/// One entry of the list that pycocotools' `loadRes` takes.
#[derive(Serialize, ToSchema)]
pub struct CocoResult {
    image_id: u64,
    /// COCO's own id if the model has COCO's classes, and otherwise the class id plus 1.
    category_id: usize,
    /// x, y, width and height, in pixels.
    bbox: [f32; 4],
    score: f32,
    /// Of the mask, or else of the box, in pixels.
    area: u64,
    /// Unless the model only detects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, value_type = Option<Rle>)]
    segmentation: Option<Shape>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Shape {
    Rle(Rle),
    /// Each is `x, y, x, y, ...`.
    Polygons(Vec<Vec<u32>>),
}

impl CocoResult {
    pub(super) fn list(found: &Segmentation, image_id: u64, permit: &Permit) -> Result<Vec<Self>> {
        let result = |instance: &Instance| {
            let rle = instance.mask.as_ref().map(|mask| masks::rle(mask, found.size, permit)).transpose()?;
            Ok(Self::new(instance, &found.profile.names, image_id, rle.map(Shape::Rle)))
        };
        found.instances.iter().map(result).collect()
    }

    pub fn new(instance: &Instance, classes: &Classes, image_id: u64, segmentation: Option<Shape>) -> Self {
        let Instance { class_id, confidence, rect, mask } = instance;
        Self {
            image_id,
            category_id: classes.category_id(*class_id),
            bbox: [rect.x1, rect.y1, rect.width(), rect.height()].map(|value| (value * 100.0).round() / 100.0),
            score: *confidence,
            area: mask.as_ref().map_or(rect.area().round() as u64, |mask| mask.area()),
            segmentation,
        }
    }
}

/// COCO's own files are named after their ids: `000000000139.jpg` is 139.
pub fn image_id_of(file_id: &str) -> u64 {
    Path::new(file_id).file_stem().and_then(|stem| stem.to_str()?.parse().ok()).unwrap_or(0)
}
