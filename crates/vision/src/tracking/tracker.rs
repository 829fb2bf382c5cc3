//! ByteTrack's rounds of matching, with a cost that also compares the colours under each mask.

use super::appearance::Appearance;
use super::assignment::{Candidate, Costs, MAX_CANDIDATES, assign};
use super::lighting::Lighting;
use super::looks::Looks;
use super::traces::Traces;
use super::track::{HIGH_IOU, MIN_IOU, Search, Track, TrackRef};
use crate::camera::{Odometer, Similarity, Thumbnail};
use crate::error::Result;
use crate::geometry::Rect;
use crate::instance::Instance;

/// How many seconds a track that is out of sight is looked for.
pub const MAX_LOST_SECONDS: f64 = 2.5;
/// A track with this mean confidence gets its id with no probation.
pub(super) const SURE: f32 = 0.5;
/// At most this many tracks are looked for. Those that were seen last are kept.
const MAX_TRACKS: usize = 10_000;
/// A box with more than this share of its area in another box may be a part of the other's object.
const OVERLAPPED: f32 = 0.3;
/// Fewer objects than this that could not be followed say nothing about the frame rate.
const MANY_UNFOLLOWED: u64 = 3;

#[derive(Default)]
pub struct Tracker {
    /// Whether every track is taken to be real, however low its confidence.
    trusts_all: bool,
    /// Whether the camera is taken to be at rest, whatever the view does.
    is_camera_fixed: bool,
    tracks: Vec<Track>,
    /// The time of the latest frame.
    time: Option<f64>,
    /// How many outages a live stream had had by the latest frame.
    outages: u64,
    /// Whether the next frame is the first after an outage.
    follows_outage: bool,
    lighting: Lighting,
    odometer: Odometer,
    /// From scene space to the latest frame.
    pub camera: Similarity,
    traces: Traces,
    /// How many ids have been given.
    confirmed: u64,
    /// In how many frames an object that the model was sure of vanished with no id, while another appeared.
    unfollowed: u64,
}

/// One frame's instances. The lists hold the indices of those that have no track yet.
struct Detections<'a> {
    instances: &'a [Instance],
    appearances: Vec<Appearance>,
    strong: Vec<usize>,
    weak: Vec<usize>,
}

struct Match {
    track: usize,
    /// The index of the instance.
    index: usize,
    is_leap: bool,
}

impl Tracker {
    /// A tracker with no probation, for when a false track does less harm than a missed one.
    pub fn trusting() -> Self {
        Self { trusts_all: true, ..Self::default() }
    }

    /// A tracker that takes no motion from the background.
    pub fn for_fixed_camera() -> Self {
        Self { is_camera_fixed: true, ..Self::default() }
    }

    /// Takes the number of outages that a live stream has had before the next frame. Anything may have happened during
    /// an outage, so a new one ends all tracks.
    pub fn note_outages(&mut self, outages: u64) {
        if std::mem::replace(&mut self.outages, outages) != outages {
            self.follows_outage = true;
            self.end_tracks();
        }
    }

    fn end_tracks(&mut self) {
        self.tracks.clear();
        self.traces.clear();
    }

    /// Gives each instance's track. A weak instance can only continue a track, and otherwise gets no id.
    /// The [`Looks`] must be those of the same instances.
    /// Once `check_cancelled` has failed, the tracker is of no more use.
    pub fn follow(
        &mut self,
        time: f64,
        Looks { size, scene, thumbnail, swatches }: Looks,
        instances: &[Instance],
        is_strong: impl Fn(&Instance) -> bool,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<TrackRef>> {
        let is_first_frame = std::mem::take(&mut self.follows_outage) || self.time.is_none();
        let seconds = time - self.time.replace(time).unwrap_or(time);
        let is_cut = self.lighting.is_cut(seconds as f32, &scene, &thumbnail);
        let change = self.follow_camera(time, thumbnail, instances, is_cut);
        self.advance(time, seconds, change);
        self.tracks.retain(|track| !track.has_left(size, time));

        let (strong, weak): (Vec<_>, _) = (0..instances.len()).partition(|&index| is_strong(&instances[index]));
        let strong_boxes: Vec<Rect> = strong.iter().map(|&index| instances[index].rect).collect();
        let appearances = swatches.iter().map(|swatch| Appearance::of(swatch, self.lighting.gain())).collect();
        let mut found = Detections { instances, appearances, strong, weak };
        let matches = self.match_all(time, &mut found, check_cancelled)?;

        let mut references = vec![None; instances.len()];
        // The matches of the tracks that have an id come first, so this is complete when the others ask.
        let mut identified: Vec<&Instance> = Vec::new();
        self.tracks.iter_mut().for_each(|track| track.is_visible = false);
        for Match { track, index, is_leap } in matches {
            check_cancelled()?;
            let instance = &instances[index];
            // Where boxes overlap, a mask may well hold some of its neighbour. Each box also overlaps itself.
            let mut overlapping = strong_boxes.iter().filter(|other| other.iou(instance.rect) > MIN_IOU);
            let is_clear_view = is_strong(instance) && overlapping.nth(1).is_none();
            self.tracks[track].update(instance, is_clear_view.then_some(&found.appearances[index]), time, is_leap);
            let is_due = self.tracks[track].reference.id.is_none() && !is_leap && is_strong(instance);
            if is_due
                && (self.is_sure(self.tracks[track].mean_confidence)
                    || self.tracks[track].serve_probation(seconds, is_overlapped(instance, &identified)))
            {
                self.confirm(track);
            }
            identified.extend(self.tracks[track].reference.id.map(|_| instance));
            references[index] = Some(self.tracks[track].reference);
        }
        let is_unfollowed = |track: &Track| !track.is_visible && !track.is_established && track.mean_confidence >= SURE;
        let has_newcomer = found.strong.iter().any(|&index| instances[index].confidence >= SURE);
        self.unfollowed += u64::from(has_newcomer && self.tracks.iter().any(is_unfollowed));

        let [strong, weak] = self.traces.follow(instances, found.strong, found.weak, check_cancelled)?;
        for (index, serial) in weak {
            references[index] = Some(TrackRef { serial, id: None });
        }
        for (index, serial) in strong {
            let (instance, track) = (&instances[index], self.tracks.len());
            self.tracks.push(Track::new(serial, instance, found.appearances[index].clone(), time));
            if is_first_frame && (self.is_sure(instance.confidence) || !is_overlapped(instance, &identified)) {
                self.confirm(track);
                identified.push(instance);
            }
            references[index] = Some(self.tracks[track].reference);
        }
        Ok(references.into_iter().flatten().collect())
    }

    /// Whether most objects so far have moved too far between two frames to be followed.
    pub fn is_outrun(&self) -> bool {
        self.unfollowed >= MANY_UNFOLLOWED && self.unfollowed > self.confirmed
    }

    /// The most memory that the tracker takes while it follows a frame with so many instances, and until the next.
    pub fn bytes_to_follow(&self, instances: usize) -> u64 {
        // A vector may have twice the room that it needs, and the clusters hold a copy of the candidates.
        let track = Appearance::BYTES + 2 * size_of::<Track>();
        let matching = 2 * size_of::<Search>() + 3 * MAX_CANDIDATES * size_of::<Candidate>();
        (self.tracks.len() * (track + matching) + instances * (track + Appearance::BYTES)) as u64 + Odometer::BYTES
    }

    /// Gives how the view has moved since the last frame. A cut between scenes ends all tracks.
    fn follow_camera(&mut self, time: f64, thumbnail: Thumbnail, instances: &[Instance], is_cut: bool) -> Similarity {
        if is_cut {
            self.end_tracks();
        }
        if self.is_camera_fixed {
            return Similarity::STILL;
        }
        let objects: Vec<Rect> = instances.iter().map(|instance| instance.rect).collect();
        let camera = self.odometer.follow(time, thumbnail, &objects, is_cut);
        std::mem::replace(&mut self.camera, camera).change_to(camera)
    }

    /// Drops the tracks that are no longer looked for, and predicts the others at `time`, which is `seconds` later.
    fn advance(&mut self, time: f64, seconds: f64, change: Similarity) {
        let is_looked_for = |track: &Track| {
            (track.is_established || track.reference.id.is_some()) && time - track.last_seen <= MAX_LOST_SECONDS
        };
        self.tracks.retain(|track| track.is_visible || is_looked_for(track));
        self.tracks.sort_by(|one, other| other.last_seen.total_cmp(&one.last_seen));
        self.tracks.truncate(MAX_TRACKS);
        self.tracks.iter_mut().for_each(|track| track.advance(seconds.min(MAX_LOST_SECONDS) as f32, change));
        self.traces.follow_camera(change);
    }

    /// The tracks that have an id choose first, and strong instances go before weak ones. Leaps take what is left.
    fn match_all(&self, time: f64, found: &mut Detections, check: &dyn Fn() -> Result<()>) -> Result<Vec<Match>> {
        let Detections { instances, appearances, strong, weak } = found;
        let tracks = &self.tracks;
        let searches: Vec<Search> = tracks.iter().map(|track| track.search(time)).collect();
        let fit = |track: usize, index: usize| searches[track].fit(&instances[index]);
        let of_place = |track, index| fit(track, index).map(|fit| 1.0 - fit.overlap + fit.distance / 2.0);
        let in_full =
            |track: usize, index: usize| tracks[track].cost(fit(track, index)?, &instances[index], &appearances[index]);
        let of_weak_place = |track: usize, index| {
            let Track { is_visible, is_established, reference, .. } = tracks[track];
            let takes_weak = is_visible && (is_established || reference.id.is_some());
            fit(track, index).filter(|fit| takes_weak && fit.overlap >= HIGH_IOU).map(|fit| 1.0 - fit.overlap)
        };
        let (mut confirmed, mut tentative): (Vec<_>, _) =
            (0..tracks.len()).partition(|&track| tracks[track].reference.id.is_some());
        let mut pairs = Vec::new();
        for free in [&mut confirmed, &mut tentative] {
            pairs.extend(assign(free, strong, Costs { of_place, in_full }, check)?);
            pairs.extend(assign(free, weak, Costs { of_place: of_weak_place, in_full }, check)?);
        }

        let leaps: Vec<Option<Search>> = tracks.iter().map(Track::search_for_leap).collect();
        let leap = |track: usize, index: usize| leaps[track].as_ref()?.fit(&instances[index]);
        let costs = Costs {
            of_place: |track, index| leap(track, index).map(|fit| fit.distance),
            in_full: |track: usize, index: usize| tracks[track].cost_of_leap(leap(track, index)?, &appearances[index]),
        };
        let mut leaping = confirmed.into_iter().chain(tentative).filter(|&track| leaps[track].is_some()).collect();
        let leaped = assign(&mut leaping, strong, costs, check)?;
        let as_match = |is_leap| move |(track, index)| Match { track, index, is_leap };
        Ok(pairs.into_iter().map(as_match(false)).chain(leaped.into_iter().map(as_match(true))).collect())
    }

    fn is_sure(&self, confidence: f32) -> bool {
        self.trusts_all || confidence >= SURE
    }

    fn confirm(&mut self, track: usize) {
        self.confirmed += 1;
        self.tracks[track].reference.id = Some(self.confirmed);
    }
}

/// Whether an instance may be a part of one of the `others`.
fn is_overlapped(instance: &Instance, others: &[&Instance]) -> bool {
    let mut of_its_class = others.iter().filter(|other| other.class_id == instance.class_id);
    of_its_class.any(|other| other.rect.shared_area(instance.rect) > OVERLAPPED * instance.rect.area())
}
