//! What CVAT expects of a nuclio function that detects.

use std::collections::HashSet;

use seggate_engine::models::Profile;
use seggate_engine::pipeline::{Permit, Segmentation};
use seggate_vision::error::Result;
use seggate_vision::{Instance, Rect};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::formats::{from_json, masks};
use crate::http::body::base64;

pub struct Invocation {
    pub picture: Vec<u8>,
    pub threshold: Option<f32>,
}

impl Invocation {
    pub fn read(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Body {
            image: String,
            threshold: Option<f32>,
        }
        let Body { image, threshold } = from_json(json)?;
        Ok(Self { picture: base64::picture(image.as_bytes())?, threshold })
    }
}

/// A model as the dashboard lists a function.
pub fn function(name: &str, profile: &Profile) -> Value {
    // CVAT drops a function that repeats a label's name.
    let mut seen = HashSet::new();
    let kind = if profile.has_masks() { "mask" } else { "rectangle" };
    let labels = profile.names.iter().enumerate().filter(|(_, name)| seen.insert(*name));
    let labels: Value = labels.map(|(id, name)| json!({"id": id, "name": name, "type": kind})).collect();
    json!({
        "metadata": {"name": name, "annotations": {"type": "detector", "name": name, "spec": labels.to_string()}},
        "spec": {"description": format!("{} on seggate", profile.head.name())},
        "status": {"state": "ready", "httpPort": 0},
    })
}

#[derive(Serialize)]
pub struct Shape {
    label: String,
    confidence: f32,
    r#type: &'static str,
    /// A rectangle's two corners. For a mask, the polygon that CVAT takes instead if its user asks for one.
    points: Vec<f32>,
    /// The pixels of its box as 0 and 1, row by row, and then the box's left, top, right and bottom, all inclusive.
    #[serde(skip_serializing_if = "Option::is_none")]
    mask: Option<Vec<u32>>,
}

/// An instance whose mask is empty is left out, because CVAT has no such shape.
pub fn shapes(found: &Segmentation, tolerance: f32, permit: &Permit) -> Result<Vec<Shape>> {
    let shape = |instance: &Instance| {
        let Instance { confidence, rect: Rect { x1, y1, x2, y2 }, .. } = *instance;
        let label = instance.class_name(&found.profile.names);
        let Some(mask) = &instance.mask else {
            return Ok(Some(Shape {
                label,
                confidence,
                r#type: "rectangle",
                points: vec![x1, y1, x2, y2],
                mask: None,
            }));
        };
        let Some(bounds) = mask.bounds() else { return Ok(None) };
        let (columns, rows) = bounds.pixels();
        // Each pixel is four bytes here, and two more as text.
        permit.count_mask(6 * (columns.len() * rows.len()) as u64)?;
        let mut pixels = vec![0; columns.len() * rows.len()];
        mask.runs_in(bounds).for_each(|run| pixels[run.start as usize..run.end as usize].fill(1));
        pixels.extend([columns.start, rows.start, columns.end - 1, rows.end - 1]);
        let points = masks::outline(instance, tolerance, permit)?.concat();
        Ok(Some(Shape { label, confidence, r#type: "mask", points, mask: Some(pixels) }))
    };
    found.instances.iter().filter_map(|instance| shape(instance).transpose()).collect()
}
