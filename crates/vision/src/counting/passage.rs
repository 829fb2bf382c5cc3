//! Whether one track has crossed one line, or entered or left one zone.
//!
//! Boxes jitter, and jump when part of an object is hidden. So a change of side counts only once the track is clearly
//! on the other side, and has stayed there.
//!
//! Beside a line near the frame's edge there is no room for that. So a track that begins at the edge and moves inward is
//! taken to have come from beyond the edge, and one that moves to the edge and ends there is taken to have gone on.

use super::figures::{Line, Zone};
use super::ground_point::{GroundPoint, Moment};
use crate::camera::Point;

/// A track is clearly on one side when it is this share of its box's height from the border.
const CLEARANCE: f32 = 0.1;
/// A track must stay clear of the border for `SETTLING` seconds, unless it gets `BEYOND_DOUBT` of its box's height away.
const SETTLING: f64 = 0.3;
const BEYOND_DOUBT: f32 = 0.5;
/// A track that ends at the frame's edge was leaving if it had come nearer by this share of its box's height.
const APPROACH: f32 = 0.25;

#[derive(Clone, Default)]
pub struct LinePassage {
    /// The latest point that was clearly on the side that the track is taken to be on.
    settled: Option<Point>,
    /// When and where the track first stood on the other side, if it has not been back since.
    crossed: Option<(Moment, Point)>,
    /// When the track got clear of the line on the other side, in seconds.
    clear_since: Option<f64>,
    /// How many pixels past the line the track was first seen, if it is taken to have crossed before that.
    head_start: f32,
    /// The track's greatest distance from the line on the settled side, in pixels.
    farthest: f32,
}

pub struct Crossing {
    pub moment: Moment,
    pub is_to_right: bool,
}

impl LinePassage {
    /// An object that is past the line in the video's first frame has not crossed it during the video.
    pub fn new(line: &Line, first: GroundPoint, is_first_frame: bool) -> Self {
        let offset = line.offset(first.foot);
        match first.beyond_edge {
            Some(origin) if line.offset(origin) * offset >= 0.0 => Self { settled: Some(origin), ..Self::default() },
            Some(origin) if !is_first_frame => {
                Self { settled: Some(origin), head_start: offset.abs(), ..Self::default() }
            }
            _ => Self::default(),
        }
    }

    pub fn step(&mut self, line: &Line, now: GroundPoint) -> Option<Crossing> {
        let offset = line.offset(now.foot);
        if self.settled.is_none_or(|settled| line.offset(settled) * offset >= 0.0) {
            let settled = if offset.abs() > CLEARANCE * now.height { Some(now.foot) } else { self.settled };
            *self = Self { settled, farthest: self.farthest.max(offset.abs()), ..Self::default() };
            return None;
        }
        let past = offset.abs() - self.head_start;
        self.crossed.get_or_insert((now.moment, now.foot));
        let since = *self.clear_since.get_or_insert(now.moment.time);
        if past <= CLEARANCE * now.height {
            self.clear_since = None;
            return None;
        }
        let is_sure = now.moment.time - since >= SETTLING || past > BEYOND_DOUBT * now.height;
        is_sure.then(|| self.settle(line, now.foot))?
    }

    /// A track that ends clearly on the other side has crossed, however briefly it was seen there.
    pub fn end(&mut self, line: &Line, last: GroundPoint, is_in_sight: bool) -> Option<Crossing> {
        if self.clear_since.is_some() {
            return self.settle(line, last.foot);
        }
        let (settled, beyond) = self.settled.zip(last.beyond_edge)?;
        let leads_across = line.offset(settled) * line.offset(beyond) < 0.0;
        let was_leaving = self.farthest - line.offset(last.foot).abs() > APPROACH * last.height;
        let is_across = self.crossed.is_some();
        if !(leads_across && was_leaving && (is_across || !is_in_sight)) {
            return None;
        }
        self.crossed.get_or_insert((last.moment, beyond));
        self.settle(line, beyond)
    }

    fn settle(&mut self, line: &Line, foot: Point) -> Option<Crossing> {
        let on_new_side = Self { settled: Some(foot), farthest: line.offset(foot).abs(), ..Self::default() };
        let Self { settled, crossed, .. } = std::mem::replace(self, on_new_side);
        let (from, (moment, to)) = settled.zip(crossed)?;
        line.is_crossed_between(from, to).then(|| Crossing { moment, is_to_right: line.offset(foot) > 0.0 })
    }
}

#[derive(Clone, Default)]
pub struct ZonePassage {
    /// When the track's present stay began.
    pub entered: Option<Moment>,
    /// When the track first stood outside, if it has not been back since.
    crossed: Option<Moment>,
    /// Whether the present stay has had its dwell event.
    has_dwelt: bool,
}

pub enum ZoneEvent {
    Entry(Moment),
    /// When the track left, and the length of its stay in seconds.
    Exit(Moment, f64),
}

impl ZonePassage {
    /// A zone may be narrower than the clearance, so an entry counts at once, and only an exit needs clearance.
    pub fn step(&mut self, zone: &Zone, now: GroundPoint) -> Option<ZoneEvent> {
        if now.is_in(zone) == self.entered.is_some() {
            self.crossed = None;
            return None;
        }
        let Some(entered) = self.entered else {
            self.entered = Some(now.moment);
            return Some(ZoneEvent::Entry(now.moment));
        };
        let crossed = *self.crossed.get_or_insert(now.moment);
        let outside = zone.distance(now.foot) / now.height;
        let has_left = outside > BEYOND_DOUBT || (outside > CLEARANCE && now.moment.time - crossed.time >= SETTLING);
        has_left.then(|| {
            *self = Self::default();
            ZoneEvent::Exit(crossed, crossed.time - entered.time)
        })
    }

    /// Gives the length of the present stay once: in the first frame that shows the track inside after `dwell_time`.
    pub fn dwell(&mut self, dwell_time: f64, now: Moment) -> Option<f64> {
        let seconds = now.time - self.entered?.time;
        let is_due = !self.has_dwelt && self.crossed.is_none() && seconds >= dwell_time - 1e-6;
        self.has_dwelt |= is_due;
        is_due.then_some(seconds)
    }

    /// A track that ends in a zone leaves it where it was last seen. One that is in sight when the video ends has left
    /// only if it is clearly outside.
    pub fn end(&mut self, zone: &Zone, last: GroundPoint, is_in_sight: bool) -> Option<ZoneEvent> {
        let is_outside = self.crossed.is_some() && zone.distance(last.foot) > CLEARANCE * last.height;
        if is_in_sight && !is_outside {
            return None;
        }
        let Self { entered, crossed, .. } = std::mem::take(self);
        let left = crossed.unwrap_or(last.moment);
        entered.map(|entered| ZoneEvent::Exit(left, left.time - entered.time))
    }
}
