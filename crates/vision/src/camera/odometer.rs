//! Follows the camera from frame to frame, and decides which key frames to go by.
//!
//! What covers the background, such as a lorry, has no features in the key frame, and so does not affect the estimate.
//! A new key frame is taken only when the camera has left the old one, or the view has long failed to match it.

use super::key_frame::{Bearing, KeyFrame};
use super::similarity::{Similarity, distance};
use super::thumbnail::Thumbnail;
use crate::geometry::Rect;

/// The most key frames that are kept: always the first, and then the latest ones.
const MAX_KEY_FRAMES: usize = 4;
/// A key frame needs no replacement while this share of its features is found.
const GOOD_SUPPORT: f32 = 0.4;
/// A camera at rest is taken to have moved only if this share of the features says so.
const SUPPORT_TO_START: f32 = 0.3;
/// A key frame is left once a corner of the view has moved by this share of the shorter side.
const MAX_TRAVEL: f32 = 0.2;
/// Two key frames contradict each other if they place a corner of the view this share of the shorter side apart.
const MAX_DISAGREEMENT: f32 = 0.04;
/// Seconds of occlusion before a camera at rest takes a new key frame.
const PATIENCE: f64 = 10.0;
/// Seconds until the next try for a key frame, after a view with too few features.
const RETRY: f64 = 0.5;

#[derive(Default)]
pub struct Odometer {
    /// Oldest first. The last key frame is the one in use.
    key_frames: Vec<KeyFrame>,
    /// From scene space to the latest frame, in the thumbnail's pixels.
    pose: Similarity,
    /// How the pose changed in the latest frame that could be placed.
    step: Similarity,
    /// Whether the latest frame that could be placed had another pose than the one before it.
    is_moving: bool,
    /// The video time, in seconds, at which a new key frame is taken unless the one in use regains good support.
    renew_at: f64,
    frames: usize,
}

impl Odometer {
    /// The most memory that an odometer takes: for each key frame and the current frame, a thumbnail and its features.
    pub const BYTES: u64 = (MAX_KEY_FRAMES as u64 + 1) * (600 << 10);

    /// The transform from scene space to this frame's source space. `objects` are boxes in source space, which are not
    /// used as background. A cut starts a new scene, with this frame as its first.
    pub fn follow(&mut self, time: f64, thumbnail: Thumbnail, objects: &[Rect], is_cut: bool) -> Similarity {
        if is_cut {
            *self = Self::default();
        }
        let reduction = thumbnail.reduction as f32;
        let (to_thumbnail, to_source) = (Similarity::zoom(1.0 / reduction), Similarity::zoom(reduction));

        // A few features also match by chance, as where a lorry's grille passes before a fence.
        let is_credible = |bearing: &Bearing| bearing.support >= SUPPORT_TO_START;
        let bearing = self.locate(&thumbnail).filter(|bearing| self.is_moving || is_credible(bearing));
        let is_good = bearing.as_ref().is_some_and(|bearing| bearing.support >= GOOD_SUPPORT);
        if let Some(Bearing { pose, .. }) = bearing {
            self.is_moving = pose != self.pose;
            self.step = self.pose.change_to(pose);
            self.pose = pose;
        }
        if is_good {
            self.renew_at = time + PATIENCE;
        }
        let is_lost = !is_good && (self.is_moving || time >= self.renew_at);
        if is_lost || (self.is_moving && self.has_left_key_frame(&thumbnail)) {
            let objects: Vec<Rect> = objects.iter().map(|&rect| to_thumbnail.rect(rect)).collect();
            let key_frame = KeyFrame::new(thumbnail, &objects, self.pose);
            self.renew_at = time + if key_frame.is_some() { PATIENCE } else { RETRY };
            self.is_moving &= key_frame.is_some();
            self.key_frames.extend(key_frame);
            if self.key_frames.len() > MAX_KEY_FRAMES {
                self.key_frames.remove(1);
            }
        }
        if self.pose == Similarity::STILL { Similarity::STILL } else { to_thumbnail.then(self.pose).then(to_source) }
    }

    /// Each call first tries one of the older key frames, in rotation. Matching an older key frame removes the drift
    /// since it was taken, so the newer ones are then dropped.
    fn locate(&mut self, thumbnail: &Thumbnail) -> Option<Bearing> {
        self.frames += 1;
        let older = self.frames.checked_rem(self.key_frames.len().checked_sub(1)?);
        let by_latest = || self.locate_by_latest(thumbnail);
        let by_older = older.and_then(|index| {
            let key_frame = &self.key_frames[index];
            let bearing = key_frame.locate(thumbnail, key_frame.pose)?;
            let is_near = !moves_beyond(MAX_TRAVEL, key_frame.pose.change_to(bearing.pose), thumbnail);
            (is_near && bearing.support >= GOOD_SUPPORT).then_some((index, bearing))
        });
        let Some((index, bearing)) = by_older else { return by_latest() };

        // A pattern that repeats, such as a belt's slats, matches an older key frame again and again as it moves on.
        // Each such match would throw the tracks back.
        let contradicts = |latest: &Bearing| {
            latest.support >= GOOD_SUPPORT
                && moves_beyond(MAX_DISAGREEMENT, latest.pose.change_to(bearing.pose), thumbnail)
        };
        if let Some(latest) = self.is_moving.then(by_latest).flatten().filter(contradicts) {
            return Some(latest);
        }
        self.key_frames.truncate(index + 1);
        Some(bearing)
    }

    /// One step can take a fast view beyond the reach of the key frame's search. So if the view is not found near its
    /// last pose, it is looked for where another such step leads.
    fn locate_by_latest(&self, thumbnail: &Thumbnail) -> Option<Bearing> {
        let key_frame = self.key_frames.last()?;
        let is_good = |bearing: &Bearing| bearing.support >= GOOD_SUPPORT;
        let near = key_frame.locate(thumbnail, self.pose);
        if !self.is_moving || near.as_ref().is_some_and(is_good) {
            return near;
        }
        key_frame.locate(thumbnail, self.pose.then(self.step)).filter(is_good).or(near)
    }

    fn has_left_key_frame(&self, thumbnail: &Thumbnail) -> bool {
        self.key_frames
            .last()
            .is_some_and(|key_frame| moves_beyond(MAX_TRAVEL, key_frame.pose.change_to(self.pose), thumbnail))
    }
}

/// Whether `change` moves a corner of the view by more than `share` of the shorter side.
fn moves_beyond(share: f32, change: Similarity, thumbnail: &Thumbnail) -> bool {
    let [width, height] = thumbnail.sides();
    let corners = [[0.0, 0.0], [width, 0.0], [0.0, height], [width, height]];
    corners.into_iter().any(|corner| distance(change.point(corner), corner) > share * width.min(height))
}
