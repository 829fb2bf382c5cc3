//! A camera's latest frame, which is drawn only when a snapshot or a recording needs it.

use std::sync::Arc;

use seggate_engine::pipeline::{Frame, Permit, Segmentation, VideoJob};
use seggate_vision::codec::{self, Encoding};
use seggate_vision::error::Result;
use seggate_vision::{Fonts, FramePixels, Instance, Picture};

use crate::events::Totals;
use crate::formats::picture;

pub struct Latest {
    pub job: Arc<VideoJob>,
    pub fonts: Arc<Fonts>,
    /// As the camera has sent it, with nothing hidden.
    pub(super) frame: Frame,
    pub found: Arc<Segmentation>,
    /// With a hiding render, what is painted over in place of the frame's own instances.
    pub cover: Option<Vec<Instance>>,
}

impl Latest {
    /// With no totals, the lines and zones are not drawn. What a zone hides stays hidden.
    pub async fn jpeg(self: Arc<Self>, today: Option<Totals>) -> Result<Vec<u8>> {
        let permit = self.job.drawing_permit(self.found.size).await?;
        let encoding = Encoding::Jpeg(self.job.options.quality as u8);
        permit.on_worker(move |permit| codec::encode(self.draw(today.as_ref(), permit)?.into(), encoding, None)).await
    }

    pub async fn drawn(self: Arc<Self>, today: Totals) -> Result<Frame> {
        let permit = self.job.drawing_permit(self.found.size).await?;
        let draw = move |permit: &Permit| {
            Ok(Frame { pixels: FramePixels::Rgb(self.draw(Some(&today), permit)?).into(), ..self.frame.clone() })
        };
        permit.on_worker(draw).await
    }

    /// The lines and zones are labelled with the day's totals, as in the camera's state.
    fn draw(&self, today: Option<&Totals>, permit: &Permit) -> Result<Picture> {
        let options = &self.job.options;
        let mut found = Segmentation::clone(&self.found);
        found.counts = found.counts.filter(|_| today.is_some());
        if let Some((counts, today)) = found.counts.as_mut().zip(today) {
            for (line, by_class) in options.line.iter().zip(&mut counts.lines) {
                *by_class =
                    today.lines.get(&line.name).map(|all| (0, [all.to_right, all.to_left])).into_iter().collect();
            }
            for (zone, counts) in options.zone.iter().zip(&mut counts.zones) {
                counts.entries = today.zones.get(&zone.name).map(|all| (0, all.entered)).into_iter().collect();
            }
        }
        let instances = self.cover.as_ref().unwrap_or(&found.instances);
        picture::paint(self.frame.pixels.picture().into_owned(), instances, &found, options, &self.fonts, permit)
    }
}
