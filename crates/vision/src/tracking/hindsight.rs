//! A track's box in a frame, improved by what the frames after it show.

use super::buffer::{BufferedFrame, HELD_SECONDS, Sighting, TrackHistory};
use super::motion::separation;
use super::tracker::SURE;
use crate::geometry::Rect;

/// A box is fitted to the sightings up to this many seconds before and after it.
const SMOOTHING: f64 = 0.25;
/// A gap of up to this many seconds is filled. In a longer one the object has often left the straight way.
const MAX_FILLED_GAP: f64 = 0.75;

/// A track's place in one frame.
pub struct TrackBox {
    pub id: u64,
    /// In the frame's source space. A filled or smoothed box may reach a little over the frame's edge.
    pub rect: Rect,
    pub confidence: f32,
}

/// The boxes of the tracks that have turned out to be real.
pub fn hindsight(frame: &BufferedFrame) -> Vec<TrackBox> {
    let place = |history: &TrackHistory| {
        let id = history.id.filter(|_| !is_false(frame, history))?;
        // Before a track had its id, its doubtful boxes were often those of a part of the object, or of a neighbour.
        let is_trusted = |sighting: &&Sighting| sighting.has_id || sighting.instance.confidence >= SURE;
        let before = history.until(frame.index).iter().rfind(is_trusted)?;
        let after = history.from(frame.index).iter().find(is_trusted)?;
        let gap = after.time - before.time;
        if gap > MAX_FILLED_GAP {
            return None;
        }
        let share = (frame.time - before.time) / gap.max(f64::MIN_POSITIVE);
        let [from, to] = [before, after].map(|seen| smoothed(seen, history.all().iter().filter(is_trusted), frame));
        Some(TrackBox { id, rect: from.towards(to, share as f32), confidence: before.instance.confidence })
    };
    frame.histories().filter_map(place).collect()
}

/// A false track is short, doubtful, and stays in one place. One that the video's end cuts short may be real.
fn is_false(frame: &BufferedFrame, history: &TrackHistory) -> bool {
    let (Some((first_time, first_rect)), Some(last)) = (history.start, history.all().last()) else { return true };
    last.time - first_time < HELD_SECONDS - SMOOTHING
        && last.time + SMOOTHING < frame.latest_time
        && history.mean_confidence() < SURE
        && separation(frame.camera.rect(first_rect), last.rect_for(frame.camera)) < 1.0
}

/// The sighting's box as `frame` shows it, on the least-squares line through the boxes around it in time.
fn smoothed<'a>(sighting: &Sighting, all: impl Iterator<Item = &'a Sighting>, frame: &BufferedFrame) -> Rect {
    let near = all.filter(|other| (other.time - sighting.time).abs() <= SMOOTHING);
    let near: Vec<(f32, Rect)> =
        near.map(|other| ((other.time - sighting.time) as f32, other.rect_for(frame.camera))).collect();
    let count = near.len() as f32;
    let mean_time = near.iter().map(|(time, _)| time).sum::<f32>() / count;
    let spread = near.iter().map(|(time, _)| (time - mean_time).powi(2)).sum::<f32>().max(f32::MIN_POSITIVE);
    let weight = |time: f32| 1.0 / count - mean_time * (time - mean_time) / spread;
    let fitted = |side: fn(&Rect) -> f32| near.iter().map(|(time, rect)| weight(*time) * side(rect)).sum();
    let rect = Rect { x1: fitted(|r| r.x1), y1: fitted(|r| r.y1), x2: fitted(|r| r.x2), y2: fitted(|r| r.y2) };
    if rect.is_proper() { rect } else { sighting.rect_for(frame.camera) }
}
