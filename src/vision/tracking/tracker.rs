//! ByteTrack's rounds of matching, with the colours under each mask as a second witness.

use super::appearance::Appearance;
use super::assignment::pair_off;
use super::motion::{Motion, longer_side};
use crate::vision::instance::Instance;
use crate::vision::picture::Picture;

/// How many seconds a track that is out of sight is looked for.
pub const MEMORY: f64 = 2.0;
/// At most so many tracks are looked for. Those that were seen last are kept.
const MAX_TRACKS: usize = 10_000;
/// The least overlap at which boxes alone allow a match.
const LEAST_IOU: f32 = 0.1;
/// The least overlap for a weak detection, and for one of another class.
const SURE_IOU: f32 = 0.5;
/// What a difference in colour costs, beside a lack of overlap.
const COLOUR_WEIGHT: f32 = 4.0;
/// Colours that are closer than this allow a match with no overlap.
const SAME_COLOURS: f32 = 0.15;
/// Colours that are further apart than this allow a match only with a track that is in sight, and overlaps surely.
const OTHER_COLOURS: f32 = 0.25;
/// How far a match with no overlap may be from where it was expected, in its own longer sides: at once, and more each second.
const REACH: f32 = 0.5;
const REACH_A_SECOND: f32 = 0.5;
/// How much of a track's colours each clear view replaces.
const COLOUR_UPDATE: f32 = 0.1;

#[derive(Default)]
pub struct Tracker {
    tracks: Vec<Track>,
    /// The time of the latest frame.
    time: Option<f64>,
    started: u64,
    confirmed: u64,
}

/// The track that a detection belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackRef {
    /// Every track has one from its start.
    pub(super) serial: u64,
    /// This counts from 1, and is given once the object has been seen in two frames in a row, or in the first.
    pub id: Option<u64>,
}

struct Track {
    reference: TrackRef,
    class_id: usize,
    motion: Motion,
    appearance: Appearance,
    last_seen: f64,
    /// Whether the latest frame showed it.
    is_in_sight: bool,
}

impl Tracker {
    /// Gives each instance's track. A weak instance can only continue a track, and otherwise has none.
    pub fn follow(
        &mut self,
        time: f64,
        picture: &Picture,
        instances: &[Instance],
        is_strong: impl Fn(&Instance) -> bool,
    ) -> Vec<Option<TrackRef>> {
        let is_first_frame = self.time.is_none();
        self.advance_to(time);
        let looks: Vec<Appearance> = instances.iter().map(|instance| Appearance::of(instance, picture)).collect();
        let (mut strong, mut weak): (Vec<_>, _) = (0..instances.len()).partition(|&index| is_strong(&instances[index]));
        let (mut confirmed, mut tentative): (Vec<_>, _) =
            (0..self.tracks.len()).partition(|&index| self.tracks[index].reference.id.is_some());

        let cost = |track: usize, index: usize| self.tracks[track].cost(&instances[index], &looks[index], time);
        let weak_cost = |track: usize, index: usize| {
            let Track { motion, is_in_sight, .. } = &self.tracks[track];
            (*is_in_sight && motion.rect().iou(instances[index].rect) >= SURE_IOU).then(|| cost(track, index))?
        };
        let mut pairs = pair_off(&mut confirmed, &mut strong, cost);
        pairs.extend(pair_off(&mut confirmed, &mut weak, weak_cost));
        pairs.extend(pair_off(&mut tentative, &mut strong, cost));

        let mut references = vec![None; instances.len()];
        self.tracks.iter_mut().for_each(|track| track.is_in_sight = false);
        for (track, index) in pairs {
            let instance = &instances[index];
            // Where boxes overlap, a mask may well hold some of its neighbour.
            let overlaps = |other: &&Instance| is_strong(other) && other.rect.iou(instance.rect) > LEAST_IOU;
            let is_clear_view = is_strong(instance) && instances.iter().filter(overlaps).count() == 1;
            self.tracks[track].see(instance, is_clear_view.then_some(&looks[index]), time);
            references[index] = Some(self.confirm(track));
        }
        for index in strong {
            let track = self.start(&instances[index], looks[index].clone(), time);
            references[index] = Some(if is_first_frame { self.confirm(track) } else { self.tracks[track].reference });
        }
        references
    }

    fn advance_to(&mut self, time: f64) {
        let seconds = time - self.time.replace(time).unwrap_or(time);
        let is_looked_for = |track: &Track| track.reference.id.is_some() && time - track.last_seen <= MEMORY;
        self.tracks.retain(|track| track.is_in_sight || is_looked_for(track));
        self.tracks.sort_by(|one, other| other.last_seen.total_cmp(&one.last_seen));
        self.tracks.truncate(MAX_TRACKS);
        for track in &mut self.tracks {
            if !track.is_in_sight {
                track.motion.keep_size();
            }
            track.motion.advance(seconds.min(MEMORY) as f32);
        }
    }

    /// Gives the new track's index.
    fn start(&mut self, instance: &Instance, appearance: Appearance, time: f64) -> usize {
        self.started += 1;
        self.tracks.push(Track {
            reference: TrackRef { serial: self.started, id: None },
            class_id: instance.class_id,
            motion: Motion::new(instance.rect),
            appearance,
            last_seen: time,
            is_in_sight: true,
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

impl Track {
    /// Gives `None` if the instance cannot be this object.
    fn cost(&self, instance: &Instance, looks: &Appearance, time: f64) -> Option<f32> {
        let expected = self.motion.rect();
        let overlap = expected.iou(instance.rect);
        // A model may waver between two classes, such as car and truck.
        if instance.class_id != self.class_id && overlap < SURE_IOU {
            return None;
        }
        let ([x, y], [seen_x, seen_y]) = (expected.centre(), instance.rect.centre());
        let (size, seen_size) = (longer_side(expected), longer_side(instance.rect));
        let distance = (seen_x - x).hypot(seen_y - y) / size.max(seen_size);
        let is_in_reach = distance < REACH + REACH_A_SECOND * (time - self.last_seen) as f32
            && (0.5..2.0).contains(&(size / seen_size));
        if overlap < LEAST_IOU && !is_in_reach {
            return None;
        }
        let unlikeness = self.appearance.distance(looks);
        let cost = 1.0 - overlap * instance.confidence + COLOUR_WEIGHT * unlikeness + distance / 2.0;
        let most_unlikeness = match overlap {
            ..LEAST_IOU => SAME_COLOURS,
            SURE_IOU.. if self.is_in_sight => f32::INFINITY,
            _ => OTHER_COLOURS,
        };
        (unlikeness < most_unlikeness).then_some(cost)
    }

    fn see(&mut self, instance: &Instance, clear_view: Option<&Appearance>, time: f64) {
        self.motion.correct(instance.rect);
        if let Some(looks) = clear_view {
            self.appearance = self.appearance.clone().towards(looks, COLOUR_UPDATE);
        }
        self.class_id = instance.class_id;
        self.last_seen = time;
        self.is_in_sight = true;
    }
}
