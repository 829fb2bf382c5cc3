//! What to hide in a frame: what the model saw there, and what it must have missed.

use super::buffer::{BufferedFrame, Sighting, TrackHistory};
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::reshape;

/// A track is hidden for so many seconds before its first sighting, and after its last.
const LEAD: f64 = 0.5;
/// As [`LEAD`], for an object that was seen only once, which may be a false detection.
const TENTATIVE_LEAD: f64 = 0.2;

pub fn cover(frame: &BufferedFrame, picture: Size) -> Vec<Instance> {
    let places = frame.histories().flat_map(|history| sightings_to_draw(frame, history));
    let moved = |(sighting, to): (&Sighting, Rect)| {
        let Instance { rect: from, ref mask, class_id, confidence } = sighting.instance;
        let rect = Some(to.inside(picture)).filter(|rect| rect.is_proper())?;
        Some(Instance {
            class_id,
            confidence,
            rect,
            mask: mask.as_ref().map(|mask| reshape::moved(mask, from, to, picture)),
        })
    };
    places.filter_map(moved).collect()
}

/// The sightings whose masks stand for a track in this frame, each with the box that it is moved to.
fn sightings_to_draw<'a>(frame: &BufferedFrame, history: &'a TrackHistory) -> Vec<(&'a Sighting, Rect)> {
    let before = history.until(frame.index).last();
    let after = history.from(frame.index).first();
    match (before.zip(after), frame.box_of(history)) {
        (Some((seen, same)), _) if std::ptr::eq(seen, same) => vec![(seen, seen.instance.rect)],
        // The object's shape during a gap is unknown, so the masks from before and after the gap are both used.
        (Some((before, after)), Some((rect, _))) => vec![(before, rect), (after, rect)],
        _ => {
            let lead = if history.id.is_some() { LEAD } else { TENTATIVE_LEAD };
            let nearest = before.or(after).filter(|sighting| (sighting.time - frame.time).abs() <= lead + 1e-3);
            nearest
                .map(|sighting| (sighting, history.extrapolate(sighting, frame.time, frame.camera)))
                .into_iter()
                .collect()
        }
    }
}
