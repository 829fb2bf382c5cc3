//! One picture with a request's model and options: admit, decode, infer each window, merge.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use seggate_vision::error::Result;
use seggate_vision::geo::Georeference;
use seggate_vision::tensor::Tensor;
use seggate_vision::{
    self, Counts, Detections, Filter, Groups, Lines, Mask, Picture, PixelAspect, Placement, Size, Tile, Tiling, Window,
};
use tokio::time::Instant;

use super::admission::{QueueSlot, Turn};
use super::input::{Extent, Kind, Loaded, Pixels, Upright};
use super::limits::all_of;
use super::memory::Needs;
use super::outcome::{Outcome, Segmentation, size_warning};
use super::permit::Permit;
use super::planner::Planner;
use super::reading::Reading;
use super::segmenter::Segmenter;
use super::timings::{Timings, timed};
use crate::backend::{Call, Reply};
use crate::models::{Grouping, Model, Profile, Revision};
use crate::options::{Format, Options};

/// A request's model and options, and its one slot in the queue.
pub struct ModelRequest {
    pub segmenter: Arc<Segmenter>,
    /// The id that the backend and the log get for this request.
    pub request_id: String,
    pub(super) model: Arc<Model>,
    pub(super) options: Options,
    slot: Arc<QueueSlot>,
    /// The revision of a model's file that answers all of this request, from its first use on.
    kept: Arc<Mutex<Option<Revision>>>,
}

/// One picture with one revision of the model, once it has been admitted.
struct Attempt {
    revision: Revision,
    filter: Filter,
    groups: Arc<Groups>,
    tiling: Tiling,
    /// The pixels that have data. `None` means that all do.
    data_area: Option<Arc<Mask>>,
    permit: Arc<Permit>,
}

/// What the model found in one window.
#[derive(Default)]
struct WindowResult {
    detections: Detections,
    version: String,
    timings: Timings,
}

impl ModelRequest {
    /// Fails at once if the queue is full.
    pub fn open(segmenter: &Arc<Segmenter>, options: Options, request_id: &str) -> Result<Self> {
        Self::in_slot(segmenter, segmenter.admission.join_queue()?, options, request_id)
    }

    pub fn in_slot(
        segmenter: &Arc<Segmenter>,
        slot: Arc<QueueSlot>,
        options: Options,
        request_id: &str,
    ) -> Result<Self> {
        let model = Arc::clone(segmenter.catalog.find(options.model.as_deref())?);
        Ok(Self {
            segmenter: Arc::clone(segmenter),
            request_id: request_id.into(),
            model,
            options,
            slot,
            kept: Arc::default(),
        })
    }

    /// The request that counts what this one hides. It shares this one's slot and revision.
    pub(super) fn for_counting(&self) -> Option<Self> {
        let Self { segmenter, request_id, model, options, slot, kept } = self;
        let options = Options::clone(options.counted_as.as_ref()?);
        Some(Self {
            segmenter: segmenter.clone(),
            request_id: request_id.clone(),
            model: model.clone(),
            options,
            slot: slot.clone(),
            kept: kept.clone(),
        })
    }

    /// Segments one picture, which has a deadline of its own. Any number may be run, one by one or together.
    /// Dropping the future abandons the picture at its next stage, or its next mask.
    pub async fn run(&self, file: &Loaded, needs: Needs) -> Result<Outcome> {
        let _turn = if file.is_frame() { self.segmenter.admission.frame_turns.acquire().await.ok() } else { None };
        // A frame's wait for the other videos is no sign of overload.
        let arrived = if file.is_frame() { Instant::now() } else { file.arrived };
        let segment = |revision: Revision| async move {
            let profile = Arc::clone(&revision.profile);
            let (tiling, needs, plan) = self.planner().plan(file.extent(), Kind::of(file), needs, &profile);
            let tiles = tiling.tiles();
            all_of(self.planner().checks(tiling, &plan))?;
            let filter = profile.filter(&self.options, needs.masks)?;
            let filter = if Kind::of(file) == Kind::Window { filter.for_pieces() } else { filter };
            let permit = Permit::admit(&self.segmenter, &self.slot, plan.bytes, arrived, tiles > 0).await?;
            permit.note_file(file.extent().file_bytes);
            let queue = arrived.elapsed();

            let tiling_rule = self.planner().tile(Kind::of(file));
            let only_lines = self.only_lines(&profile, needs, tiling_rule);
            let (upright, decode) =
                file.decode(self.options.levels, self.options.faint_alpha(), only_lines, &permit).await?;
            let Upright { pixels, size, aspect, icc_profile, warnings: file_warnings, georeference, data_area } =
                upright;
            // What a mask or a no-data value marks still shows in a result, so it must be hidden too.
            let data_area = data_area.filter(|_| !self.options.hides()).map(Arc::new);
            // The upright picture may be the stored one turned on its side.
            let tiling = Tiling::with_aspect(size, aspect, profile.input.size, tiling_rule, self.options.tile_overlap);
            self.segmenter.limits.check_tiles(tiling.tiles())?;
            self.options.check_figures(size, file.is_frame())?;
            let grouping = Grouping::new(&profile.names, &self.options.group)?;
            let (groups, grouped_names) = (grouping.reported_ids().into(), grouping.names());
            let attempt = Attempt { revision, filter, groups, tiling, data_area, permit };

            // Each window holds the picture until it has its tensor, so unwanted pixels go as early as they can.
            let infer = |window| self.infer(&attempt, pixels.clone(), window);
            let windows: Vec<_> = tiling.windows().into_iter().map(|window| infer(window).boxed()).collect();
            let picture = pixels.into_whole().filter(|_| needs.pixels);
            let results: Vec<WindowResult> =
                stream::iter(windows).buffered(plan.windows_in_flight).try_collect().await?;

            let mut timings = Timings { queue, decode, ..results.iter().map(|result| result.timings).sum() };
            let version = results.first().map(|result| result.version.clone()).unwrap_or_default();
            let (mut detections, merging) = attempt.merge(results).await?;
            timings.postprocess += merging;
            if let Some(picture) = picture.as_ref().filter(|_| self.planner().looks_in_mirror(Kind::of(file))) {
                let second_look;
                (detections, second_look) = self.add_mirrored(&attempt, Arc::clone(picture), detections).await?;
                timings = [timings, second_look].into_iter().sum();
            }
            let Detections { instances, truncated } = detections;
            let unplaced = georeference
                .as_ref()
                .and_then(Georeference::warning)
                .filter(|_| self.options.format == Format::Geojson);
            let unmeasured = size_warning(&profile, georeference.as_ref(), size, &self.options);
            let warnings =
                tiling.warning().into_iter().chain(file_warnings).chain(unplaced).chain(unmeasured).collect();

            let Attempt { permit, .. } = attempt;
            let model = self.model.name.clone();
            let tiles = tiling.tiles();
            let has_zones = !self.options.zone.is_empty() && !file.is_frame();
            let segmentation = Segmentation {
                counts: has_zones.then(|| Counts::in_picture(&self.options.zone, &instances, size)),
                model,
                version,
                profile,
                size,
                icc_profile,
                georeference,
                tiles,
                instances,
                in_video: None,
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
        self.model.with_revision(self.options.version.as_deref(), self.revision().await?, segment).await
    }

    /// A permit for more work on a picture that has given its own back.
    pub(super) async fn admit(&self, work_bytes: u64) -> Result<Arc<Permit>> {
        Permit::admit(&self.segmenter, &self.slot, work_bytes, Instant::now(), false).await
    }

    /// The revision that answers this request. On a model server, it is the one that is there now.
    pub(super) async fn revision(&self) -> Result<Revision> {
        if let Some(kept) = self.kept.lock().clone() {
            return Ok(kept);
        }
        let latest = self.model.revision(self.options.version.as_deref()).await?;
        Ok(if self.model.keeps_revisions() { self.kept.lock().get_or_insert(latest).clone() } else { latest })
    }

    /// Has this revision answer each picture that starts from now on, unless the model is on a server.
    pub(super) fn keep(&self, revision: Revision) {
        let _earlier = self.model.keeps_revisions().then(|| self.kept.lock().replace(revision));
    }

    pub(super) async fn profile(&self) -> Result<Arc<Profile>> {
        self.revision().await.map(|revision| revision.profile)
    }

    /// The memory that [`Self::run`] takes for one frame of this size.
    pub(super) async fn frame_bytes(&self, size: Size, needs: Needs) -> Result<u64> {
        let extent = Extent { file_bytes: 0, size, aspect: PixelAspect::SQUARE, decoding_bytes: 0 };
        let (tiling, _, plan) = self.planner().plan(extent, Kind::Frame, needs, &*self.profile().await?);
        self.segmenter.limits.check_tiles(tiling.tiles()).map(|()| plan.bytes)
    }

    pub(super) fn planner(&self) -> Planner<'_> {
        Planner { limits: &self.segmenter.limits, options: &self.options }
    }

    /// For a picture's upright size, the lines that the model sees, if nothing needs its other pixels.
    fn only_lines(
        &self,
        profile: &Arc<Profile>,
        needs: Needs,
        tile: Tile,
    ) -> impl FnOnce(Size) -> Option<Lines> + use<> {
        let (profile, options) = (Arc::clone(profile), self.options.clone());
        move |size| {
            let is_tiled = Tiling::new(size, profile.input.size, tile, options.tile_overlap).tiles() > 0;
            (!needs.pixels && !is_tiled)
                .then(|| Lines::read_by(profile.placement(Window::whole(size), PixelAspect::SQUARE, &options)))?
        }
    }

    /// Resizes one window to the model's input, calls the model, and decodes its reply: NMS, and then masks.
    async fn infer(&self, attempt: &Attempt, pixels: Pixels, window: Window) -> Result<WindowResult> {
        if attempt.data_area.as_ref().is_some_and(|area| !area.reaches_into(window)) {
            return Ok(WindowResult::default());
        }
        let turn = attempt.permit.turn().await?;
        let placement = attempt.revision.profile.placement(window, attempt.tiling.aspect, &self.options);
        let (tensor, preprocess) = attempt.preprocess(pixels, placement).await?;
        let reading = attempt.reading(placement);
        let (reply, inference) = self.call_model(attempt, tensor, &reading, turn).await?;
        let (detections, postprocess) = attempt.postprocess(reply.outputs, reading).await?;
        let timings = Timings { preprocess, inference, postprocess, ..Timings::default() };
        Ok(WindowResult { detections, version: reply.version, timings })
    }

    /// Adds what the model finds in the mirror image of the whole picture.
    async fn add_mirrored(
        &self,
        attempt: &Attempt,
        picture: Arc<Picture>,
        mut found: Detections,
    ) -> Result<(Detections, Timings)> {
        let (size, filter) = (picture.size(), attempt.filter.clone());
        let mirrored = attempt.permit.on_worker(move |_| Ok(Pixels::Whole(picture.mirrored().into()))).await?;
        let WindowResult { detections, timings, .. } = self.infer(attempt, mirrored, Window::whole(size)).await?;
        let add = move |permit: &Permit| {
            found.add_mirrored(detections, size.width, &filter, &|| permit.check_cancelled()).map(|()| (found, timings))
        };
        attempt.permit.on_worker(add).await
    }

    /// The window's turn lasts until the backend has answered, even if nobody waits for that any more.
    async fn call_model(
        &self,
        attempt: &Attempt,
        tensor: Tensor,
        reading: &Arc<Reading>,
        turn: Turn,
    ) -> Result<(Reply, Duration)> {
        let Attempt { revision, filter, permit, .. } = attempt;
        let profile = &revision.profile;
        let call = Call {
            expects: Some(Arc::clone(&profile.description)),
            inputs: vec![tensor],
            outputs: profile.requested_outputs(filter),
            demand: Some(Arc::clone(reading) as _),
            abandoned: permit.abandoned.clone(),
            ..Call::new(self.model.id(self.options.version.as_deref()), &self.request_id, permit.call_deadline())
        };
        let (model, revision) = (Arc::clone(&self.model), revision.clone());
        let started = Instant::now();
        let reply =
            permit.on_backend(async move { model.infer(&revision, call).inspect(move |_| drop(turn)).await }).await?;
        Ok((reply, started.elapsed()))
    }
}

impl Attempt {
    async fn preprocess(&self, pixels: Pixels, placement: Placement) -> Result<(Tensor, Duration)> {
        let profile = Arc::clone(&self.revision.profile);
        let tensor = move || match pixels {
            Pixels::Whole(picture) => profile.input.tensor(&picture, placement),
            Pixels::Reduced(picture) => profile.input.tensor(&picture, placement.of_reduced(picture.size())),
            Pixels::Samples(samples) => profile.input.tensor_of_samples(&samples, placement),
            Pixels::Frame(frame) => profile.input.tensor_of_frame(&frame, placement),
        };
        self.permit.on_worker(move |_| timed(tensor)).await
    }

    fn reading(&self, placement: Placement) -> Arc<Reading> {
        let filter = if self.tiling.tiles() > 0 { self.filter.for_pieces() } else { self.filter.clone() };
        Arc::new(Reading { profile: Arc::clone(&self.revision.profile), placement, filter })
    }

    async fn postprocess(&self, reply: Vec<Tensor>, reading: Arc<Reading>) -> Result<(Detections, Duration)> {
        let (groups, data_area) = (Arc::clone(&self.groups), self.data_area.clone());
        let detect = move |permit: &Permit| {
            let reply = reading.profile.first_picture(reply);
            let decoding = reading.decode(&reply)?;
            let mut instances = Vec::new();
            for instance in decoding.instances {
                permit.count_mask(instance.byte_size())?;
                instances.extend(match &data_area {
                    Some(area) => instance.clipped(area),
                    None => Some(instance),
                });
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
            .on_worker(move |permit| {
                timed(|| seggate_vision::merge(tiling, found, &filter, &|| permit.check_cancelled()))
            })
            .await
    }
}

#[cfg(test)]
mod tests;
