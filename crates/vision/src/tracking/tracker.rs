//! ByteTrack's rounds of matching, with a cost that also compares the colours under each mask.

use super::appearance::Appearance;
use super::assignment::{Candidate, Costs, MAX_CANDIDATES, match_greedily};
use super::looks::Looks;
use super::motion::{Motion, longer_side};
use super::traces::Traces;
use crate::camera::{Odometer, Similarity, Thumbnail};
use crate::error::Result;
use crate::geometry::Rect;
use crate::instance::Instance;

/// How many seconds a track that is out of sight is looked for.
pub const MAX_LOST_SECONDS: f64 = 2.0;
/// At most so many tracks are looked for. Those that were seen last are kept.
const MAX_TRACKS: usize = 10_000;
/// The least IoU at which boxes alone allow a match.
const MIN_IOU: f32 = 0.1;
/// The least IoU for a weak detection, and for one of another class.
const HIGH_IOU: f32 = 0.5;
/// The weight of the colour distance in the cost, in which 1 - IoU has the weight 1.
const COLOUR_WEIGHT: f32 = 4.0;
/// Colours that are closer than this allow a match with no overlap.
const SAME_COLOURS: f32 = 0.15;
/// Colours that are further apart than this allow a match only with a visible track, at [`HIGH_IOU`].
const OTHER_COLOURS: f32 = 0.25;
/// Colours that are further apart than this allow no match with another class.
const NO_LIKENESS: f32 = 0.75;
/// Two frames whose colours are further apart than this show different scenes.
const SCENE_CUT: f32 = 0.5;
/// How far a match with no overlap may be from the predicted box, in units of its longer side. The reach grows with
/// each second that the track has been lost.
const REACH: f32 = 0.5;
const REACH_A_SECOND: f32 = 0.5;
/// In a match with no overlap, one box's longer side is less than so many times the other's.
const SIZE_CHANGE: f32 = 2.0;
/// How much of a track's colours each clear view replaces.
const COLOUR_UPDATE: f32 = 0.1;

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
    /// The time of the latest frame.
    time: Option<f64>,
    /// The colours of the whole of the latest frame.
    scene: Option<Appearance>,
    odometer: Odometer,
    /// From scene space to the latest frame.
    pub camera: Similarity,
    traces: Traces,
    confirmed: u64,
}

/// The track that a detection belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackRef {
    /// A unique number that every track has from its start, and shares with the trace that led to it.
    pub(crate) serial: u64,
    /// The id that users see. It counts from 1, and is given once the object has been seen in two frames in a row, or
    /// in the first.
    pub id: Option<u64>,
}

struct Track {
    reference: TrackRef,
    class_id: usize,
    motion: Motion,
    appearance: Appearance,
    last_seen: f64,
    /// Whether the latest frame showed the object.
    is_visible: bool,
}

/// Where a track is looked for in one frame.
struct Search {
    expected: Rect,
    class_id: usize,
    /// How far from `expected` a match with no overlap may be, in units of a box's longer side.
    reach: f32,
    /// Every box that can match touches this one, which is the quickest thing to check.
    area: Rect,
}

/// How well a detected box fits the expected one. `overlap` is their IoU.
struct Fit {
    overlap: f32,
    /// The distance between the boxes' centres, in units of the longest side.
    distance: f32,
}

impl Tracker {
    /// Gives each instance's track. A weak instance can only continue a track, and otherwise gets no id.
    /// The [`Looks`] must be those of the same instances.
    /// Once `check_cancelled` has failed, the tracker is of no more use.
    pub fn follow(
        &mut self,
        time: f64,
        Looks { scene, thumbnail, appearances }: Looks,
        instances: &[Instance],
        is_strong: impl Fn(&Instance) -> bool,
        check_cancelled: &dyn Fn() -> Result<()>,
    ) -> Result<Vec<TrackRef>> {
        let is_first_frame = self.time.is_none();
        self.follow_camera(time, scene, thumbnail, instances);
        self.advance_to(time);
        let (mut strong, mut weak): (Vec<_>, _) = (0..instances.len()).partition(|&index| is_strong(&instances[index]));
        let strong_boxes: Vec<Rect> = strong.iter().map(|&index| instances[index].rect).collect();
        let (mut confirmed, mut tentative): (Vec<_>, _) =
            (0..self.tracks.len()).partition(|&index| self.tracks[index].reference.id.is_some());

        let searches: Vec<Search> = self.tracks.iter().map(|track| track.search(time)).collect();
        let fit = |track: usize, index: usize| searches[track].fit(&instances[index]);
        let of_place = |track, index| fit(track, index).map(|fit| 1.0 - fit.overlap + fit.distance / 2.0);
        let in_full = |track: usize, index: usize| {
            self.tracks[track].cost(fit(track, index)?, &instances[index], &appearances[index])
        };
        let of_weak_place = |track: usize, index| {
            let fit = fit(track, index).filter(|fit| self.tracks[track].is_visible && fit.overlap >= HIGH_IOU);
            fit.map(|fit| 1.0 - fit.overlap)
        };
        let weak_costs = Costs { of_place: of_weak_place, in_full };
        let mut pairs = match_greedily(&mut confirmed, &mut strong, Costs { of_place, in_full }, check_cancelled)?;
        pairs.extend(match_greedily(&mut confirmed, &mut weak, weak_costs, check_cancelled)?);
        pairs.extend(match_greedily(&mut tentative, &mut strong, Costs { of_place, in_full }, check_cancelled)?);

        let mut references = vec![None; instances.len()];
        self.tracks.iter_mut().for_each(|track| track.is_visible = false);
        for (track, index) in pairs {
            check_cancelled()?;
            let instance = &instances[index];
            // Where boxes overlap, a mask may well hold some of its neighbour. Each box also overlaps itself.
            let mut overlapping = strong_boxes.iter().filter(|other| other.iou(instance.rect) > MIN_IOU);
            let is_clear_view = is_strong(instance) && overlapping.nth(1).is_none();
            self.tracks[track].update(instance, is_clear_view.then_some(&appearances[index]), time);
            references[index] = Some(self.confirm(track));
        }
        let [strong, weak] = self.traces.follow(instances, strong, weak, check_cancelled)?;
        for (index, serial) in weak {
            references[index] = Some(TrackRef { serial, id: None });
        }
        for (index, serial) in strong {
            let track = self.start(serial, &instances[index], appearances[index].clone(), time);
            references[index] = Some(if is_first_frame { self.confirm(track) } else { self.tracks[track].reference });
        }
        Ok(references.into_iter().flatten().collect())
    }

    /// The most memory that the tracker takes while it follows a frame with so many instances, and until the next.
    pub fn bytes_to_follow(&self, instances: usize) -> u64 {
        // A vector may have twice the room that it needs.
        let track = Appearance::BYTES + 2 * size_of::<Track>();
        let matching = size_of::<Search>() + 2 * MAX_CANDIDATES * size_of::<Candidate>();
        (self.tracks.len() * (track + matching) + instances * (track + Appearance::BYTES)) as u64 + Odometer::BYTES
    }

    /// Moves the tracks with the view. A cut between scenes ends them all.
    fn follow_camera(&mut self, time: f64, scene: Appearance, thumbnail: Thumbnail, instances: &[Instance]) {
        let is_cut = self.scene.as_ref().is_some_and(|before| before.distance(&scene) > SCENE_CUT);
        self.scene = Some(scene);
        if is_cut {
            self.tracks.clear();
            self.traces.clear();
        }
        let objects: Vec<Rect> = instances.iter().map(|instance| instance.rect).collect();
        let camera = self.odometer.follow(time, thumbnail, &objects, is_cut);
        let change = std::mem::replace(&mut self.camera, camera).change_to(camera);
        self.tracks.iter_mut().for_each(|track| track.motion.follow_camera(change));
        self.traces.follow_camera(change);
    }

    fn advance_to(&mut self, time: f64) {
        let seconds = time - self.time.replace(time).unwrap_or(time);
        let is_looked_for = |track: &Track| track.reference.id.is_some() && time - track.last_seen <= MAX_LOST_SECONDS;
        self.tracks.retain(|track| track.is_visible || is_looked_for(track));
        self.tracks.sort_by(|one, other| other.last_seen.total_cmp(&one.last_seen));
        self.tracks.truncate(MAX_TRACKS);
        for track in &mut self.tracks {
            if !track.is_visible {
                track.motion.keep_size();
            }
            track.motion.advance(seconds.min(MAX_LOST_SECONDS) as f32);
        }
    }

    /// Gives the new track's index.
    fn start(&mut self, serial: u64, instance: &Instance, appearance: Appearance, time: f64) -> usize {
        self.tracks.push(Track {
            reference: TrackRef { serial, id: None },
            class_id: instance.class_id,
            motion: Motion::new(instance.rect),
            appearance,
            last_seen: time,
            is_visible: true,
        });
        self.tracks.len() - 1
    }

    fn confirm(&mut self, track: usize) -> TrackRef {
        let reference = &mut self.tracks[track].reference;
        if reference.id.is_none() {
            self.confirmed += 1;
            reference.id = Some(self.confirmed);
        }
        *reference
    }
}

impl Search {
    /// Gives `None` if the instance is in no place where this object can be.
    fn fit(&self, instance: &Instance) -> Option<Fit> {
        let (area, seen) = (self.area, instance.rect);
        if seen.x1 > area.x2 || seen.x2 < area.x1 || seen.y1 > area.y2 || seen.y2 < area.y1 {
            return None;
        }
        let overlap = self.expected.iou(seen);
        // A model may waver between two classes, such as car and truck.
        if instance.class_id != self.class_id && overlap < HIGH_IOU {
            return None;
        }
        let ([x, y], [seen_x, seen_y]) = (self.expected.centre(), seen.centre());
        let (size, seen_size) = (longer_side(self.expected), longer_side(seen));
        let distance = ((seen_x - x).powi(2) + (seen_y - y).powi(2)).sqrt() / size.max(seen_size);
        let is_in_reach = distance < self.reach && (1.0 / SIZE_CHANGE..SIZE_CHANGE).contains(&(size / seen_size));
        (overlap >= MIN_IOU || is_in_reach).then_some(Fit { overlap, distance })
    }
}

impl Track {
    fn search(&self, time: f64) -> Search {
        let expected = self.motion.rect();
        let reach = REACH + REACH_A_SECOND * (time - self.last_seen) as f32;
        let ([x, y], side) = (expected.centre(), 2.0 * reach * SIZE_CHANGE * longer_side(expected));
        Search { expected, class_id: self.class_id, reach, area: Rect::around(x, y, side, side) }
    }

    /// Gives `None` if the instance's colours cannot be this object's.
    fn cost(&self, Fit { overlap, distance }: Fit, instance: &Instance, appearance: &Appearance) -> Option<f32> {
        let colour_distance = self.appearance.distance(appearance);
        let cost = 1.0 - overlap * instance.confidence + COLOUR_WEIGHT * colour_distance + distance / 2.0;
        let max_colour_distance = match overlap {
            ..MIN_IOU => SAME_COLOURS,
            HIGH_IOU.. if self.is_visible && instance.class_id == self.class_id => f32::INFINITY,
            HIGH_IOU.. if self.is_visible => NO_LIKENESS,
            _ => OTHER_COLOURS,
        };
        (colour_distance < max_colour_distance).then_some(cost)
    }

    fn update(&mut self, instance: &Instance, clear_view: Option<&Appearance>, time: f64) {
        self.motion.correct(instance.rect);
        if let Some(appearance) = clear_view {
            self.appearance = self.appearance.clone().towards(appearance, COLOUR_UPDATE);
        }
        self.class_id = instance.class_id;
        self.last_seen = time;
        self.is_visible = true;
    }
}
