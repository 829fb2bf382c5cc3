//! Holds frames back until it is known where each track was seen next, so that its gaps can be filled.

use std::collections::{BTreeMap, VecDeque};

use super::track::TrackRef;
use crate::camera::Similarity;
use crate::geometry::Rect;
use crate::instance::Instance;
use crate::mask::Mask;

/// How many seconds a frame is held back, and for how long a lost object stays covered.
pub(super) const HELD_SECONDS: f64 = 2.0;
/// However many frames a second a video has, no more than these are held back.
const MAX_HELD_FRAMES: usize = 1024;
/// A track's velocity is measured over up to so many seconds.
const VELOCITY_WINDOW: f64 = 0.5;

/// A delay buffer of a few seconds of tracked instances. It holds no pixels.
#[derive(Default)]
pub struct TrackBuffer {
    /// The index, the time and the camera of each frame that is held back.
    held: VecDeque<(u64, f64, Similarity)>,
    /// Each track's history, by its serial number.
    histories: BTreeMap<u64, TrackHistory>,
}

/// Where one track has been seen lately, oldest first.
#[derive(Default)]
pub struct TrackHistory {
    pub id: Option<u64>,
    sightings: Vec<Sighting>,
    /// The time of the track's first sighting, and its box in scene space.
    pub(super) start: Option<(f64, Rect)>,
    /// The number of all the track's sightings, and the sum of their confidences.
    count: u32,
    confidence_sum: f32,
}

pub struct Sighting {
    pub(super) frame: u64,
    pub(super) time: f64,
    pub(super) camera: Similarity,
    pub instance: Instance,
    /// Whether the track had its id by this frame.
    pub(super) has_id: bool,
}

impl Sighting {
    /// The sighting's box in the source space of another frame, which `camera` maps scene space to.
    pub(super) fn rect_for(&self, camera: Similarity) -> Rect {
        self.camera.change_to(camera).rect(self.instance.rect)
    }
}

/// A frame, with each track's sightings before it and after it.
pub struct BufferedFrame<'a> {
    pub index: u64,
    pub time: f64,
    pub(super) camera: Similarity,
    /// The time of the latest frame that has been added.
    pub(super) latest_time: f64,
    histories: &'a BTreeMap<u64, TrackHistory>,
}

impl TrackBuffer {
    /// Frames must come in order. `time` is in seconds, and `camera` maps scene space to this frame. `tracks` has an
    /// entry for each instance.
    pub fn add(&mut self, frame: u64, time: f64, camera: Similarity, instances: &[Instance], tracks: &[TrackRef]) {
        self.held.push_back((frame, time, camera));
        for (instance, &TrackRef { serial, id }) in instances.iter().zip(tracks) {
            self.histories
                .entry(serial)
                .or_default()
                .push(id, Sighting { frame, time, camera, instance: instance.clone(), has_id: id.is_some() });
        }
    }

    /// The bytes that the tracks' histories hold.
    pub fn byte_size(&self) -> u64 {
        self.histories.values().map(TrackHistory::byte_size).sum()
    }

    /// The oldest frame that is held back, once no later frame can add to its tracks.
    pub fn next(&mut self, has_ended: bool) -> Option<BufferedFrame<'_>> {
        let &(_, newest, _) = self.held.back()?;
        let is_full = self.held.len() > MAX_HELD_FRAMES;
        let (frame, time, camera) =
            self.held.pop_front_if(|(_, time, _)| has_ended || is_full || newest - *time > HELD_SECONDS)?;
        self.histories.retain(|_, history| history.forget_before(frame, time));
        Some(BufferedFrame { index: frame, time, camera, latest_time: newest, histories: &self.histories })
    }
}

impl BufferedFrame<'_> {
    pub fn histories(&self) -> impl Iterator<Item = &TrackHistory> {
        self.histories.values()
    }

    /// The track's box in this frame if it was seen there, or else interpolated between the sightings around it. The
    /// instance is the one that was seen last.
    pub fn box_of<'a>(&self, history: &'a TrackHistory) -> Option<(Rect, &'a Instance)> {
        let (before, after) = history.until(self.index).last().zip(history.from(self.index).first())?;
        let share = (self.time - before.time) / (after.time - before.time).max(f64::MIN_POSITIVE);
        Some((before.rect_for(self.camera).towards(after.rect_for(self.camera), share as f32), &before.instance))
    }
}

impl TrackHistory {
    pub(super) fn push(&mut self, id: Option<u64>, sighting: Sighting) {
        self.id = id;
        self.start.get_or_insert((sighting.time, sighting.rect_for(Similarity::STILL)));
        self.count = self.count.saturating_add(1);
        self.confidence_sum += sighting.instance.confidence;
        // Most false detections are seen once, and a vector would make room for four.
        if self.sightings.is_empty() {
            self.sightings.reserve_exact(1);
        }
        self.sightings.push(sighting);
    }

    /// Keeps only the boxes, which is all that the velocity needs.
    pub(super) fn drop_masks(&mut self) {
        self.sightings.iter_mut().for_each(|sighting| sighting.instance.mask = None);
    }

    pub(super) fn byte_size(&self) -> u64 {
        let masks = self.sightings.iter().filter_map(|sighting| sighting.instance.mask.as_ref());
        // A B-tree's nodes may be half empty.
        let own = 2 * size_of::<(u64, Self)>() + self.sightings.capacity() * size_of::<Sighting>();
        own as u64 + masks.map(Mask::byte_size).sum::<u64>()
    }

    pub(super) fn mean_confidence(&self) -> f32 {
        self.confidence_sum / self.count as f32
    }

    /// The sightings that are still kept.
    pub(super) fn all(&self) -> &[Sighting] {
        &self.sightings
    }

    /// The sightings up to this frame, and in it.
    pub(super) fn until(&self, frame: u64) -> &[Sighting] {
        &self.sightings[..self.sightings.partition_point(|sighting| sighting.frame <= frame)]
    }

    /// The sightings in this frame, and after it.
    pub(super) fn from(&self, frame: u64) -> &[Sighting] {
        &self.sightings[self.sightings.partition_point(|sighting| sighting.frame < frame)..]
    }

    /// The box of one of its sightings, moved to another time at the velocity that the track had around then,
    /// as a frame with this camera shows it.
    pub(super) fn extrapolate(&self, sighting: &Sighting, time: f64, camera: Similarity) -> Rect {
        let rect = sighting.rect_for(camera);
        let mut near = self.sightings.iter().filter(|other| (other.time - sighting.time).abs() <= VELOCITY_WINDOW);
        let Some((first, last)) = near.next().zip(near.next_back()).filter(|(first, last)| last.time > first.time)
        else {
            return rect;
        };
        let share = ((time - sighting.time) / (last.time - first.time)) as f32;
        let ([x, y], [from_x, from_y], [to_x, to_y]) =
            (rect.centre(), first.rect_for(camera).centre(), last.rect_for(camera).centre());
        Rect::around(x + share * (to_x - from_x), y + share * (to_y - from_y), rect.width(), rect.height())
    }

    /// Drops what no frame from this one on can need, and says whether anything is left.
    pub(super) fn forget_before(&mut self, frame: u64, time: f64) -> bool {
        let past = self.until(frame);
        let Some(latest) = past.last().map(|sighting| sighting.time) else { return true };
        let stale = past.partition_point(|sighting| sighting.time < latest - VELOCITY_WINDOW);
        self.sightings.drain(..stale.max(past.len().saturating_sub(MAX_HELD_FRAMES)));
        time - latest <= HELD_SECONDS || !self.from(frame).is_empty()
    }
}
