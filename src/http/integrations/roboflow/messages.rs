//! What Roboflow's `inference-sdk` sends, and what it and supervision read.

use std::sync::Arc;

use seggate_engine::models::{Catalog, Model};
use seggate_engine::options::{Options, as_query_text};
use seggate_engine::pipeline::{Permit, Segmentation};
use seggate_vision::Instance;
use seggate_vision::error::{Code, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::formats::masks::{self, Rle};
use crate::formats::{AtMost, Dimensions, from_json};

const MAX_PICTURES: usize = 64;
const MAX_OPTION_BYTES: usize = 256 << 10;
/// The names in the client's two protocols, and seggate's. Its other parameters change nothing that is sent here.
const OPTIONS: [(&str, &str); 6] = [
    ("confidence", "conf"),
    ("iou_threshold", "iou"),
    ("overlap", "iou"),
    ("max_detections", "max_det"),
    ("class_filter", "classes"),
    ("class_agnostic_nms", "agnostic"),
];

pub struct Request {
    pub api_key: Option<String>,
    pub model_id: String,
    pub pictures: Vec<Image>,
    /// Whether the pictures came as a list, which the reply must then be too.
    pub is_list: bool,
    /// By the client's names.
    parameters: Vec<(String, String)>,
}

#[derive(Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "lowercase")]
pub enum Image {
    Base64(String),
    Url(String),
}

#[derive(Deserialize)]
struct Body<'a> {
    api_key: Option<String>,
    model_id: String,
    #[serde(borrow)]
    image: Option<&'a RawValue>,
    confidence: Option<&'a RawValue>,
    iou_threshold: Option<&'a RawValue>,
    max_detections: Option<&'a RawValue>,
    class_filter: Option<&'a RawValue>,
    class_agnostic_nms: Option<&'a RawValue>,
    response_mask_format: Option<&'a RawValue>,
    visualize_predictions: Option<&'a RawValue>,
}

impl Request {
    /// The newer protocol has everything in a JSON body.
    pub fn from_body(json: &[u8]) -> Result<Self> {
        let body: Body = from_json(json)?;
        let image = body.image.map_or("[]", RawValue::get);
        let is_list = image.starts_with('[');
        let pictures = if is_list {
            from_json::<AtMost<Image, MAX_PICTURES>>(image.as_bytes())?.0
        } else {
            vec![from_json(image.as_bytes())?]
        };
        let mut parameters = Vec::new();
        for (name, value) in [
            ("confidence", body.confidence),
            ("iou_threshold", body.iou_threshold),
            ("max_detections", body.max_detections),
            ("class_filter", body.class_filter),
            ("class_agnostic_nms", body.class_agnostic_nms),
            ("response_mask_format", body.response_mask_format),
            ("visualize_predictions", body.visualize_predictions),
        ] {
            let Some(value) = value.map(RawValue::get) else { continue };
            if value.len() > MAX_OPTION_BYTES {
                return Err(Code::BadOption.because(format!("{name} takes at most {MAX_OPTION_BYTES} bytes")));
            }
            parameters.push((name.into(), as_query_text(&from_json(value.as_bytes())?)));
        }
        Ok(Self { api_key: body.api_key, model_id: body.model_id, pictures, is_list, parameters })
    }

    /// The older one has bare base64 as its body, or else a URL among its parameters.
    pub fn from_query(model_id: String, mut parameters: Vec<(String, String)>, body: &[u8]) -> Self {
        let mut take =
            |wanted: &str| parameters.extract_if(.., |(name, _)| name == wanted).last().map(|(_, value)| value);
        let picture = take("image").map_or_else(|| Image::Base64(String::from_utf8_lossy(body).into()), Image::Url);
        Self { api_key: take("api_key"), model_id, pictures: vec![picture], is_list: false, parameters }
    }

    pub fn options(&self, catalog: &Catalog) -> Result<Options> {
        if self.has("visualize_predictions", "true")
            || self.has("format", "image")
            || self.has("format", "image_and_json")
        {
            return Err(Code::BadOption.because("pictures are not drawn here; /inference?format=jpeg draws one"));
        }
        let translate = |(name, value): &(String, String)| {
            let &(_, ours) = OPTIONS.iter().find(|(theirs, _)| theirs == name)?;
            let value = match (ours, value.parse::<f32>()) {
                ("conf", _) if ["best", "default"].contains(&value.as_str()) => return None,
                // Roboflow's hosted service takes percentages too.
                ("conf" | "iou", Ok(percent)) if percent > 1.0 => (percent / 100.0).to_string(),
                _ => value.clone(),
            };
            Some((ours.to_owned(), value))
        };
        let (model, version) = find(catalog, &self.model_id)?;
        let pairs = self
            .parameters
            .iter()
            .filter_map(translate)
            .chain(version.map(|version| ("version".into(), version.into())));
        model.options(&pairs.collect())
    }

    pub fn wants_points(&self) -> bool {
        !self.has("response_mask_format", "rle")
    }

    fn has(&self, name: &str, value: &str) -> bool {
        self.parameters.iter().any(|given| given.0 == name && given.1.eq_ignore_ascii_case(value))
    }
}

/// An id is a model's name, or `NAME/VERSION`.
pub fn find<'a>(catalog: &'a Catalog, id: &'a str) -> Result<(&'a Arc<Model>, Option<&'a str>)> {
    match (catalog.find(Some(id)), id.rsplit_once('/')) {
        (Err(_), Some((name, version))) => Ok((catalog.find(Some(name))?, Some(version))),
        (found, _) => Ok((found?, None)),
    }
}

/// A model's entry in the registry.
pub fn registration(id: &str, has_masks: bool) -> Value {
    json!({"model_id": id, "task_type": if has_masks { "instance-segmentation" } else { "object-detection" }})
}

#[derive(Serialize)]
pub struct Reply {
    inference_id: String,
    image: Dimensions,
    predictions: Vec<Prediction>,
}

#[derive(Serialize)]
struct Prediction {
    /// The centre, in pixels.
    x: f32,
    y: f32,
    width: f32,
    height: f32,
    confidence: f32,
    class: String,
    class_id: usize,
    detection_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    points: Option<Vec<Point>>,
    /// It is sent beside the points too, because supervision prefers it, and it is exact.
    #[serde(skip_serializing_if = "Option::is_none")]
    rle: Option<Rle>,
}

#[derive(Serialize)]
struct Point {
    x: f32,
    y: f32,
}

/// With a `tolerance`, each mask also comes as points, which stray from it by at most so many pixels.
pub fn reply(found: &Segmentation, tolerance: Option<f32>, permit: &Permit) -> Result<Reply> {
    let prediction = |instance: &Instance| {
        let [x, y] = instance.rect.centre();
        let outline =
            instance.mask.as_ref().and(tolerance).map(|tolerance| masks::outline(instance, tolerance, permit));
        Ok(Prediction {
            x,
            y,
            width: instance.rect.width(),
            height: instance.rect.height(),
            confidence: instance.confidence,
            class: instance.class_name(&found.profile.names),
            class_id: instance.class_id,
            detection_id: uuid::Uuid::new_v4().to_string(),
            points: outline.transpose()?.map(|points| points.into_iter().map(|[x, y]| Point { x, y }).collect()),
            rle: instance.mask.as_ref().map(|mask| masks::rle(mask, found.size, permit)).transpose()?,
        })
    };
    let predictions = found.instances.iter().map(prediction).collect::<Result<_>>()?;
    Ok(Reply { inference_id: uuid::Uuid::new_v4().to_string(), image: found.size.into(), predictions })
}
