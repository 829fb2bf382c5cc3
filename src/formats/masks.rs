//! A mask in the forms that are sent. Each is counted as it is made, together with the text that it becomes.

use serde::Serialize;
use utoipa::ToSchema;

use crate::error::Result;
use crate::pipeline::Permit;
use crate::vision::{self, Mask, Polygon, Size};

/// COCO's compressed run-length encoding, as pycocotools reads it.
#[derive(Serialize, ToSchema)]
pub struct Rle {
    /// Height, then width.
    size: [u32; 2],
    counts: String,
}

pub fn rle(mask: &Mask, picture: Size, permit: &Permit) -> Result<Rle> {
    let counts = vision::coco_rle(mask, picture);
    permit.count_mask(3 * counts.len() as u64)?;
    Ok(Rle { size: [picture.height, picture.width], counts })
}

/// `tolerance` is how many pixels a ring may stray from the mask.
pub fn polygons(mask: &Mask, tolerance: f32, permit: &Permit) -> Result<Vec<Polygon>> {
    let polygons = vision::polygons(mask, tolerance);
    permit.count_mask(polygons.iter().flatten().map(|ring| 64 + 32 * ring.len() as u64).sum())?;
    Ok(polygons)
}
