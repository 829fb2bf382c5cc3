//! One picture with a request's model and options: admit, decode, infer each window, merge.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::admission::QueueSlot;
use super::input::{Loaded, Pixels, Upright};
use super::memory::{self, Needs};
use super::outcome::{Outcome, Segmentation};
use super::permit::Permit;
use super::reading::Reading;
use super::shared::Pipeline;
use super::timings::{Timings, timed};
use crate::backend::{Call, Reply};
use crate::error::Result;
use crate::models::{Grouping, Model, Profile};
use crate::options::Options;
use crate::tensor::Tensor;
use crate::vision::{self, Counts, Detections, Filter, Groups, Lines, Placement, Pose, Size, Tile, Tiling, Window};

/// A request's model and options, and its one slot in the queue.
pub struct Job {
    pub pipeline: Arc<Pipeline>,
    /// The backend and the log get this.
    pub request_id: String,
    model: Arc<Model>,
    options: Options,
    slot: Arc<QueueSlot>,
}

/// One picture with one version of the model, once it has been admitted.
struct Attempt {
    profile: Arc<Profile>,
    filter: Filter,
    groups: Arc<Groups>,
    tiling: Tiling,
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
    pub fn open(pipeline: &Arc<Pipeline>, options: Options, request_id: &str) -> Result<Self> {
        let model = Arc::clone(pipeline.catalog.find(options.model.as_deref())?);
        let slot = pipeline.admission.join_queue()?;
        Ok(Self { pipeline: Arc::clone(pipeline), request_id: request_id.into(), model, options, slot })
    }

    /// Segments one picture, which has a deadline of its own. Any number may be run, one by one or together.
    /// Dropping the future abandons the picture at its next stage, or its next mask.
    pub async fn run(&self, file: &Loaded, needs: Needs) -> Result<Outcome> {
        let _turn = if file.is_frame() { self.pipeline.admission.frame_turns.acquire().await.ok() } else { None };
        // A frame's wait for the other videos is no sign of overload.
        let arrived = if file.is_frame() { Instant::now() } else { file.arrived };
        let segment = |profile: Arc<Profile>| async move {
            let tiles = self.tiling(file.size(), file.is_frame(), &profile)?.tiles();
            // Tiles and `refine` both go by the masks. The answer must not depend on whether those were asked for.
            let needs = Needs { masks: needs.masks || tiles > 0 || self.options.refine, ..needs };
            let filter = profile.filter(&self.options, needs.masks)?;
            let plan = memory::plan(file.size(), file.decoding_bytes(), &profile, needs, tiles, &self.pipeline.limits);
            let permit = Permit::admit(&self.pipeline, &self.slot, plan.bytes, arrived, tiles > 0).await?;
            let queue = arrived.elapsed();

            let only_lines = self.only_lines(&profile, needs);
            let (upright, decode) = file.decode(self.options.levels, only_lines, &permit).await?;
            let Upright { pixels, size, icc_profile, warnings: file_warnings } = upright;
            // The upright picture may be the stored one turned on its side.
            let tiling = self.tiling(size, file.is_frame(), &profile)?;
            self.options.check_figures(size, file.is_frame())?;
            let grouping = Grouping::new(&profile.names, &self.options.group)?;
            let (groups, grouped_names) = (grouping.reported_ids().into(), grouping.names());
            let attempt = Attempt { profile, filter, groups, tiling, permit };

            // Each window holds the picture until it has its tensor, so unwanted pixels go as early as they can.
            let infer = |window| self.infer(&attempt, pixels.clone(), window);
            let windows: Vec<_> = tiling.windows().into_iter().map(|window| infer(window).boxed()).collect();
            let picture = pixels.into_whole().filter(|_| needs.pixels);
            let results: Vec<WindowResult> =
                stream::iter(windows).buffered(plan.windows_in_flight).try_collect().await?;

            let mut timings = Timings { queue, decode, ..results.iter().map(|result| result.timings).sum() };
            let version = results.first().map(|result| result.version.clone()).unwrap_or_default();
            let (Detections { instances, truncated }, merging) = attempt.merge(results).await?;
            timings.postprocess += merging;
            let warnings = tiling.warning().into_iter().chain(file_warnings).collect();

            let Attempt { profile, permit, .. } = attempt;
            let model = self.model.name.clone();
            let tiles = tiling.tiles();
            let has_zones = !self.options.zone.is_empty() && !file.is_frame();
            let segmentation = Segmentation {
                counts: has_zones.then(|| Counts::in_picture(&self.options.zone, &instances)),
                model,
                version,
                profile,
                size,
                icc_profile,
                tiles,
                instances,
                tracks: None,
                unreported: Vec::new(),
                camera: Pose::STILL,
                grouped_names,
                truncated,
                warnings,
            };
            Ok(Outcome {
                segmentation: segmentation.into(),
                file: file.clone(),
                picture: picture.map(Arc::unwrap_or_clone),
                timings,
                permit,
            })
        };
        self.model.with_profile(self.options.version.as_deref(), segment).await
    }

    /// A permit for more work on a picture that has given its own back.
    pub(super) async fn admit(&self, work_bytes: u64) -> Result<Arc<Permit>> {
        Permit::admit(&self.pipeline, &self.slot, work_bytes, Instant::now(), false).await
    }

    /// The model as it is now.
    pub(super) async fn profile(&self) -> Result<Arc<Profile>> {
        self.model.profile(self.options.version.as_deref()).await
    }

    /// The memory that [`Self::run`] takes for one frame of this size.
    pub(super) async fn frame_bytes(&self, size: Size, needs: Needs) -> Result<u64> {
        let profile = self.profile().await?;
        let tiles = self.tiling(size, true, &profile)?.tiles();
        Ok(memory::plan(size, 0, &profile, needs, tiles, &self.pipeline.limits).bytes)
    }

    fn tiling(&self, picture: Size, is_frame: bool, profile: &Profile) -> Result<Tiling> {
        // Tiles cost a video many times its work, and its tracks already cover what single frames miss.
        let tile = if is_frame && self.options.tile == Tile::QuietAuto { Tile::Off } else { self.options.tile };
        let tiling = Tiling::new(picture, profile.input.size, tile, self.options.tile_overlap);
        self.pipeline.limits.check_tiles(tiling.tiles()).map(|()| tiling)
    }

    /// For a picture's upright size, the lines that the model sees, if nothing needs its other pixels.
    fn only_lines(&self, profile: &Arc<Profile>, needs: Needs) -> impl FnOnce(Size) -> Option<Lines> + use<> {
        let (profile, options) = (Arc::clone(profile), self.options.clone());
        move |size| {
            let is_tiled = Tiling::new(size, profile.input.size, options.tile, options.tile_overlap).tiles() > 0;
            (!needs.pixels && !is_tiled).then(|| Lines::read_by(profile.placement(Window::whole(size), &options)))?
        }
    }

    /// Resizes one window to the model's input, calls the model, and decodes its reply: NMS, and then masks.
    async fn infer(&self, attempt: &Attempt, pixels: Pixels, window: Window) -> Result<WindowResult> {
        let turn = attempt.permit.turn().await?;
        let placement = attempt.profile.placement(window, &self.options);
        let (tensor, preprocess) = attempt.preprocess(pixels, placement).await?;
        let reading = attempt.reading(placement);
        let (reply, inference) = self.call_model(attempt, tensor, &reading, turn).await?;
        let (detections, postprocess) = attempt.postprocess(reply.outputs, reading).await?;
        let timings = Timings { preprocess, inference, postprocess, ..Timings::default() };
        Ok(WindowResult { detections, version: reply.version, timings })
    }

    /// The window's turn lasts until the backend has answered, even if nobody waits for that any more.
    async fn call_model(
        &self,
        attempt: &Attempt,
        tensor: Tensor,
        reading: &Arc<Reading>,
        turn: OwnedSemaphorePermit,
    ) -> Result<(Reply, Duration)> {
        let Attempt { profile, filter, permit, .. } = attempt;
        let call = Call {
            expects: Some(Arc::clone(&profile.description)),
            inputs: vec![tensor],
            outputs: profile.requested_outputs(filter),
            demand: Some(Arc::clone(reading) as _),
            ..Call::new(self.model.id(self.options.version.as_deref()), &self.request_id, permit.call_deadline())
        };
        let model = Arc::clone(&self.model);
        let started = Instant::now();
        let reply = permit.on_backend(async move { model.infer(call).inspect(move |_| drop(turn)).await }).await?;
        Ok((reply, started.elapsed()))
    }
}

impl Attempt {
    async fn preprocess(&self, pixels: Pixels, placement: Placement) -> Result<(Tensor, Duration)> {
        let profile = Arc::clone(&self.profile);
        let tensor = move || match pixels {
            Pixels::Whole(picture) => profile.input.tensor(&picture, placement),
            Pixels::Samples(samples) => profile.input.tensor_of_samples(&samples, placement),
        };
        self.permit.on_worker(move |_| timed(tensor)).await
    }

    fn reading(&self, placement: Placement) -> Arc<Reading> {
        let filter = if self.tiling.tiles() > 0 { self.filter.for_pieces() } else { self.filter.clone() };
        Arc::new(Reading { profile: Arc::clone(&self.profile), placement, filter })
    }

    async fn postprocess(&self, reply: Vec<Tensor>, reading: Arc<Reading>) -> Result<(Detections, Duration)> {
        let groups = Arc::clone(&self.groups);
        let detect = move |permit: &Permit| {
            let reply = reading.profile.first_picture(reply);
            let decoding = reading.decode(&reply)?;
            let mut instances = Vec::new();
            for instance in decoding.instances {
                permit.count_mask(instance.byte_size())?;
                instances.push(instance);
            }
            let instances = groups.merge(instances, reading.filter.iou, &|| permit.check_cancelled())?;
            Ok(Detections { instances, truncated: decoding.truncated })
        };
        self.permit.on_worker(move |permit| timed(|| detect(permit))).await
    }

    async fn merge(&self, windows: Vec<WindowResult>) -> Result<(Detections, Duration)> {
        let mut found: Vec<Detections> = windows.into_iter().map(|window| window.detections).collect();
        if let [whole] = &mut found[..] {
            return Ok((std::mem::take(whole), Duration::ZERO));
        }
        let tiling = self.tiling;
        let filter = self.filter.clone();
        self.permit
            .on_worker(move |permit| timed(|| vision::merge(tiling, found, &filter, &|| permit.check_cancelled())))
            .await
    }
}

#[cfg(test)]
mod tests;
