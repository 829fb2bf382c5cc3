//! The JSON that answers an inference.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use utoipa::ToSchema;

use super::outputs;
use crate::pipeline::{Instance, Masks, Outcome, Rendered, Shape, Timings};
use crate::vision::{Polygon, Rect, Size};

#[derive(Serialize, ToSchema)]
pub struct Report {
    request_info: RequestInfo,
    model: ModelVersion,
    image: Dimensions,
    /// Best confidence first.
    detections: Vec<Detection>,
    /// Whether a cap dropped detections that passed the threshold.
    truncated: bool,
    /// Where the result picture is stored; null unless `overlay=file`.
    #[schema(required, example = "/outputs/test-seg.png")]
    overlay_url: Option<String>,
    /// The result picture as a PNG, with `overlay=inline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    overlay_base64: Option<String>,
    timings_ms: TimingsMs,
}

#[derive(Serialize, ToSchema)]
struct RequestInfo {
    /// As it was given; for an upload, the file's name or `upload`.
    file_id: String,
    /// In seconds.
    process_time: f64,
}

#[derive(Serialize, ToSchema)]
struct ModelVersion {
    name: String,
    version: String,
}

/// In pixels.
#[derive(Serialize, ToSchema)]
pub struct Dimensions {
    width: u32,
    height: u32,
}

#[derive(Serialize, ToSchema)]
struct Detection {
    class_id: usize,
    class_name: String,
    confidence: f32,
    r#box: Corners,
    /// With `masks`, unless the model only detects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    mask: Option<Mask>,
}

/// In pixels of the upright original picture.
#[derive(Serialize, ToSchema)]
struct Corners {
    x1: f32,
    y1: f32,
    x2: f32,
    y2: f32,
}

#[derive(Serialize, ToSchema)]
struct Mask {
    /// In pixels.
    area: u64,
    /// With `masks=rle`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    rle: Option<Rle>,
    /// With `masks=polygon`: each polygon is an outer ring and then its holes, each a closed list of `[x, y]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false, value_type = Option<Vec<Vec<Vec<Vec<u32>>>>>)]
    polygons: Option<Vec<Polygon>>,
}

/// COCO's compressed run-length encoding, as pycocotools reads it.
#[derive(Serialize, ToSchema)]
pub struct Rle {
    /// Height, then width.
    size: [u32; 2],
    counts: String,
}

impl Rle {
    pub fn new(counts: String, picture: Size) -> Self {
        Self { size: [picture.height, picture.width], counts }
    }
}

#[derive(Serialize, ToSchema)]
struct TimingsMs {
    decode: f64,
    preprocess: f64,
    inference: f64,
    postprocess: f64,
    render: f64,
}

impl Report {
    /// Takes the masks and the picture out of `outcome`, which goes on counting their memory.
    pub fn new(outcome: &mut Outcome, masks: Masks, file_id: String, elapsed: Duration) -> Self {
        let (overlay_url, overlay_base64) = match std::mem::take(&mut outcome.picture) {
            Rendered::Nothing => (None, None),
            Rendered::Stored(name) => (Some(outputs::url(&name)), None),
            Rendered::Encoded(png) => (None, Some(BASE64_STANDARD.encode(png))),
        };
        Self {
            request_info: RequestInfo { file_id, process_time: elapsed.as_micros() as f64 / 1e6 },
            model: ModelVersion { name: outcome.model.clone(), version: outcome.version.clone() },
            image: outcome.size.into(),
            detections: outcome
                .instances
                .drain(..)
                .map(|instance| Detection::new(instance, masks, outcome.size))
                .collect(),
            truncated: outcome.truncated,
            overlay_url,
            overlay_base64,
            timings_ms: outcome.timings.into(),
        }
    }
}

impl Detection {
    fn new(Instance { class_id, class_name, confidence, rect, mask }: Instance, masks: Masks, size: Size) -> Self {
        let Rect { x1, y1, x2, y2 } = rect;
        let mask = mask.and_then(|Shape { area, rle, polygons }| match masks {
            Masks::None => None,
            Masks::Rle => Some(Mask { area, rle: Some(Rle::new(rle, size)), polygons: None }),
            Masks::Polygon => Some(Mask { area, rle: None, polygons: Some(polygons) }),
        });
        Self { class_id, class_name, confidence, r#box: Corners { x1, y1, x2, y2 }, mask }
    }
}

impl From<Size> for Dimensions {
    fn from(Size { width, height }: Size) -> Self {
        Self { width, height }
    }
}

impl From<Timings> for TimingsMs {
    fn from(Timings { decode, preprocess, inference, postprocess, render, .. }: Timings) -> Self {
        let [decode, preprocess, inference, postprocess, render] =
            [decode, preprocess, inference, postprocess, render].map(|time| time.as_micros() as f64 / 1e3);
        Self { decode, preprocess, inference, postprocess, render }
    }
}
