//! One request, which may be any number of pictures: load, admit, decode, infer each window, merge.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::admission::QueueSlot;
use super::input::{Input, PictureFile};
use super::memory::{self, Needs};
use super::outcome::{Outcome, Segmentation, Timings, timed};
use super::permit::Permit;
use super::shared::Pipeline;
use crate::backend::{Call, Reply};
use crate::error::Result;
use crate::models::{Model, Profile};
use crate::options::Options;
use crate::tensor::Tensor;
use crate::vision::{self, Decoded, Detections, Filter, Header, Levels, Picture, Placement, Window};

/// How many of a picture's windows are at the model at once. Memory is reserved for that many.
const WINDOWS_IN_FLIGHT: usize = 1;

/// A request's model and options, and its one slot in the queue.
pub struct Job {
    pipeline: Arc<Pipeline>,
    model: Arc<Model>,
    options: Options,
    slot: Arc<QueueSlot>,
}

/// One picture with one version of the model, once it has been admitted.
struct Attempt<'a> {
    request_id: &'a str,
    profile: Arc<Profile>,
    filter: Filter,
    permit: Arc<Permit>,
}

/// What the model found in one window.
struct WindowResult {
    detections: Detections,
    version: String,
    timings: Timings,
}

impl Job {
    /// Fails at once if the queue is full.
    pub fn open(pipeline: &Arc<Pipeline>, options: Options) -> Result<Self> {
        let model = Arc::clone(pipeline.catalog.find(options.model.as_deref())?);
        Ok(Self { pipeline: Arc::clone(pipeline), model, options, slot: pipeline.admission.join_queue()? })
    }

    /// Segments one picture, which has a deadline of its own. Any number may be run, one by one or together.
    /// Dropping the future abandons the picture at its next stage, or its next mask.
    pub async fn run(&self, input: Input, needs: Needs, request_id: &str) -> Result<Outcome> {
        let arrived = Instant::now();
        // What is wrong with the file is said before it waits, and before what is wrong with the backend.
        let file = &input.load(&self.pipeline, arrived).await?;

        let segment = |profile: Arc<Profile>| async move {
            let filter = profile.filter(&self.options, needs.masks)?;
            let permit = self.admit(&file.header, &profile, needs, arrived).await?;
            let queue = arrived.elapsed();
            let attempt = Attempt { request_id, profile, filter, permit };

            let (Decoded { picture, warning }, decode) = decode(file, self.options.levels, &attempt.permit).await?;
            let picture = Arc::new(picture);
            let size = picture.size();

            // Each window holds the picture until it has its tensor, so unwanted pixels go as early as they can.
            let infer = |window| self.infer(&attempt, Arc::clone(&picture), window);
            let windows: Vec<_> = vision::windows(size).into_iter().map(infer).collect();
            let picture = needs.pixels.then_some(picture);
            let results: Vec<WindowResult> = stream::iter(windows).buffered(WINDOWS_IN_FLIGHT).try_collect().await?;

            let timings = Timings { queue, decode, ..results.iter().map(|result| result.timings).sum() };
            let version = results.first().map(|result| result.version.clone()).unwrap_or_default();
            let detections = results.into_iter().map(|result| result.detections).collect();
            let Detections { instances, truncated, mut warnings } =
                vision::merge(detections, attempt.filter.max_detections);

            let Attempt { profile, permit, .. } = attempt;
            let model = self.model.name.clone();
            warnings.extend(warning);
            let segmentation = Arc::new(Segmentation { model, version, profile, size, instances, truncated, warnings });
            Ok(Outcome { segmentation, picture: picture.map(Arc::unwrap_or_clone), timings, permit })
        };
        self.model.with_profile(self.options.version.as_deref(), segment).await
    }

    /// Waits for a run permit, and then for all the memory that the picture will need, in one piece.
    async fn admit(&self, header: &Header, profile: &Profile, needs: Needs, arrived: Instant) -> Result<Arc<Permit>> {
        let bytes = memory::peak_bytes(header, profile, needs, WINDOWS_IN_FLIGHT);
        Permit::admit(&self.pipeline, &self.slot, bytes, arrived).await
    }

    /// Resizes one window to the model's input, calls the model, and decodes its reply: NMS, and then masks.
    async fn infer(&self, attempt: &Attempt<'_>, picture: Arc<Picture>, window: Window) -> Result<WindowResult> {
        let placement = attempt.profile.placement(window, &self.options);
        let (tensor, preprocess) = attempt.preprocess(picture, placement).await?;
        let (reply, inference) = self.call_model(attempt, tensor).await?;
        let (detections, postprocess) = attempt.postprocess(reply.outputs, placement).await?;
        let timings = Timings { preprocess, inference, postprocess, ..Timings::default() };
        Ok(WindowResult { detections, version: reply.version, timings })
    }

    async fn call_model(&self, attempt: &Attempt<'_>, tensor: Tensor) -> Result<(Reply, Duration)> {
        let Attempt { request_id, profile, filter, permit } = attempt;
        let call = Call {
            expects: Some(Arc::clone(&profile.description)),
            inputs: vec![tensor],
            outputs: profile.requested_outputs(filter.mask_threshold.is_some()),
            ..Call::new(self.model.id(self.options.version.as_deref()), request_id, permit.call_deadline())
        };
        let model = Arc::clone(&self.model);
        let started = Instant::now();
        let reply = permit.on_backend(async move { model.infer(call).await }).await?;
        Ok((reply, started.elapsed()))
    }
}

async fn decode(file: &PictureFile, levels: Levels, permit: &Arc<Permit>) -> Result<(Decoded, Duration)> {
    let PictureFile { bytes, header } = file.clone();
    permit.on_worker(move |_| timed(|| header.decode(&bytes, levels))).await
}

impl Attempt<'_> {
    async fn preprocess(&self, picture: Arc<Picture>, placement: Placement) -> Result<(Tensor, Duration)> {
        let profile = Arc::clone(&self.profile);
        self.permit.on_worker(move |_| timed(|| profile.input.tensor(&picture, placement))).await
    }

    async fn postprocess(&self, reply: Vec<Tensor>, placement: Placement) -> Result<(Detections, Duration)> {
        let profile = Arc::clone(&self.profile);
        let filter = self.filter.clone();
        let detect = move |permit: &Permit| {
            let reply = profile.first_picture(reply);
            let decoding = profile.head.decode(&reply, placement, &filter)?;
            let mut instances = Vec::new();
            for instance in decoding.instances {
                permit.count_mask(instance.mask.as_ref().map_or(0, vision::Mask::byte_size))?;
                instances.push(instance);
            }
            Ok(Detections {
                instances,
                truncated: decoding.truncated,
                warnings: decoding.warning.into_iter().collect(),
            })
        };
        self.permit.on_worker(move |permit| timed(|| detect(permit))).await
    }
}

#[cfg(test)]
mod tests;
