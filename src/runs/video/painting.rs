//! The work on one frame after its tracks are known: drawing it, and writing its JSON line.

use std::collections::BTreeMap;
use std::sync::Arc;

use seggate_engine::options::{Delivery, Format, Options};
use seggate_engine::pipeline::{Permit, TrackedFrame, VideoJob, timed};
use seggate_vision::codec::Encoding;
use seggate_vision::error::Result;
use seggate_vision::{Fonts, FramePixels, Instance};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};
use tokio::task::block_in_place;

use super::covering::CoveredFrame;
use crate::formats::{Legend, frame_line, from_json, json_line, picture};

/// What is the same for all frames.
pub struct Painter {
    pub job: Arc<VideoJob>,
    pub fonts: Arc<Fonts>,
    pub has_encoder: bool,
    pub file_id: String,
    /// What each line has besides the frame's report; `None` if no lines are wanted.
    pub line_fields: Option<Map<String, Value>>,
}

pub struct PaintedFrame {
    /// Its pixels have been drawn on, if there is a result video.
    pub tracked: TrackedFrame,
    pub line: Option<Vec<u8>>,
    /// With a hiding render, what is to be painted over in place of the frame's own instances.
    pub cover: Option<Vec<Instance>>,
    /// Whether something is hidden in it that the model saw only in other frames.
    pub has_gaps: bool,
}

impl PaintedFrame {
    /// The frame's line, with the counts so far added.
    pub fn line_with_counts(&self, options: &Options) -> Result<Vec<u8>> {
        let (line, found) = (self.line.as_deref().unwrap_or_default(), &self.tracked.segmentation);
        let Some(counts) = &found.counts else { return Ok(line.into()) };
        let counts = Legend { options, classes: found.counted_names() }.counts_so_far(counts);
        block_in_place(|| json_line(from_json::<BTreeMap<&str, &RawValue>>(line)?, json!({"counts": counts})))
    }
}

impl Painter {
    pub fn draws(&self) -> bool {
        self.has_encoder || (self.job.options.format, self.job.options.overlay) == (Format::Json, Delivery::Inline)
    }

    pub async fn paint(self: Arc<Self>, frame: Result<CoveredFrame>) -> Result<PaintedFrame> {
        let frame = frame?;
        let permit = self.job.drawing_permit(frame.tracked.segmentation.size).await?;
        permit.on_worker(move |permit| self.paint_here(frame, permit)).await
    }

    fn paint_here(
        &self,
        CoveredFrame { mut tracked, cover, events }: CoveredFrame,
        permit: &Permit,
    ) -> Result<PaintedFrame> {
        let options = &self.job.options;
        let found = &tracked.segmentation;
        let instances = cover.as_ref().unwrap_or(&found.instances);
        let has_gaps = instances.len() > found.instances.len();
        let mut inline_png = None;
        if self.has_encoder {
            let pixels = Arc::try_unwrap(tracked.frame.pixels)
                .map_or_else(|shared| shared.picture().into_owned(), FramePixels::into_picture);
            let (drawn, time) = timed(|| picture::paint(pixels, instances, found, options, &self.fonts, permit))?;
            tracked.frame.pixels = FramePixels::Rgb(drawn).into();
            tracked.timings.render = time;
        } else if self.draws() {
            let pixels = tracked.frame.pixels.picture().into_owned();
            let (png, time) =
                timed(|| picture::render(pixels, Encoding::Png, instances, found, options, &self.fonts, permit))?;
            inline_png = Some(png);
            tracked.timings.render = time;
        }
        let line = |fields| frame_line(&tracked, &events, inline_png, &self.file_id, fields, options, permit);
        let line = self.line_fields.clone().map(line).transpose()?;
        Ok(PaintedFrame { tracked, line, cover, has_gaps })
    }
}
