//! The one wiring of a video: decode, segment and track, cover, count, paint, and then the encoder and a sink.

use std::sync::Arc;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use seggate_engine::options::{Format, Options};
use seggate_engine::pipeline::{TrackMemory, VideoJob};
use seggate_engine::tasks::stopped;
use seggate_vision::Fonts;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::warning::{self, Warning};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tokio::task::block_in_place;
use tokio_util::task::AbortOnDropHandle;

use super::count_log::CountLog;
use super::counting::{Counted, Counting};
use super::covering::{CoveredFrame, covered, covered_live};
use super::painting::{PaintedFrame, Painter};
use crate::formats::Mot;
use crate::runs::tools::Meter;
use crate::video::{Clip, Encoder, Excerpt, Ffmpeg, Frames, Tones};

pub struct Video {
    pub job: Arc<VideoJob>,
    pub ffmpeg: Ffmpeg,
    pub fonts: Arc<Fonts>,
    pub meter: Option<Arc<dyn Meter>>,
    pub footage: Footage,
    /// This writes the result video, if there is to be one.
    pub encoder: Option<Encoder>,
    /// Whether the sink may draw a frame later, as for a snapshot, and so needs to know what to hide in it.
    pub is_drawn_later: bool,
    pub file_id: String,
    /// What each frame's line has besides its report; `None` if no lines are wanted.
    pub line_fields: Option<Map<String, Value>>,
    /// Without one, nothing is counted.
    pub count_log: Option<CountLog>,
}

pub enum Footage {
    File(Box<Clip>),
    Live(Frames),
}

/// Takes a video's frames in their order. It holds no permit, so it may wait for a disk or a client.
pub trait FrameSink {
    type Error: From<Error>;

    async fn frame(&mut self, frame: PaintedFrame) -> Result<(), Self::Error>;

    /// With `format=mot`, the rows that have become certain.
    async fn mot_rows(&mut self, _: String) -> Result<(), Self::Error> {
        Ok(())
    }
}

#[derive(Default, Serialize)]
pub struct VideoSummary {
    /// These are added up over the frames.
    pub detections: usize,
    pub frames: u64,
    /// The revision that has answered the last frame.
    #[serde(skip)]
    pub revision: Option<String>,
    /// The first of each kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub counted: Option<Counted>,
}

impl VideoSummary {
    /// What a client gets after the frames' lines, before the links to stored results are filled in.
    pub fn last_line(self) -> Value {
        let mut last = json!({"done": true, "frames": self.frames, "revision": self.revision, "overlay_url": null});
        if let Some(counted) = self.counted {
            last["counts"] = json!(counted.counts);
            if !counted.last_events.is_empty() {
                last["events"] = json!(counted.last_events);
            }
        }
        if !self.warnings.is_empty() {
            last["warnings"] = json!(self.warnings);
        }
        last
    }
}

/// Where the painted frames go.
struct Destinations<'a, K> {
    encoder: Option<Encoder>,
    mot: Option<(Mot, TrackMemory)>,
    counting: Option<Arc<Counting>>,
    meter: Option<Arc<dyn Meter>>,
    sink: &'a mut K,
    summary: VideoSummary,
}

impl Video {
    /// The result video is whole if this succeeds. That of a live stream is also completed after an error, because it
    /// cannot be made again.
    pub async fn run<K: FrameSink>(self, sink: &mut K) -> Result<VideoSummary, K::Error> {
        let Self { job, ffmpeg, fonts, meter, footage, encoder, is_drawn_later, file_id, line_fields, count_log } =
            self;
        let Options { start, end, every, .. } = job.options;
        let excerpt = Excerpt { start: start.unwrap_or(0.0), end, every: every as u64 };
        let encoder = encoder.map(|encoder| encoder.of_excerpt(excerpt));
        let painter = Painter { job: Arc::clone(&job), fonts, has_encoder: encoder.is_some(), file_id, line_fields };
        let faint = job.options.faint_alpha();
        let (for_model, clip) = match footage {
            Footage::File(clip) => (Frames::of(&ffmpeg, &clip, Tones::Ordinary, faint).await?, Some(clip)),
            Footage::Live(frames) => (frames, None),
        };
        let for_model = excerpt.of(for_model);
        let (tracked, painted_at_once) = job.run(for_model.stream, clip.is_none()).await?;
        let mut frames = match &clip {
            _ if !(job.options.hides() && (painter.draws() || is_drawn_later)) => {
                tracked.map_ok(|tracked| CoveredFrame::new(tracked, None)).boxed()
            }
            None => covered_live(tracked, job.track_memory()),
            Some(clip) => {
                let tones = encoder.as_ref().map_or(Tones::Ordinary, Encoder::tones);
                covered(tracked, excerpt.of(Frames::of(&ffmpeg, clip, tones, faint).await?).stream, job.track_memory())
            }
        };

        let counting = count_log.filter(|_| job.options.counts()).map(|log| Counting::new(&job, log));
        if let Some(counting) = &counting {
            frames = Arc::clone(counting).count(frames);
        }

        let mut destinations = Destinations {
            encoder,
            counting,
            mot: (job.options.format == Format::Mot).then(|| (Mot::default(), job.track_memory())),
            meter,
            sink,
            summary: VideoSummary::default(),
        };
        if let Err(error) = destinations.take_all(frames, painter.into(), painted_at_once).await {
            if clip.is_none() && destinations.summary.frames > 0 {
                _ = destinations.finish().await;
            }
            return Err(error);
        }
        if clip.is_some() && destinations.summary.frames == 0 {
            return Err(Code::BadOption.because("the video has no frame from start to end").into());
        }
        let mut summary = destinations.finish().await?;
        for Warning { code, message } in warning::add_new(&mut summary.warnings, for_model.warnings.lock().clone()) {
            tracing::warn!(code, "{message}");
        }
        Ok(summary)
    }
}

impl<K: FrameSink> Destinations<'_, K> {
    async fn take_all(
        &mut self,
        frames: BoxStream<'static, Result<CoveredFrame>>,
        painter: Arc<Painter>,
        painted_at_once: usize,
    ) -> Result<(), K::Error> {
        let paint = move |frame| {
            let task = AbortOnDropHandle::new(tokio::spawn(Arc::clone(&painter).paint(frame)));
            async { task.await.map_err(stopped)? }
        };
        let mut painted = frames.map(paint).buffered(painted_at_once).boxed();
        while let Some(painted) = painted.try_next().await? {
            let tracked = &painted.tracked;
            if let Some(encoder) = &mut self.encoder {
                encoder.write(&tracked.frame).await?;
            }
            self.meter.iter().for_each(|meter| meter.observe_picture(&tracked.segmentation, tracked.timings));
            self.summary.frames += 1;
            self.summary.revision = Some(tracked.segmentation.revision().into());
            self.summary.detections += tracked.segmentation.instances.len();
            warning::add_new(&mut self.summary.warnings, tracked.segmentation.warnings.clone());
            if let Some((mot, memory)) = &mut self.mot {
                mot.add(tracked);
                memory.grow_to(mot.byte_size()).await?;
            }
            self.sink.frame(painted).await?;
            if let Some((mot, _)) = &mut self.mot {
                self.sink.mot_rows(mot.rows(false)).await?;
            }
        }
        Ok(())
    }

    async fn finish(mut self) -> Result<VideoSummary, K::Error> {
        // A live stream's counts and its recording are each completed, even if the other fails.
        let has_frames = self.summary.frames > 0;
        let counted = self.counting.filter(|_| has_frames).map(|counting| block_in_place(|| counting.finish()));
        if let Some(encoder) = self.encoder {
            encoder.finish().await?;
        }
        self.summary.counted = counted.transpose()?;
        if let Some((mut mot, _)) = self.mot {
            self.sink.mot_rows(mot.rows(true)).await?;
        }
        Ok(self.summary)
    }
}
