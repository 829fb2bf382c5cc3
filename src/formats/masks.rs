//! A mask in the forms that are sent. Each is counted as it is made, together with the text that it becomes.

use seggate_engine::options::Options;
use seggate_engine::pipeline::Permit;
use seggate_vision::error::Result;
use seggate_vision::{Instance, Mask, Polygon, Rect, Size};
use serde::Serialize;
use utoipa::ToSchema;

/// COCO's compressed run-length encoding, as pycocotools reads it.
#[derive(Serialize, ToSchema)]
pub struct Rle {
    /// Height, then width.
    size: [u32; 2],
    counts: String,
}

pub fn rle(mask: &Mask, picture: Size, permit: &Permit) -> Result<Rle> {
    let counts = seggate_vision::coco_rle(mask, picture);
    permit.count_mask(3 * counts.len() as u64)?;
    Ok(Rle { size: [picture.height, picture.width], counts })
}

/// `tolerance` is how many pixels a ring may stray from the mask.
pub fn polygons(mask: &Mask, tolerance: f32, permit: &Permit) -> Result<Vec<Polygon>> {
    let polygons = seggate_vision::polygons(mask, tolerance);
    permit.count_mask(polygons.iter().flatten().map(|ring| 64 + 32 * ring.len() as u64).sum())?;
    Ok(polygons)
}

/// One ring around the whole instance, for formats that know neither parts nor holes. It does not repeat its first
/// point, and has three or more: the box stands in for an empty or missing mask.
pub fn outline(instance: &Instance, tolerance: f32, permit: &Permit) -> Result<Vec<[f32; 2]>> {
    let Rect { x1, y1, x2, y2 } = instance.rect;
    let polygons = instance.mask.as_ref().map(|mask| polygons(mask, tolerance, permit)).transpose()?;
    Ok(match polygons.as_deref().and_then(seggate_vision::joined) {
        Some(ring) => ring[1..].iter().map(|point| point.map(|value| value as f32)).collect(),
        None => vec![[x1, y1], [x2, y1], [x2, y2], [x1, y2]],
    })
}

/// The tolerance for outlines that people will edit, which an exact one has far too many corners for.
pub fn editing_tolerance(options: &Options) -> f32 {
    if options.simplify > 0.0 { options.simplify } else { 1.0 }
}
