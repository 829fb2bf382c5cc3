//! What to hide in a frame of a live stream, where no later frame can be waited for.

use std::collections::BTreeMap;

use super::buffer::{HELD_SECONDS, Sighting, TrackHistory};
use super::motion::longer_side;
use super::track::TrackRef;
use crate::camera::Similarity;
use crate::geometry::Size;
use crate::instance::Instance;
use crate::mask::Mask;
use crate::reshape;

/// An object that was seen only once is not looked for again. It stays hidden for so many seconds.
const TENTATIVE_SECONDS: f64 = 0.5;
/// With each second out of sight, a mask grows by this share of its box's longer side.
const GROWTH_A_SECOND: f32 = 0.2;
/// A mask is copied along its track's path at most so many times.
const MAX_PATH_STEPS: f32 = 8.0;

/// Decides what to redact in a live stream. It holds each track's latest mask, and no pixels.
#[derive(Default)]
pub struct LiveCover {
    /// Each track's history, by its serial number.
    histories: BTreeMap<u64, TrackHistory>,
    /// How many frames have come.
    frames: u64,
}

impl LiveCover {
    /// The frame's own instances, and one for each track that is out of sight and may come back.
    /// Frames come in their order. `tracks` has an entry for each instance.
    pub fn cover(
        &mut self,
        time: f64,
        camera: Similarity,
        instances: &[Instance],
        tracks: &[TrackRef],
        picture: Size,
    ) -> Vec<Instance> {
        self.frames += 1;
        let frame = self.frames;
        for (instance, track) in instances.iter().zip(tracks) {
            let history = self.histories.entry(track.serial).or_default();
            history.drop_masks();
            history.push(
                track.id,
                Sighting { frame, time, camera, instance: instance.clone(), has_id: track.id.is_some() },
            );
        }
        self.histories.retain(|_, history| {
            history.forget_before(frame, time);
            let seconds = if history.id.is_some() { HELD_SECONDS } else { TENTATIVE_SECONDS };
            // However slowly frames come, the tracker looks for what the previous frame showed.
            history.until(frame).last().is_some_and(|last| time - last.time <= seconds || last.frame + 1 == frame)
        });
        let lost = self.histories.values().filter_map(|history| {
            let last = history.until(frame).last().filter(|last| last.frame < frame)?;
            whereabouts(history, last, time, camera, picture)
        });
        instances.iter().cloned().chain(lost).collect()
    }

    /// The bytes that the tracks' histories hold.
    pub fn byte_size(&self) -> u64 {
        self.histories.values().map(TrackHistory::byte_size).sum()
    }
}

/// Where a lost object may be. It may have stopped or gone on, so its mask is swept along its path, and then grown.
fn whereabouts(
    history: &TrackHistory,
    last: &Sighting,
    time: f64,
    camera: Similarity,
    picture: Size,
) -> Option<Instance> {
    let seconds = (time - last.time).min(HELD_SECONDS);
    let (from, to) = (last.rect_for(camera), history.extrapolate(last, last.time + seconds, camera));
    let widths_moved = ((to.x1 - from.x1) / from.width()).hypot((to.y1 - from.y1) / from.height());
    let steps = (2.0 * widths_moved).ceil().clamp(1.0, MAX_PATH_STEPS) as u32;

    let region = Some(last.instance.region()).filter(|region| !region.spans().is_empty());
    let region = region.map_or_else(|| Mask::filling(last.instance.rect), |region| region.into_owned());
    let copy =
        |step: u32| reshape::moved(&region, last.instance.rect, from.towards(to, step as f32 / steps as f32), picture);
    let path = Mask::covering((0..=steps).flat_map(|step| copy(step).spans().to_vec()));
    let radius = (GROWTH_A_SECOND * seconds as f32 * longer_side(from)).ceil() as u32;
    let mask = reshape::dilate(&path, radius, picture);
    let Instance { class_id, confidence, .. } = last.instance;
    Some(Instance { class_id, confidence, rect: mask.bounds()?, mask: Some(mask) })
}
