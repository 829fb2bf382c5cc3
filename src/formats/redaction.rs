//! A picture or a video with its objects hidden, in its own format. Whatever may have gone unhidden is an error.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryStreamExt;

use super::picture::{kept, style};
use crate::codec::{self, Redacted};
use crate::error::{Code, Error, Result};
use crate::options::Options;
use crate::pipeline::{Outcome, Permit, Segmentation, VideoJob};
use crate::video::{Clip, Encoder, Ffmpeg, Frame, Frames, Tones};
use crate::vision::{self, Fonts, Instance, Picture, TrackBuffer};
use crate::warning::Warning;

#[derive(Clone)]
pub struct Painter {
    pub options: Arc<Options>,
    pub fonts: Arc<Fonts>,
}

/// What was done to a file.
#[derive(Default, serde::Serialize)]
pub struct Summary {
    /// In a video, these are added up over its frames.
    detections: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    frames: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

impl Painter {
    /// `outcome` is that of `original`, with its pixels.
    pub async fn picture(self, original: Bytes, outcome: Outcome) -> Result<(Vec<u8>, Summary)> {
        let Outcome { segmentation: found, picture, permit, .. } = outcome;
        let mut summary = Summary::default();
        summary.add(&found)?;
        let picture = kept(picture)?;
        let rewrite = move |permit: &Permit| {
            let picture = self.paint(picture, &found.instances, &found, permit)?;
            let redacted = Redacted { picture, instances: &found.instances, margin: self.options.margin };
            codec::rewrite(&original, redacted, self.options.quality as u8)
        };
        Ok((permit.on_worker(rewrite).await?, summary))
    }

    /// A frame can be painted only once the next few seconds are known, and their pixels could take gigabytes. So the
    /// clip is decoded twice at once: for the model, and that far behind it, for painting.
    pub async fn video(
        self,
        job: &Arc<VideoJob>,
        ffmpeg: &Ffmpeg,
        clip: &Clip,
        mut encoder: Encoder,
    ) -> Result<Summary> {
        let for_model = Frames::of(ffmpeg, clip, Tones::Ordinary).await?;
        let mut for_painting = Frames::of(ffmpeg, clip, Tones::AsRecorded).await?.stream;
        let mut tracked_frames = job.run(for_model.stream).await?;
        let mut buffer = TrackBuffer::default();
        let mut summary = Summary::default();
        let mut next = tracked_frames.try_next().await?;
        while let Some(tracked) = next {
            let found = tracked.segmentation;
            summary.add(&found)?;
            summary.frames = Some(tracked.frame.index + 1);
            let tracks = found.tracks.as_deref().unwrap_or_default();
            buffer.add(tracked.frame.index, tracked.frame.time, &found.instances, tracks);
            drop(tracked.frame);

            next = tracked_frames.try_next().await?;
            while let Some(buffered) = buffer.next(next.is_none()) {
                let is_same = |frame: &Frame| (frame.time, frame.picture.size()) == (buffered.time, found.size);
                let mut frame = for_painting.try_next().await?.filter(is_same).ok_or_else(out_of_step)?;
                let cover = vision::cover(&buffered, found.size);
                let (painter, found, picture) = (self.clone(), Arc::clone(&found), Arc::unwrap_or_clone(frame.picture));
                let painting = job.on_worker(found.size, move |permit| painter.paint(picture, &cover, &found, permit));
                frame.picture = painting.await?.into();
                encoder.write(&frame).await?;
            }
        }
        if for_painting.try_next().await?.is_some() {
            return Err(out_of_step());
        }
        encoder.finish().await?;
        summary.warnings.append(&mut for_model.warnings.lock());
        Ok(summary)
    }

    fn paint(&self, picture: Picture, cover: &[Instance], found: &Segmentation, permit: &Permit) -> Result<Picture> {
        let style = style(found, &self.options, &self.fonts);
        vision::draw_frame(picture, cover, self.options.render, &style, &|| permit.go_on())
    }
}

impl Summary {
    fn add(&mut self, found: &Segmentation) -> Result<()> {
        if found.truncated {
            return Err(Code::UnsupportedPicture.because(format!(
                "it has more than the {} objects that were kept (--max-det, or the model's own cap), so some would show",
                found.instances.len()
            )));
        }
        self.detections += found.instances.len();
        for warning in &found.warnings {
            if self.warnings.iter().all(|known| known.code != warning.code) {
                self.warnings.push(warning.clone());
            }
        }
        Ok(())
    }
}

fn out_of_step() -> Error {
    Code::DamagedVideo.because("the video gave other frames when it was read again; is it still being written?")
}
