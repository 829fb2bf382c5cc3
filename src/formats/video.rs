//! What is made of a video's frames: a JSON line for each, and the result video or the tracks.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Map, Value};
use tokio_util::task::AbortOnDropHandle;

use super::json::json_line;
use super::mot::Mot;
use super::picture;
use super::report::{self, Report};
use crate::codec::Encoding;
use crate::error::{Code, Result};
use crate::options::{Delivery, Format, Options};
use crate::pipeline::{Permit, Segmentation, Timings, TrackedFrame, VideoJob, timed};
use crate::video::{Encoder, Frame};
use crate::vision::{self, Fonts, Picture};

/// One frame is drawn while the one before it is handed to the encoder.
const FRAMES_BEING_DRAWN: usize = 2;

/// What follows the stem in the name of a video's stored result; `None` if these options give no file.
pub fn video_suffix(options: &Options) -> Result<Option<&'static str>> {
    match options.format {
        Format::Json => Ok((options.overlay == Delivery::File).then_some("-seg.mp4")),
        Format::Mot => Ok(Some(".txt")),
        other => Err(Code::BadOption.because(format!("format={other} is for pictures; a video takes json or mot"))),
    }
}

pub struct VideoWriter {
    frames: BoxStream<'static, Result<(TrackedFrame, Vec<u8>)>>,
    encoder: Option<Encoder>,
    mot: Option<Mot>,
    pub frames_done: u64,
}

pub struct FrameText {
    pub line: Vec<u8>,
    /// With `format=mot`, the rows that this frame has made certain.
    pub mot_rows: String,
    pub found: Arc<Segmentation>,
    pub timings: Timings,
}

/// What is the same for all frames.
struct Template {
    job: Arc<VideoJob>,
    fonts: Arc<Fonts>,
    file_id: String,
    more_fields: Map<String, Value>,
    has_encoder: bool,
}

impl VideoWriter {
    /// Each line gets `more_fields` too. The frames are drawn only if there is an `encoder` to take them.
    pub async fn start(
        job: Arc<VideoJob>,
        frames: BoxStream<'static, Result<Frame>>,
        encoder: Option<Encoder>,
        fonts: Arc<Fonts>,
        file_id: String,
        more_fields: Map<String, Value>,
    ) -> Result<Self> {
        let tracked = job.run(frames).await?;
        let mot = (job.options.format == Format::Mot).then(Mot::default);
        let template = Arc::new(Template { job, fonts, file_id, more_fields, has_encoder: encoder.is_some() });
        let write = move |tracked: Result<TrackedFrame>| {
            let task = AbortOnDropHandle::new(tokio::spawn(Arc::clone(&template).write_on_worker(tracked)));
            async { task.await? }
        };
        Ok(Self { frames: tracked.map(write).buffered(FRAMES_BEING_DRAWN).boxed(), encoder, mot, frames_done: 0 })
    }

    /// Gives `None` after the last frame.
    pub async fn next(&mut self) -> Result<Option<FrameText>> {
        let Some((tracked, line)) = self.frames.try_next().await? else { return Ok(None) };
        if let Some(encoder) = &mut self.encoder {
            encoder.write(&tracked.frame).await?;
        }
        let mot_rows = self.mot.as_mut().map_or_else(String::new, |mot| {
            mot.add(&tracked);
            mot.rows(false)
        });
        self.frames_done += 1;
        Ok(Some(FrameText { line, mot_rows, found: tracked.segmentation, timings: tracked.timings }))
    }

    /// Completes the result video, and gives the last rows of `format=mot`.
    pub async fn finish(self) -> Result<String> {
        if let Some(encoder) = self.encoder {
            encoder.finish().await?;
        }
        Ok(self.mot.map_or_else(String::new, |mut mot| mot.rows(true)))
    }
}

impl Template {
    async fn write_on_worker(self: Arc<Self>, tracked: Result<TrackedFrame>) -> Result<(TrackedFrame, Vec<u8>)> {
        let tracked = tracked?;
        let job = Arc::clone(&self.job);
        job.on_worker(tracked.segmentation.size, move |permit| self.write(tracked, permit)).await
    }

    /// Gives the frame back with its picture drawn on, and its line.
    fn write(&self, mut tracked: TrackedFrame, permit: &Permit) -> Result<(TrackedFrame, Vec<u8>)> {
        let options = &self.job.options;
        let found = Arc::clone(&tracked.segmentation);
        let mut inline_png = None;
        if self.has_encoder {
            let style = picture::style(&found, options, &self.fonts);
            let picture = Arc::unwrap_or_clone(tracked.frame.picture);
            let draw = || vision::draw_frame(picture, &found.instances, options.render, &style, &|| permit.go_on());
            let (drawn, render) = timed(draw)?;
            (tracked.frame.picture, tracked.timings.render) = (drawn.into(), render);
        } else if (options.format, options.overlay) == (Format::Json, Delivery::Inline) {
            let picture = Picture::clone(&tracked.frame.picture);
            let (png, render) =
                timed(|| picture::render(picture, Encoding::Png, &found, options, &self.fonts, permit))?;
            (inline_png, tracked.timings.render) = (Some(png), render);
        }

        let detections = report::detections(&found, options, permit)?;
        let process_time = tracked.timings.by_name().iter().map(|(_, time)| time).sum();
        let mut report =
            Report::new(self.file_id.clone(), &found, detections, tracked.timings).finish(None, process_time);
        report.overlay_base64 = inline_png.map(|png| BASE64_STANDARD.encode(png));
        let mut fields = self.more_fields.clone();
        fields.insert("frame".into(), tracked.frame.index.into());
        fields.insert("time".into(), ((tracked.frame.time * 1e6).round() / 1e6).into());
        Ok((tracked, json_line(report, fields)?))
    }
}
