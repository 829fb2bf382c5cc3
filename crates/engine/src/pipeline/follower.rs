//! What one set of options finds in a video's frames, and the tracks that join those findings.

use std::sync::Arc;

use parking_lot::Mutex;
use seggate_vision::error::Result;
use seggate_vision::warning::{self, Warning};
use seggate_vision::{CameraMotion, Instance, Looks, MAX_CLASSES, Observation, Steadier, Tracker};

use super::admission::LongRunSlot;
use super::frame::{FrameSource, TrackedFrame};
use super::memory::Needs;
use super::outcome::{FrameTracks, Outcome, Segmentation};
use super::permit::Permit;
use super::retry::RetryPolicy;
use super::runner::{Prepare, Runner};
use super::segmenter::Segmenter;
use super::timings::timed;
use crate::options::{Format, Options};

/// A detection down to this confidence can keep a track alive, though it is not reported.
const WEAK_CONFIDENCE: f32 = 0.1;

/// Boxes that overlap by more than this are one object, whatever classes the model gives them.
const SAME_OBJECT_IOU: f32 = 0.5;

pub struct Follower {
    options: Options,
    /// Runs with lowered thresholds, so that the tracker also gets the weak detections.
    pub runner: Arc<Runner>,
    tracker: Mutex<Tracker>,
    steadier: Mutex<Steadier>,
}

/// What the model has found in one frame, before the tracker has seen it.
pub struct Sighting {
    found: TrackedFrame,
    looks: Looks,
}

impl Follower {
    pub fn open(
        segmenter: &Arc<Segmenter>,
        slot: &LongRunSlot,
        options: &Options,
        others: &[Options],
        request_id: &str,
    ) -> Result<Arc<Self>> {
        let mut with_weak = Options { counted_as: None, ..options.with_thresholds_down_to(WEAK_CONFIDENCE) };
        if follows_all_classes(options) {
            with_weak.classes.clear();
        }
        let retry = RetryPolicy::for_slot(&segmenter.limits, slot);
        let runner = Runner::with_other_models(segmenter, with_weak, others, retry, request_id)?;
        let tracker = Mutex::new(match options.camera_motion {
            _ if options.hides() => Tracker::trusting(),
            CameraMotion::None => Tracker::for_fixed_camera(),
            CameraMotion::Shake | CameraMotion::Pan => Tracker::default(),
        });
        let steadier = Mutex::new(Steadier::new(options.camera_motion));
        Ok(Arc::new(Self { options: options.clone(), runner, tracker, steadier }))
    }

    /// The most memory that the tracker takes from this frame until the next.
    pub fn bytes_to_follow(&self, sighting: &Sighting) -> u64 {
        self.tracker.lock().bytes_to_follow(sighting.found.segmentation.instances.len())
    }

    /// Whether an instance in this frame is one that the user has asked for.
    fn is_reported(&self, found: &Segmentation) -> Result<impl Fn(&Instance) -> bool + use<>> {
        let filter = found.profile.filter(&self.options, false)?;
        // Only the first model looks for weak instances.
        Ok(move |one: &Instance| one.class_id >= MAX_CLASSES || filter.admits(one.class_id, one.confidence))
    }

    /// The part of tracking that needs no other frame, and so runs on any number of cores.
    fn look_at(&self, mut found: TrackedFrame, permit: &Permit) -> Result<Sighting> {
        if follows_all_classes(&self.options) {
            let is_reported = self.is_reported(&found.segmentation)?;
            let instances = &mut Arc::make_mut(&mut found.segmentation).instances;
            *instances = without_doubles(std::mem::take(instances), is_reported, permit)?;
        }
        let count = |bytes| permit.count_mask(bytes);
        let (looks, looking) = timed(|| Looks::of(&found.frame.pixels, &found.segmentation.instances, &count))?;
        found.timings.postprocess += looking;
        Ok(Sighting { found, looks })
    }

    /// Gives each instance its track, and leaves the weak ones out.
    pub fn follow(
        &self,
        Sighting { found: TrackedFrame { frame, segmentation, mut timings }, looks }: Sighting,
        to_hide: Option<TrackedFrame>,
        permit: &Permit,
    ) -> Result<TrackedFrame> {
        let mut found = Arc::unwrap_or_clone(segmentation);
        let is_reported = self.is_reported(&found)?;
        let follows_all = follows_all_classes(&self.options);
        let is_strong = |one: &Instance| is_reported(one) || (follows_all && one.confidence > self.options.conf);
        let mut tracker = self.tracker.lock();
        tracker.note_outages(frame.outages);
        let was_outrun = tracker.is_outrun();
        let check_cancelled = || permit.check_cancelled();
        let (tracks, tracking) =
            timed(|| tracker.follow(frame.time, looks, &found.instances, is_strong, &check_cancelled))?;
        timings.postprocess += tracking;

        // A cap drops the worst first, so it has dropped nothing of note if a weak one is left. That does not hold
        // across tiles or classes, and so it is not relied on for hiding.
        found.truncated &= self.options.hides() || found.instances.last().is_none_or(is_strong);
        self.runner.note_warnings(&Ok(frame.clone()), found.warn_if_truncated());
        let mut steadier = self.steadier.lock();
        let had_drifted_far = steadier.has_drifted_far();
        let figures = steadier.follow(frame.time, tracker.camera, found.size);
        let counts = self.options.counts() && !self.options.hides();
        let needs_tracks = counts || self.options.format == Format::Mot;
        let warnings = [
            (counts && steadier.has_drifted_far() && !had_drifted_far).then(view_moves),
            (needs_tracks && tracker.is_outrun() && !was_outrun).then(objects_too_fast),
        ];
        found.warnings.extend(warnings.iter().flatten().cloned());
        self.runner.note_warnings(&Ok(frame.clone()), warnings.into_iter().flatten());
        let tracked = found.instances.into_iter().zip(tracks);
        let (reported, others): (Vec<_>, _) = tracked.partition(|(instance, _)| is_reported(instance));
        let unreported = if self.options.counts() {
            others.iter().map(|(instance, track)| Observation::of(instance, *track, false)).collect()
        } else {
            Vec::new()
        };
        let (mut instances, tracks): (Vec<_>, _) = reported.into_iter().unzip();
        if self.options.format == Format::Mot {
            // MOT rows are held back for seconds and have only boxes, so the masks would waste memory.
            instances.iter_mut().for_each(|instance| instance.mask = None);
        }
        timings = to_hide.iter().map(|other| other.timings).chain([timings]).sum();
        let to_hide = to_hide.map(|other| other.segmentation);
        if let Some(other) = &to_hide {
            warning::add_new(&mut found.warnings, other.warnings.clone());
        }
        let in_video =
            Some(FrameTracks { tracks, unreported, camera: tracker.camera, figures, counted_names: None, to_hide });
        let segmentation = Arc::new(Segmentation { instances, in_video, ..found });
        Ok(TrackedFrame { frame, segmentation, timings })
    }
}

fn view_moves() -> Warning {
    let message = "the whole view keeps moving, and the lines and zones stay where they are in the frame; if the camera \
        pans, give camera_motion=pan, and if it is fixed, as over a conveyor belt, camera_motion=none ends this warning";
    Warning { code: "view_moves", message: message.into() }
}

fn objects_too_fast() -> Warning {
    let message = "objects move too far between two frames to be followed, so tracks and counts miss them; use a \
                   higher frame rate or a wider view";
    Warning { code: "objects_too_fast", message: message.into() }
}

/// A model may take a car for a train just as it crosses the line. So a count follows the other classes too, though
/// it reports only those that are asked for.
fn follows_all_classes(options: &Options) -> bool {
    options.counts() && !options.classes.is_empty() && !options.hides()
}

/// Leaves out each instance that is not reported, if a reported or a better one stands for the same object.
fn without_doubles(
    instances: Vec<Instance>,
    is_reported: impl Fn(&Instance) -> bool,
    permit: &Permit,
) -> Result<Vec<Instance>> {
    let mut taken: Vec<_> = instances.iter().filter(|one| is_reported(one)).map(|one| one.rect).collect();
    let mut kept = Vec::new();
    for instance in instances {
        permit.check_cancelled()?;
        if is_reported(&instance) {
            kept.push(instance);
        } else if taken.iter().all(|rect| rect.iou(instance.rect) <= SAME_OBJECT_IOU) {
            taken.push(instance.rect);
            kept.push(instance);
        }
    }
    Ok(kept)
}

impl Prepare<FrameSource> for Follower {
    type Output = Sighting;

    /// Only once the weak instances are left out is it known whether the cap matters.
    const WARNS_OF_TRUNCATION: bool = false;

    /// The tracker needs the masks, whether or not anything is drawn.
    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: false }
    }

    async fn prepare(self: Arc<Self>, source: Arc<FrameSource>, outcome: Outcome) -> Result<Self::Output> {
        let Outcome { segmentation, timings, permit, .. } = outcome;
        let found = TrackedFrame { frame: Arc::unwrap_or_clone(source)?, segmentation, timings };
        permit.on_worker(move |permit| self.look_at(found, permit)).await
    }
}
