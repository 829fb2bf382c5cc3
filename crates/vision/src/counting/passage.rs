//! Whether one track has crossed one line, or entered or left one zone.
//!
//! Boxes jitter, and jump when part of an object is hidden. So a change of side counts only once the track is clearly
//! on the other side, and has stayed there.

use super::figures::{Line, Zone};
use crate::camera::Point;

/// A track is clearly on one side when it is this share of its box's height from the border.
const CLEARANCE: f32 = 0.1;
/// A track must stay clear of the border for `DWELL` seconds, unless it gets `BEYOND_DOUBT` of its box's height away.
const DWELL: f64 = 0.3;
const BEYOND_DOUBT: f32 = 0.5;

/// A frame's index and its time in seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub frame: u64,
    pub time: f64,
}

/// Where a track stood in one frame: the middle of its box's bottom edge, and the box's height, in scene space.
#[derive(Clone, Copy)]
pub struct GroundPoint {
    pub moment: Moment,
    pub foot: Point,
    pub height: f32,
}

#[derive(Clone, Default)]
pub struct LinePassage {
    /// The latest point that was clearly on the side that the track is taken to be on.
    settled: Option<Point>,
    /// When and where the track first stood on the other side, if it has not been back since.
    crossed: Option<GroundPoint>,
    /// When the track got clear of the line on the other side, in seconds.
    clear_since: Option<f64>,
}

pub struct Crossing {
    pub moment: Moment,
    pub is_to_right: bool,
}

impl LinePassage {
    pub fn step(&mut self, line: &Line, now: GroundPoint) -> Option<Crossing> {
        let offset = line.offset(now.foot);
        let is_clear = offset.abs() > CLEARANCE * now.height;
        if self.settled.is_none_or(|settled| line.offset(settled) * offset >= 0.0) {
            *self = Self { settled: if is_clear { Some(now.foot) } else { self.settled }, ..Self::default() };
            return None;
        }
        self.crossed.get_or_insert(now);
        let since = *self.clear_since.get_or_insert(now.moment.time);
        if !is_clear {
            self.clear_since = None;
            return None;
        }
        let is_sure = now.moment.time - since >= DWELL || offset.abs() > BEYOND_DOUBT * now.height;
        is_sure.then(|| self.settle(line, now.foot))?
    }

    /// A track that ends clearly on the other side has crossed, however briefly it was seen there.
    pub fn end(&mut self, line: &Line, last: GroundPoint) -> Option<Crossing> {
        self.clear_since.and_then(|_| self.settle(line, last.foot))
    }

    fn settle(&mut self, line: &Line, foot: Point) -> Option<Crossing> {
        let Self { settled, crossed, .. } = std::mem::replace(self, Self { settled: Some(foot), ..Self::default() });
        let (from, to) = settled.zip(crossed)?;
        line.is_crossed_between(from, to.foot)
            .then(|| Crossing { moment: to.moment, is_to_right: line.offset(foot) > 0.0 })
    }
}

#[derive(Clone, Default)]
pub struct ZonePassage {
    /// When the track's present stay began.
    pub entered: Option<Moment>,
    /// When the track first stood outside, if it has not been back since.
    crossed: Option<Moment>,
}

pub enum ZoneEvent {
    Entry(Moment),
    /// When the track left, and the length of its stay in seconds.
    Exit(Moment, f64),
}

impl ZonePassage {
    /// A zone may be narrower than the clearance, so an entry counts at once, and only an exit needs clearance.
    pub fn step(&mut self, zone: &Zone, now: GroundPoint) -> Option<ZoneEvent> {
        if zone.holds(now.foot) == self.entered.is_some() {
            self.crossed = None;
            return None;
        }
        let Some(entered) = self.entered else {
            self.entered = Some(now.moment);
            return Some(ZoneEvent::Entry(now.moment));
        };
        let crossed = *self.crossed.get_or_insert(now.moment);
        let outside = zone.distance(now.foot) / now.height;
        let has_left = outside > BEYOND_DOUBT || (outside > CLEARANCE && now.moment.time - crossed.time >= DWELL);
        has_left.then(|| {
            *self = Self::default();
            ZoneEvent::Exit(crossed, crossed.time - entered.time)
        })
    }

    /// A track that ends in a zone leaves it where it was last seen.
    pub fn end(&mut self, last: Moment) -> Option<ZoneEvent> {
        let Self { entered, crossed } = std::mem::take(self);
        let left = crossed.unwrap_or(last);
        entered.map(|entered| ZoneEvent::Exit(left, left.time - entered.time))
    }
}
