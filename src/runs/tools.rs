//! What all runs of a process share.

use std::sync::Arc;

use seggate_engine::options::Options;
use seggate_engine::pipeline::{Outcome, Segmentation, Segmenter, Timings};
use seggate_vision::Fonts;
use seggate_vision::error::Result;

use crate::formats::{ResultWriter, Written};
use crate::video::Ffmpeg;

#[derive(Clone)]
pub struct Tools {
    pub segmenter: Arc<Segmenter>,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    /// A server counts each picture, frame and raster in its metrics.
    pub meter: Option<Arc<dyn Meter>>,
}

pub trait Meter: Send + Sync {
    fn observe_picture(&self, found: &Segmentation, timings: Timings);

    /// `outcome` is `done`, `failed` or `handed_back`.
    fn observe_job(&self, outcome: &'static str);
}

impl Tools {
    /// Draws and serialises one picture's result.
    pub async fn write(&self, outcome: Outcome, options: &Options, file_id: String) -> Result<Written> {
        let found = Arc::clone(&outcome.segmentation);
        let written =
            ResultWriter { options: options.clone(), fonts: Arc::clone(&self.fonts), file_id }.write(outcome).await?;
        self.meter.iter().for_each(|meter| meter.observe_picture(&found, written.timings));
        Ok(written)
    }
}
