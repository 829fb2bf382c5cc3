//! One object that is being followed: where it is looked for, what a match costs, and when it has earned an id.

use super::appearance::Appearance;
use super::assignment::UNPAIRED;
use super::motion::{Motion, longer_side, separation};
use crate::camera::Similarity;
use crate::geometry::{Rect, Size};
use crate::instance::Instance;

/// The least IoU at which boxes alone allow a match.
pub const MIN_IOU: f32 = 0.1;
/// The least IoU for a weak detection, and for one of another class.
pub const HIGH_IOU: f32 = 0.5;
/// The weight of the colour distance in the cost, in which 1 - IoU has the weight 1.
const COLOUR_WEIGHT: f32 = 4.0;
/// Colours that are closer than this allow a match with no overlap.
const SAME_COLOURS: f32 = 0.15;
/// Colours that are further apart than this allow a match only with a visible track, at [`HIGH_IOU`].
const OTHER_COLOURS: f32 = 0.25;
/// Colours that are further apart than this allow no match with another class.
const NO_LIKENESS: f32 = 0.75;
/// How far a match with no overlap may be from the predicted box, in units of its longer side. The reach grows with
/// each second that the track has been lost.
const REACH: f32 = 0.5;
const REACH_A_SECOND: f32 = 0.5;
/// The reach of a leap, which is a match of a new track whose velocity is not known yet.
const LEAP_REACH: f32 = 2.5;
/// A track may leap twice, because the frame's edge may have cut its first box, which spoils the first velocity.
const MAX_LEAPS: u32 = 2;
/// In a match with no overlap, one box's longer side is less than this many times the other's.
const SIZE_CHANGE: f32 = 2.0;
/// How much of a track's colours each clear view replaces.
const COLOUR_UPDATE: f32 = 0.1;
/// A lost track whose way leads out of the view is given up after this many seconds, or a newcomer would inherit it.
const LEAVING_SECONDS: f64 = 0.5;
/// A track of doubtful detections gets an id once it has been seen for this many seconds.
const PROBATION: f64 = 0.5;
/// Time in which a track overlaps one of its class that has an id counts by this share: it may be a part of that object.
const SHARE_OF_OVERLAPPED_TIME: f64 = 0.25;

/// The track that a detection belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TrackRef {
    /// A unique number that every track has from its start, and shares with the trace that led to it.
    pub(crate) serial: u64,
    /// The id that users see, which counts from 1. A track gets it once it is unlikely to be a false one.
    pub id: Option<u64>,
}

pub struct Track {
    pub reference: TrackRef,
    class_id: usize,
    motion: Motion,
    appearance: Appearance,
    /// The first box and the latest one, in the source space of the latest frame.
    first_rect: Rect,
    last_rect: Rect,
    pub last_seen: f64,
    /// Whether the latest frame showed the object.
    pub is_visible: bool,
    /// Whether the object has been found again where it was expected. Only then is it looked for while out of sight.
    pub is_established: bool,
    sightings: u32,
    pub mean_confidence: f32,
    /// How many seconds of its [`PROBATION`] the track has served.
    served: f64,
}

/// Where a track is looked for in one frame.
pub struct Search {
    expected: Rect,
    class_id: usize,
    /// How far from `expected` a match with no overlap may be, in units of a box's longer side.
    reach: f32,
    /// Every box that can match touches this one, which is the quickest thing to check.
    area: Rect,
}

/// How well a detected box fits the expected one.
pub struct Fit {
    /// The boxes' IoU.
    pub overlap: f32,
    /// The distance between the boxes' centres, in units of the longest side.
    pub distance: f32,
}

impl Search {
    fn new(expected: Rect, class_id: usize, reach: f32) -> Self {
        let ([x, y], side) = (expected.centre(), 2.0 * reach * SIZE_CHANGE * longer_side(expected));
        Self { expected, class_id, reach, area: Rect::around(x, y, side, side) }
    }

    /// Gives `None` if the instance is in no place where this object can be.
    pub fn fit(&self, instance: &Instance) -> Option<Fit> {
        let (area, seen) = (self.area, instance.rect);
        if seen.x1 > area.x2 || seen.x2 < area.x1 || seen.y1 > area.y2 || seen.y2 < area.y1 {
            return None;
        }
        let overlap = self.expected.iou(seen);
        // A model may waver between two classes, such as car and truck.
        if instance.class_id != self.class_id && overlap < HIGH_IOU {
            return None;
        }
        let distance = separation(self.expected, seen);
        let has_like_size =
            (1.0 / SIZE_CHANGE..SIZE_CHANGE).contains(&(longer_side(self.expected) / longer_side(seen)));
        (overlap >= MIN_IOU || (distance < self.reach && has_like_size)).then_some(Fit { overlap, distance })
    }
}

impl Track {
    pub fn new(serial: u64, instance: &Instance, appearance: Appearance, time: f64) -> Self {
        Self {
            reference: TrackRef { serial, id: None },
            class_id: instance.class_id,
            motion: Motion::new(instance.rect),
            appearance,
            first_rect: instance.rect,
            last_rect: instance.rect,
            last_seen: time,
            is_visible: true,
            is_established: false,
            sightings: 1,
            mean_confidence: instance.confidence,
            served: 0.0,
        }
    }

    /// Predicts the box `seconds` later, in a view that has moved by `change`.
    pub fn advance(&mut self, seconds: f32, change: Similarity) {
        self.motion.follow_camera(change);
        (self.first_rect, self.last_rect) = (change.rect(self.first_rect), change.rect(self.last_rect));
        if !self.is_visible {
            self.motion.keep_size();
        }
        self.motion.advance(seconds);
    }

    /// Whether the object has gone out of a frame of this size by its own motion, and not by the camera's.
    pub fn has_left(&self, frame: Size, time: f64) -> bool {
        let is_in_view = |rect: Rect| {
            let [x, y] = rect.centre();
            (0.0..frame.width as f32).contains(&x) && (0.0..frame.height as f32).contains(&y)
        };
        let is_lost = !self.is_visible && time - self.last_seen >= LEAVING_SECONDS;
        is_lost && is_in_view(self.last_rect) && !is_in_view(self.motion.rect())
    }

    pub fn search(&self, time: f64) -> Search {
        Search::new(self.motion.rect(), self.class_id, REACH + REACH_A_SECOND * (time - self.last_seen) as f32)
    }

    /// The wider search for an object that may move by more than its own size between two frames.
    pub fn search_for_leap(&self) -> Option<Search> {
        let may_leap = self.is_visible && !self.is_established && self.sightings <= MAX_LEAPS;
        may_leap.then(|| Search::new(self.motion.rect(), self.class_id, LEAP_REACH))
    }

    /// Gives `None` if the instance's colours cannot be this object's.
    pub fn cost(&self, Fit { overlap, distance }: Fit, instance: &Instance, appearance: &Appearance) -> Option<f32> {
        let colour_distance = self.appearance.distance(appearance);
        let cost = 1.0 - overlap * instance.confidence + COLOUR_WEIGHT * colour_distance + distance / 2.0;
        // An object in plain sight keeps its track whatever happens to its colours, unless a better match turns up.
        let in_plain_sight = cost.min(0.99 * UNPAIRED);
        match overlap {
            ..MIN_IOU => (colour_distance < SAME_COLOURS).then_some(cost),
            HIGH_IOU.. if self.is_visible && instance.class_id == self.class_id => Some(in_plain_sight),
            HIGH_IOU.. if self.is_visible => (colour_distance < NO_LIKENESS).then_some(in_plain_sight),
            _ => (colour_distance < OTHER_COLOURS).then_some(cost),
        }
    }

    pub fn cost_of_leap(&self, Fit { distance, .. }: Fit, appearance: &Appearance) -> Option<f32> {
        let colour_distance = self.appearance.distance(appearance);
        (colour_distance < OTHER_COLOURS).then_some(COLOUR_WEIGHT * colour_distance + distance / LEAP_REACH)
    }

    /// Takes a match. A leap only gives a velocity, which the next frame must bear out.
    pub fn update(&mut self, instance: &Instance, clear_view: Option<&Appearance>, time: f64, is_leap: bool) {
        // The filter would take many frames to learn a velocity that is so far from its first guess.
        if is_leap || (!self.is_established && self.motion.rect().iou(instance.rect) < HIGH_IOU) {
            self.motion = Motion::between(self.last_rect, instance.rect, (time - self.last_seen) as f32);
        } else {
            self.motion.correct(instance.rect, instance.confidence);
        }
        if let Some(appearance) = clear_view {
            self.appearance.approach(appearance, COLOUR_UPDATE);
        }
        self.sightings = self.sightings.saturating_add(1);
        self.mean_confidence += (instance.confidence - self.mean_confidence) / self.sightings as f32;
        self.is_established |= !is_leap;
        (self.class_id, self.last_rect, self.last_seen, self.is_visible) =
            (instance.class_id, instance.rect, time, true);
    }

    /// Adds a frame of `seconds` to the probation of a track that the model is not sure of, and says whether it is over.
    /// Most false tracks stay in one place or ride on another object, so one that travels alone is real at once.
    pub fn serve_probation(&mut self, seconds: f64, is_overlapped: bool) -> bool {
        self.served += if is_overlapped { seconds * SHARE_OF_OVERLAPPED_TIME } else { seconds };
        self.served >= PROBATION - 1e-6 || (!is_overlapped && separation(self.first_rect, self.last_rect) > 1.0)
    }
}
