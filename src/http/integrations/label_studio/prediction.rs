//! A picture's instances as the regions of one task.

use seggate_engine::models::Profile;
use seggate_engine::options::Options;
use seggate_engine::pipeline::{Permit, Segmentation};
use seggate_vision::error::Result;
use seggate_vision::{Instance, Size};
use serde::Serialize;
use serde_json::{Value, json};

use super::brush;
use super::config::{Config, Tool};
use crate::formats::masks::{self, editing_tolerance};

#[derive(Serialize)]
pub struct Prediction {
    result: Vec<Region>,
    /// The mean confidence, by which Label Studio can show the least certain tasks first.
    score: f32,
    model_version: String,
}

#[derive(Serialize)]
struct Region {
    id: String,
    from_name: String,
    to_name: String,
    r#type: &'static str,
    value: Value,
    score: f32,
    original_width: u32,
    original_height: u32,
    image_rotation: u8,
}

/// Label Studio skips the tasks that have a prediction by this version, so it changes with the weights.
pub fn model_version(name: &str, profile: &Profile) -> String {
    format!("{name}-{}", profile.revision)
}

/// Each of the project's tools gets the instances that it has a label for. `options` are the model's defaults.
pub fn prediction(found: &Segmentation, config: &Config, options: &Options, permit: &Permit) -> Result<Prediction> {
    let usual = found.profile.filter(options, false)?;
    let mut regions = Vec::new();
    for (instance, control) in
        found.instances.iter().flat_map(|one| config.controls.iter().map(move |control| (one, control)))
    {
        let Instance { class_id, confidence, .. } = *instance;
        let passes = control.threshold.map_or(usual.admits(class_id, confidence), |threshold| confidence > threshold);
        let Some(label) = control.labels.get(&instance.class_name(&found.profile.names)).filter(|_| passes) else {
            continue;
        };
        let kind: &str = control.tool.into();
        let mut value = shape(instance, control.tool, found.size, editing_tolerance(options), permit)?;
        value[kind] = json!([label]);
        regions.push(Region {
            id: format!("{:.10}", uuid::Uuid::new_v4().simple().to_string()),
            from_name: control.name.clone(),
            to_name: config.picture_tag.clone(),
            r#type: kind,
            value,
            score: confidence,
            original_width: found.size.width,
            original_height: found.size.height,
            image_rotation: 0,
        });
    }
    let score =
        regions.iter().map(|region| region.score).fold(0.0, |sum, score| sum + score) / regions.len().max(1) as f32;
    Ok(Prediction { result: regions, score, model_version: model_version(&found.model, &found.profile) })
}

/// Positions are in percent of the picture's sides.
fn shape(instance: &Instance, tool: Tool, picture: Size, tolerance: f32, permit: &Permit) -> Result<Value> {
    let percent = |value: f32, side: u32| (1e6 * f64::from(value) / f64::from(side)).round() / 1e4;
    let point = |[x, y]: [f32; 2]| [percent(x, picture.width), percent(y, picture.height)];
    Ok(match tool {
        Tool::Polygon => {
            let points: Vec<_> = masks::outline(instance, tolerance, permit)?.into_iter().map(point).collect();
            json!({"points": points, "closed": true})
        }
        Tool::Brush => {
            let rle = brush::encode(&instance.region(), picture);
            permit.count_mask((size_of::<Value>() * rle.len()) as u64)?;
            json!({"format": "rle", "rle": rle})
        }
        Tool::Rectangle => {
            let rect = instance.rect;
            let ([x, y], [width, height]) = (point([rect.x1, rect.y1]), point([rect.width(), rect.height()]));
            json!({"x": x, "y": y, "width": width, "height": height, "rotation": 0})
        }
    })
}
