//! ByteTrack's rounds of matching, with a cost that also compares the colours under each mask.

use super::appearance::Appearance;
use super::assignment::match_greedily;
use super::motion::{Motion, longer_side};
use crate::vision::instance::Instance;
use crate::vision::picture::Picture;

/// How many seconds a track that is out of sight is looked for.
pub const MAX_LOST_SECONDS: f64 = 2.0;
/// At most so many tracks are looked for. Those that were seen last are kept.
const MAX_TRACKS: usize = 10_000;
/// The least overlap at which boxes alone allow a match.
const MIN_IOU: f32 = 0.1;
/// The least overlap for a weak detection, and for one of another class.
const HIGH_IOU: f32 = 0.5;
/// The weight of the colour distance in the cost, in which 1 - IoU has the weight 1.
const COLOUR_WEIGHT: f32 = 4.0;
/// Colours that are closer than this allow a match with no overlap.
const SAME_COLOURS: f32 = 0.15;
/// Colours that are further apart than this allow a match only with a visible track, at [`HIGH_IOU`].
const OTHER_COLOURS: f32 = 0.25;
/// How far a match with no overlap may be from the predicted box, in units of its longer side. The reach grows with
/// each second that the track has been lost.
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
    is_visible: bool,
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
        let appearances: Vec<Appearance> = instances.iter().map(|instance| Appearance::of(instance, picture)).collect();
        let (mut strong, mut weak): (Vec<_>, _) = (0..instances.len()).partition(|&index| is_strong(&instances[index]));
        let (mut confirmed, mut tentative): (Vec<_>, _) =
            (0..self.tracks.len()).partition(|&index| self.tracks[index].reference.id.is_some());

        let cost = |track: usize, index: usize| self.tracks[track].cost(&instances[index], &appearances[index], time);
        let weak_cost = |track: usize, index: usize| {
            let Track { motion, is_visible, .. } = &self.tracks[track];
            (*is_visible && motion.rect().iou(instances[index].rect) >= HIGH_IOU).then(|| cost(track, index))?
        };
        let mut pairs = match_greedily(&mut confirmed, &mut strong, cost);
        pairs.extend(match_greedily(&mut confirmed, &mut weak, weak_cost));
        pairs.extend(match_greedily(&mut tentative, &mut strong, cost));

        let mut references = vec![None; instances.len()];
        self.tracks.iter_mut().for_each(|track| track.is_visible = false);
        for (track, index) in pairs {
            let instance = &instances[index];
            // Where boxes overlap, a mask may well hold some of its neighbour.
            let overlaps = |other: &&Instance| is_strong(other) && other.rect.iou(instance.rect) > MIN_IOU;
            let is_clear_view = is_strong(instance) && instances.iter().filter(overlaps).count() == 1;
            self.tracks[track].update(instance, is_clear_view.then_some(&appearances[index]), time);
            references[index] = Some(self.confirm(track));
        }
        for index in strong {
            let track = self.start(&instances[index], appearances[index].clone(), time);
            references[index] = Some(if is_first_frame { self.confirm(track) } else { self.tracks[track].reference });
        }
        references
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
    fn start(&mut self, instance: &Instance, appearance: Appearance, time: f64) -> usize {
        self.started += 1;
        self.tracks.push(Track {
            reference: TrackRef { serial: self.started, id: None },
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

impl Track {
    /// Gives `None` if the instance cannot be this object.
    fn cost(&self, instance: &Instance, appearance: &Appearance, time: f64) -> Option<f32> {
        let expected = self.motion.rect();
        let overlap = expected.iou(instance.rect);
        // A model may waver between two classes, such as car and truck.
        if instance.class_id != self.class_id && overlap < HIGH_IOU {
            return None;
        }
        let ([x, y], [seen_x, seen_y]) = (expected.centre(), instance.rect.centre());
        let (size, seen_size) = (longer_side(expected), longer_side(instance.rect));
        let distance = (seen_x - x).hypot(seen_y - y) / size.max(seen_size);
        let is_in_reach = distance < REACH + REACH_A_SECOND * (time - self.last_seen) as f32
            && (0.5..2.0).contains(&(size / seen_size));
        if overlap < MIN_IOU && !is_in_reach {
            return None;
        }
        let colour_distance = self.appearance.distance(appearance);
        let cost = 1.0 - overlap * instance.confidence + COLOUR_WEIGHT * colour_distance + distance / 2.0;
        let max_colour_distance = match overlap {
            ..MIN_IOU => SAME_COLOURS,
            HIGH_IOU.. if self.is_visible => f32::INFINITY,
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
