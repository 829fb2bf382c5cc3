//! What the handlers share.

use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;
use url::Url;

use super::metrics::Metrics;
use super::transfer::Transfers;
use crate::error::Result;
use crate::formats::to_json;
use crate::pipeline::{Input, Job, Needs, Outcome, Permit, Pipeline, Segmentation, timed};
use crate::storage::{Downloads, Folders, LabelStudioFiles};
use crate::video::Ffmpeg;
use crate::vision::Fonts;

pub struct Service {
    pub pipeline: Arc<Pipeline>,
    pub fonts: Arc<Fonts>,
    pub folders: Arc<Folders>,
    pub downloads: Downloads,
    pub label_studio: LabelStudioFiles,
    pub metrics: Metrics,
    pub incoming: Transfers,
    pub outgoing: Transfers,
    pub ffmpeg: Ffmpeg,
    /// The limit for an uploaded video.
    pub max_video_bytes: u64,
    /// The operator's word on the path under which a proxy offers the gateway.
    pub prefix: Option<String>,
}

impl Service {
    /// Fetches a picture by the rules for `url=`.
    pub(super) async fn download(&self, url: Url) -> Result<Bytes> {
        let mut intake = self.pipeline.intake();
        let file = self.downloads.fetch(url, None, |length| intake.grow_to(length)).await?;
        Ok(intake.finish(file))
    }

    /// Segments a picture for another tool's client, and gives the JSON of what `translate` makes of it.
    pub(super) async fn translated<T: Serialize>(
        &self,
        job: &Job,
        file: Bytes,
        request_id: &str,
        translate: impl FnOnce(&Segmentation, &Permit) -> Result<T> + Send + 'static,
    ) -> Result<Bytes> {
        let needs = Needs { masks: true, pixels: false };
        let Outcome { segmentation, mut timings, permit, .. } = job.run(Input::Bytes(file), needs, request_id).await?;
        let found = Arc::clone(&segmentation);
        let (json, writing) = permit.on_worker(move |permit| timed(|| to_json(&translate(&found, permit)?))).await?;
        timings.postprocess += writing;
        self.metrics.observe_picture(&segmentation, timings);
        // These formats have no place for them.
        segmentation.warnings.iter().for_each(|warning| tracing::warn!(request_id, "{}", warning.message));
        Ok(permit.attach(json))
    }
}
