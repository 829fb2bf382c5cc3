//! What to hide in a frame: what the model saw there, and what it must have missed.

use super::hindsight::{Moment, Sighting, Trail};
use crate::vision::geometry::{Rect, Size};
use crate::vision::instance::Instance;
use crate::vision::reshape;

/// A track is hidden for so many seconds before its first sighting, and after its last.
const LEAD: f64 = 0.5;
/// The same for an object that was seen only once, and so may well be none.
const TENTATIVE_LEAD: f64 = 0.2;

pub fn cover(moment: &Moment, picture: Size) -> Vec<Instance> {
    let places = moment.trails().flat_map(|trail| places(moment, trail));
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
fn places<'a>(moment: &Moment, trail: &'a Trail) -> Vec<(&'a Sighting, Rect)> {
    let before = trail.until(moment.frame).last();
    let after = trail.from(moment.frame).first();
    match (before.zip(after), moment.place_of(trail)) {
        (Some((seen, same)), _) if std::ptr::eq(seen, same) => vec![(seen, seen.instance.rect)],
        // Its shape in a gap is unknown, so both that it had around the gap are used.
        (Some((before, after)), Some((rect, _))) => vec![(before, rect), (after, rect)],
        _ => {
            let lead = if trail.id.is_some() { LEAD } else { TENTATIVE_LEAD };
            let nearest = before.or(after).filter(|sighting| (sighting.time - moment.time).abs() <= lead + 1e-3);
            nearest.map(|sighting| (sighting, trail.extrapolate(sighting, moment.time))).into_iter().collect()
        }
    }
}
