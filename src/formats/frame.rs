//! A video's results: the name of its file, and the JSON line for each frame.

use base64::prelude::{BASE64_STANDARD, Engine};
use seggate_engine::options::{Delivery, Format, Options};
use seggate_engine::pipeline::{Permit, TrackedFrame};
use seggate_vision::error::{Code, Result};
use seggate_vision::{Event, Render, Similarity};
use serde::Serialize;
use serde_json::{Map, Value};

use super::counts::{EventReport, Legend};
use super::json::json_line;
use super::report::{self, Report};

/// What follows the stem in the name of a video's stored result; `None` if these options give no file.
pub fn video_suffix(options: &Options) -> Result<Option<&'static str>> {
    match options.format {
        Format::Json => Ok((options.overlay == Delivery::File).then_some(recording_suffix(options.render))),
        Format::Mot => Ok(Some(".txt")),
        other => Err(Code::BadOption.because(format!("format={other} is for pictures; a video takes json or mot"))),
    }
}

/// A redacted video is named by its render, so that the overlay is not published in its place.
pub fn recording_suffix(render: Render) -> &'static str {
    match render {
        Render::Blur => "-blur.mp4",
        Render::Pixelate => "-pixelate.mp4",
        Render::Fill => "-fill.mp4",
        Render::Overlay | Render::Cutout | Render::Mask => "-seg.mp4",
    }
}

/// A picture's report, with the frame's number and time after `fields`.
pub fn frame_line(
    TrackedFrame { frame, segmentation, timings }: &TrackedFrame,
    events: &[Event],
    inline_png: Option<Vec<u8>>,
    file_id: &str,
    mut fields: Map<String, Value>,
    options: &Options,
    permit: &Permit,
) -> Result<Vec<u8>> {
    let detections = report::detections(segmentation, options, permit)?;
    let process_time = timings.by_name().iter().map(|(_, time)| time).sum();
    let mut report = Report::new(file_id.into(), segmentation, detections, *timings).finish(None, process_time);
    report.overlay_base64 = inline_png.map(|png| BASE64_STANDARD.encode(png));
    fields.insert("frame".into(), frame.index.into());
    fields.insert("time".into(), ((frame.time * 1e6).round() / 1e6).into());
    let legend = Legend { options, classes: segmentation.counted_names() };
    let camera = segmentation.figures().drawn;
    let more = FrameFields {
        fields,
        camera: (camera != Similarity::STILL).then(|| camera.matrix()),
        events: events.iter().map(|event| legend.event(event)).collect(),
    };
    json_line(report, more)
}

/// What a frame's line has beyond a picture's report.
#[derive(Serialize)]
struct FrameFields {
    #[serde(flatten)]
    fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    camera: Option<[[f32; 3]; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    events: Vec<EventReport>,
}
