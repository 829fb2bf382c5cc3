//! The result for one picture or frame, which is drawn only if its owner asks.

use std::sync::Arc;

use seggate_engine::options::Options;
use seggate_engine::pipeline::{Permit, RetryPolicy, Runner, Segmentation};
use seggate_vision::codec::{self, Encoding};
use seggate_vision::error::Result;
use seggate_vision::{Drawing, FramePixels, Instance, Picture};

use crate::formats::picture;
use crate::runs::tools::Tools;

/// The name that the log and a model server get for these runs.
pub const REQUEST_ID: &str = "library";

pub struct Found {
    pub segmentation: Arc<Segmentation>,
    /// The HTTP reply with no overlay, or a frame's line, as JSON.
    pub report: Vec<u8>,
    pub(super) pixels: Pixels,
    /// With a hiding render, what is painted over in a frame in place of its own instances.
    pub(super) cover: Option<Vec<Instance>>,
    pub(super) options: Arc<Options>,
    pub(super) tools: Tools,
}

pub(super) enum Pixels {
    Still(Arc<Picture>),
    Frame(Arc<FramePixels>),
}

impl Found {
    /// The picture, drawn with the call's render.
    pub async fn drawn(self: Arc<Self>) -> Result<Picture> {
        let segmenter = &self.tools.segmenter;
        let retry = RetryPolicy::for_long_run(&segmenter.limits);
        let runner = Runner::open(segmenter, Options::clone(&self.options), retry, REQUEST_ID)?;
        let permit = runner.drawing_permit(self.segmentation.size).await?;
        let draw = move |permit: &Permit| {
            let Self { segmentation: found, cover, options, tools, .. } = &*self;
            let instances = cover.as_ref().unwrap_or(&found.instances);
            picture::paint(self.original(), instances, found, options, &tools.fonts, permit)
        };
        permit.on_worker(draw).await
    }

    /// The drawn picture as a JPEG that is small enough to be one of many in a notebook.
    pub async fn preview(self: Arc<Self>) -> Result<Vec<u8>> {
        let drawing = Drawing::from(Arc::clone(&self).drawn().await?);
        let icc_profile = self.segmentation.icc_profile.clone();
        let encode = move || codec::encode(drawing.shrunk_to(1024), Encoding::Jpeg(85), icc_profile.as_deref());
        self.tools.segmenter.on_worker(encode).await
    }

    /// The picture with nothing drawn on it, unless the call's render hides. Then nothing of the original is given out.
    pub async fn undrawn(self: Arc<Self>) -> Result<Picture> {
        if self.options.hides() { self.drawn().await } else { Ok(self.original()) }
    }

    fn original(&self) -> Picture {
        match &self.pixels {
            Pixels::Still(picture) => Picture::clone(picture),
            Pixels::Frame(frame) => frame.picture().into_owned(),
        }
    }
}
