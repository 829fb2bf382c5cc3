//! Holds frames back until it is known where each track was seen next, so that its gaps can be filled.

use std::collections::{BTreeMap, VecDeque};

use super::tracker::{MEMORY, TrackRef};
use crate::vision::geometry::Rect;
use crate::vision::instance::Instance;

/// However many frames a second a video has, no more than these are held back.
const MAX_HELD_FRAMES: usize = 1024;
/// A track's velocity is measured over up to so many seconds.
const STRIDE: f64 = 0.5;

/// It holds the instances of a few seconds, and no pixels.
#[derive(Default)]
pub struct Hindsight {
    /// The index and the time of each frame that is held back.
    held: VecDeque<(u64, f64)>,
    /// By the track's serial.
    trails: BTreeMap<u64, Trail>,
}

/// Where one track has been seen lately, oldest first.
#[derive(Default)]
pub struct Trail {
    pub id: Option<u64>,
    sightings: Vec<Sighting>,
}

pub struct Sighting {
    frame: u64,
    pub(super) time: f64,
    pub instance: Instance,
}

/// A frame, with what came before it and after it.
pub struct Moment<'a> {
    pub frame: u64,
    pub time: f64,
    trails: &'a BTreeMap<u64, Trail>,
}

impl Hindsight {
    /// Frames come in their order. `tracks` has an entry for each instance.
    pub fn add(&mut self, frame: u64, time: f64, instances: &[Instance], tracks: &[TrackRef]) {
        self.held.push_back((frame, time));
        for (instance, &TrackRef { serial, id }) in instances.iter().zip(tracks) {
            let trail = self.trails.entry(serial).or_default();
            trail.id = id;
            trail.sightings.push(Sighting { frame, time, instance: instance.clone() });
        }
    }

    /// The oldest frame that is held back, if nothing that is still to come could bear on it.
    pub fn next(&mut self, has_ended: bool) -> Option<Moment<'_>> {
        let &(_, newest) = self.held.back()?;
        let is_full = self.held.len() > MAX_HELD_FRAMES;
        let (frame, time) = self.held.pop_front_if(|(_, time)| has_ended || is_full || newest - *time > MEMORY)?;
        self.trails.retain(|_, trail| trail.forget_before(frame, time));
        Some(Moment { frame, time, trails: &self.trails })
    }
}

impl Moment<'_> {
    pub fn trails(&self) -> impl Iterator<Item = &Trail> {
        self.trails.values()
    }

    /// The track's box in this frame if it was seen there, or else on the line between the sightings around it.
    /// The instance is the one that was seen last.
    pub fn place_of<'a>(&self, trail: &'a Trail) -> Option<(Rect, &'a Instance)> {
        let (before, after) = trail.until(self.frame).last().zip(trail.from(self.frame).first())?;
        let share = (self.time - before.time) / (after.time - before.time).max(f64::MIN_POSITIVE);
        Some((before.instance.rect.towards(after.instance.rect, share as f32), &before.instance))
    }
}

impl Trail {
    /// The sightings up to this frame, and in it.
    pub(super) fn until(&self, frame: u64) -> &[Sighting] {
        &self.sightings[..self.sightings.partition_point(|sighting| sighting.frame <= frame)]
    }

    /// The sightings in this frame, and after it.
    pub(super) fn from(&self, frame: u64) -> &[Sighting] {
        &self.sightings[self.sightings.partition_point(|sighting| sighting.frame < frame)..]
    }

    /// The box of one of its sightings, moved to another time at the velocity that the track had around then.
    pub(super) fn extrapolate(&self, sighting: &Sighting, time: f64) -> Rect {
        let rect = sighting.instance.rect;
        let mut near = self.sightings.iter().filter(|other| (other.time - sighting.time).abs() <= STRIDE);
        let Some((first, last)) = near.next().zip(near.next_back()).filter(|(first, last)| last.time > first.time)
        else {
            return rect;
        };
        let share = ((time - sighting.time) / (last.time - first.time)) as f32;
        let ([x, y], [from_x, from_y], [to_x, to_y]) =
            (rect.centre(), first.instance.rect.centre(), last.instance.rect.centre());
        Rect::around(x + share * (to_x - from_x), y + share * (to_y - from_y), rect.width(), rect.height())
    }

    /// Drops what no frame from this one on can need, and says whether anything is left.
    fn forget_before(&mut self, frame: u64, time: f64) -> bool {
        let past = self.until(frame);
        let Some(latest) = past.last().map(|sighting| sighting.time) else { return true };
        let stale = past.partition_point(|sighting| sighting.time < latest - STRIDE);
        self.sightings.drain(..stale.max(past.len().saturating_sub(MAX_HELD_FRAMES)));
        time - latest <= MEMORY || !self.from(frame).is_empty()
    }
}
