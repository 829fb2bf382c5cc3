//! The JSON that answers an inference.

use std::time::Duration;

use seggate_engine::options::{Masks, Options};
use seggate_engine::pipeline::{Permit, Segmentation, Timings};
use seggate_vision::error::Result;
use seggate_vision::warning::Warning;
use seggate_vision::{Instance, Polygon, Rect, Size};
use serde::Serialize;
use utoipa::ToSchema;

use super::counts::{CountsReport, Legend};
use super::json::WarningSchema;
use super::masks::{self, Rle};
use super::size::ObjectSize;

#[derive(Serialize, ToSchema)]
pub struct Report {
    request_info: RequestInfo,
    model: ModelVersion,
    image: Dimensions,
    /// How many tiles the model was shown besides the whole picture. Present only for a tiled picture.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    tiles: Option<usize>,
    /// Best confidence first.
    detections: Vec<Detection>,
    /// What each `zone` holds. Present only if one is given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    counts: Option<CountsReport>,
    /// Whether a cap dropped detections that passed the threshold.
    truncated: bool,
    /// Where the result picture is stored; null unless `overlay=file`.
    #[schema(required, example = "/outputs/test-seg.png")]
    overlay_url: Option<String>,
    /// The result picture as a PNG, with `overlay=inline`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub(super) overlay_base64: Option<String>,
    timings_ms: TimingsMs,
    /// Present only when there is one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    #[schema(value_type = Vec<WarningSchema>)]
    pub warnings: Vec<Warning>,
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
    /// The revision that has answered, as `/models` names it. The header `X-Seggate-Revision` has it too.
    revision: String,
}

/// In pixels.
#[derive(Serialize, ToSchema)]
pub struct Dimensions {
    width: u32,
    height: u32,
}

#[derive(Serialize, ToSchema)]
pub struct Detection {
    class_id: usize,
    class_name: String,
    confidence: f32,
    r#box: Corners,
    /// Only in a video. It is null until the object's track is confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<u64>)]
    track_id: Option<Option<u64>>,
    /// With `masks`, unless the model only detects.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    mask: Option<Mask>,
    /// With `measure` or `pixel_size`, unless the model only detects or the mask is empty.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub size: Option<ObjectSize>,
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

#[derive(Serialize, ToSchema)]
struct TimingsMs {
    decode: f64,
    preprocess: f64,
    inference: f64,
    postprocess: f64,
    render: f64,
}

impl Report {
    pub fn new(file_id: String, found: &Segmentation, detections: Vec<Detection>, timings: Timings) -> Self {
        Self {
            request_info: RequestInfo { file_id, process_time: 0.0 },
            model: ModelVersion {
                name: found.model.clone(),
                version: found.version.clone(),
                revision: found.revision().into(),
            },
            image: found.size.into(),
            tiles: (found.tiles > 0).then_some(found.tiles),
            detections,
            counts: None,
            truncated: found.truncated,
            overlay_url: None,
            overlay_base64: None,
            timings_ms: timings.into(),
            warnings: found.warnings.clone(),
        }
    }

    /// Adds a still picture's counts, if it has any.
    pub(super) fn with_counts(self, found: &Segmentation, options: &Options) -> Self {
        let legend = Legend { options, classes: found.names() };
        Self { counts: found.counts.as_ref().map(|counts| legend.counts(counts)), ..self }
    }

    /// Whether its JSON can be megabytes long.
    pub fn is_large(&self) -> bool {
        self.overlay_base64.is_some()
            || self.detections.len() > 300
            || self.detections.iter().any(|found| found.mask.is_some())
    }

    pub fn revision(&self) -> &str {
        &self.model.revision
    }

    pub fn warn(&mut self, warning: Warning) {
        self.warnings.push(warning);
    }

    /// Adds what is known only once the result has been stored.
    pub fn finish(mut self, overlay_url: Option<String>, process_time: Duration) -> Self {
        self.request_info.process_time = process_time.as_micros() as f64 / 1e6;
        Self { overlay_url, ..self }
    }
}

pub fn detections(found: &Segmentation, options: &Options, permit: &Permit) -> Result<Vec<Detection>> {
    let detection = |(index, instance): (usize, &Instance)| {
        let mask = match (&instance.mask, options.masks) {
            (None, _) | (_, Masks::None) => None,
            (Some(mask), Masks::Rle) => {
                Some(Mask { area: mask.area(), rle: Some(masks::rle(mask, found.size, permit)?), polygons: None })
            }
            (Some(mask), Masks::Polygon) => {
                let polygons = masks::polygons(mask, options.simplify, permit)?;
                Some(Mask { area: mask.area(), rle: None, polygons: Some(polygons) })
            }
        };
        let Rect { x1, y1, x2, y2 } = instance.rect;
        Ok(Detection {
            class_id: instance.class_id,
            class_name: instance.class_name(found.names()),
            confidence: instance.confidence,
            r#box: Corners { x1, y1, x2, y2 },
            track_id: found.tracks().map(|tracks| tracks.get(index).and_then(|track| track.id)),
            mask,
            size: found.measure(instance, options).map(ObjectSize::from),
        })
    };
    found.instances.iter().enumerate().map(detection).collect()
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
