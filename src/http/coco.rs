//! Detections as COCO results.

use std::path::Path;

use serde::Serialize;
use utoipa::ToSchema;

use super::report::Rle;
use crate::pipeline::Outcome;

/// One entry of the list that pycocotools' `loadRes` takes.
#[derive(Serialize, ToSchema)]
pub struct CocoResult {
    image_id: u64,
    /// The class id plus 1: COCO's tools keep 0 for the background.
    category_id: usize,
    /// x, y, width and height, in pixels.
    bbox: [f32; 4],
    score: f32,
    /// Of the mask, or else of the box, in pixels.
    area: u64,
    /// Unless the model only detects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    segmentation: Option<Rle>,
}

impl CocoResult {
    pub fn list(outcome: &Outcome, image_id: u64) -> Vec<Self> {
        let results = outcome.instances.iter().map(|found| Self {
            image_id,
            category_id: Self::category_id(found.class_id),
            bbox: [found.rect.x1, found.rect.y1, found.rect.width(), found.rect.height()]
                .map(|value| (value * 100.0).round() / 100.0),
            score: found.confidence,
            area: found.mask.as_ref().map_or(found.rect.area().round() as u64, |mask| mask.area),
            segmentation: found.mask.as_ref().map(|mask| Rle::new(mask.rle.clone(), outcome.size)),
        });
        results.collect()
    }

    pub fn category_id(class_id: usize) -> usize {
        class_id + 1
    }
}

/// COCO's own files are named after their ids: `000000000139.jpg` is 139.
pub fn image_id_of(file_id: &str) -> u64 {
    Path::new(file_id).file_stem().and_then(|stem| stem.to_str()?.parse().ok()).unwrap_or(0)
}
