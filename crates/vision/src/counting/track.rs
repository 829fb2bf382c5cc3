//! Follows one track past all lines and zones, and decides whether it counts, and as what class.

use std::collections::BTreeMap;

use super::counts::Counts;
use super::figures::{Line, Zone};
use super::ground_point::{GroundPoint, Moment};
use super::observation::Observation;
use super::passage::{Crossing, LinePassage, ZoneEvent, ZonePassage};
use super::progress::{Event, EventKind, Progress, TrackRecord};
use crate::camera::distance;
use crate::tracking::MAX_LOST_SECONDS;

/// A track counts once it has been reported in a few frames over some time, or in many frames. A fast object is in view
/// only briefly, so a few frames are also enough if it has moved by its own size.
const FEW_FRAMES: u32 = 3;
const SOME_SECONDS: f64 = 0.5;
const MANY_FRAMES: u32 = 10;
/// The classes that are asked for must have at least this share of a track's votes.
const MIN_VOTE_SHARE: f32 = 0.05;
/// A track whose mean confidence is below this must be reported in half of its frames. Otherwise it is a pattern that
/// only now and then passes the threshold.
const FAINT: f32 = 0.3;
/// A track that does not count yet keeps at most so many events for when it does.
const MAX_HELD_EVENTS: usize = 1000;

#[derive(Clone)]
pub struct Track {
    id: Option<u64>,
    first_time: f64,
    /// Whether the track began in the video's first frame.
    was_there_at_start: bool,
    /// Where the track first had an id or a reported detection.
    first_vote: Option<GroundPoint>,
    last: GroundPoint,
    /// In how many frames the track has been observed since its first vote, and in how many it was reported.
    frames: u32,
    reported_frames: u32,
    /// The sum of the confidences for each class that was reported, and (`all_votes`) the sum over all observations.
    votes: BTreeMap<usize, f32>,
    all_votes: f32,
    counts: bool,
    /// Whether any event has been released. The track then counts for good.
    has_released: bool,
    /// The events that wait until the track counts, each with the index of its line or zone.
    held: Vec<(Moment, EventKind, usize)>,
    lines: Vec<(LinePassage, [u64; 2])>,
    zones: Vec<(ZonePassage, Stays)>,
}

#[derive(Clone, Copy, Default)]
struct Stays {
    entries: u64,
    /// The total length of the stays that are over.
    seconds: f64,
    /// The seconds after which a stay gives a dwell event.
    dwell_time: Option<f64>,
}

/// Why a track ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// The object has gone out of sight.
    Lost,
    /// The object was in sight when a live stream broke off. Its stay ends, but it is not taken to have gone on.
    Outage,
    /// The object is in sight in the video's last frame.
    VideoEnds,
}

impl Track {
    pub fn new(first: GroundPoint, is_first_frame: bool, lines: &[Line], dwell_times: &[Option<f64>]) -> Self {
        let zone = |&dwell_time| (ZonePassage::default(), Stays { dwell_time, ..Stays::default() });
        Self {
            id: None,
            first_time: first.moment.time,
            was_there_at_start: is_first_frame,
            first_vote: None,
            last: first,
            frames: 0,
            reported_frames: 0,
            votes: BTreeMap::new(),
            all_votes: 0.0,
            counts: false,
            has_released: false,
            held: Vec::new(),
            lines: lines.iter().map(|line| (LinePassage::new(line, first, is_first_frame), [0; 2])).collect(),
            zones: dwell_times.iter().map(zone).collect(),
        }
    }

    /// A fast object's first and last boxes may lie a whole step from the edge that it comes or goes through. `now`
    /// must be from the frame after the track's last, and is given back with the edge that its next step would reach.
    pub fn allow_for_speed(&mut self, now: GroundPoint, lines: &[Line]) -> GroundPoint {
        let is_second_sighting = self.last.moment.time == self.first_time;
        if is_second_sighting {
            let first = self.last.heading_away_from(now);
            for ((passage, _), line) in self.lines.iter_mut().zip(lines) {
                *passage = LinePassage::new(line, first, self.was_there_at_start);
                passage.step(line, first);
            }
        }
        now.heading_away_from(self.last)
    }

    pub fn vote(&mut self, observation: &Observation, now: GroundPoint) {
        self.id = observation.track.id;
        // A trace shows where an object came from, but not that it is real.
        if self.id.is_none() && !observation.is_reported {
            return;
        }
        let first = *self.first_vote.get_or_insert(now);
        let seconds = now.moment.time - first.moment.time;
        self.frames = self.frames.saturating_add(1);
        self.all_votes += observation.confidence;
        if observation.is_reported {
            self.reported_frames = self.reported_frames.saturating_add(1);
            *self.votes.entry(observation.class_id).or_default() += observation.confidence;
        }
        let has_lasted = self.reported_frames >= FEW_FRAMES && seconds >= SOME_SECONDS - 1e-6;
        let is_fast = self.reported_frames >= FEW_FRAMES && distance(first.foot, now.foot) >= now.size.max(first.size);
        let is_wanted = self.votes.values().sum::<f32>() >= MIN_VOTE_SHARE * self.all_votes;
        let flickers = self.reported_frames < self.frames.div_ceil(2) && self.all_votes < FAINT * self.frames as f32;
        self.counts |= self.id.is_some() && is_wanted && (has_lasted || is_fast || self.reported_frames >= MANY_FRAMES);
        self.counts &= self.has_released || !flickers;
    }

    fn class_id(&self) -> usize {
        self.votes.iter().max_by(|one, other| one.1.total_cmp(other.1)).map_or(0, |(&class_id, _)| class_id)
    }

    pub fn step(&mut self, now: GroundPoint, lines: &[Line], zones: &[Zone]) {
        self.last = now;
        for (index, line) in lines.iter().enumerate() {
            let crossing = self.lines[index].0.step(line, now);
            self.note_crossing(index, crossing);
        }
        for (index, zone) in zones.iter().enumerate() {
            let event = self.zones[index].0.step(zone, now);
            self.note_zone_event(index, event);
            let (passage, stays) = &mut self.zones[index];
            if let Some(seconds) = stays.dwell_time.and_then(|dwell_time| passage.dwell(dwell_time, now.moment)) {
                self.hold(now.moment, EventKind::Dwell(seconds), index);
            }
        }
    }

    fn note_crossing(&mut self, line: usize, crossing: Option<Crossing>) {
        let Some(Crossing { moment, is_to_right }) = crossing else { return };
        self.lines[line].1[usize::from(!is_to_right)] += 1;
        self.hold(moment, if is_to_right { EventKind::ToRight } else { EventKind::ToLeft }, line);
    }

    fn note_zone_event(&mut self, zone: usize, event: Option<ZoneEvent>) {
        match event {
            Some(ZoneEvent::Entry(moment)) => {
                self.zones[zone].1.entries += 1;
                self.hold(moment, EventKind::Entry, zone);
            }
            Some(ZoneEvent::Exit(moment, seconds)) => {
                self.zones[zone].1.seconds += seconds;
                self.hold(moment, EventKind::Exit(seconds), zone);
            }
            None => {}
        }
    }

    fn hold(&mut self, moment: Moment, kind: EventKind, figure: usize) {
        if self.held.len() < MAX_HELD_EVENTS {
            self.held.push((moment, kind, figure));
        }
    }

    /// The track's events since the last call, or none while it does not count.
    pub fn release(&mut self) -> Vec<Event> {
        let Some(track_id) = self.id.filter(|_| self.counts) else { return Vec::new() };
        let class_id = self.class_id();
        let event = |(Moment { frame, time }, kind, figure)| Event { frame, time, kind, figure, track_id, class_id };
        self.has_released |= !self.held.is_empty();
        self.held.drain(..).map(event).collect()
    }

    /// For each zone, whether the track counts and is in it.
    pub fn counts_as_inside(&self) -> impl Iterator<Item = bool> {
        self.zones.iter().map(|(passage, _)| self.counts && passage.entered.is_some())
    }

    /// Whether the tracker has given the track up by this time. It looks only for tracks that have an id, or were
    /// seen twice and may yet get one.
    pub fn is_over(&self, time: f64) -> bool {
        let is_looked_for = self.id.is_some() || self.reported_frames > 1;
        time - self.last.moment.time > if is_looked_for { MAX_LOST_SECONDS } else { 0.0 }
    }

    pub fn byte_size(&self) -> usize {
        2 * size_of::<Self>()
            + size_of_val(&self.lines[..])
            + size_of_val(&self.zones[..])
            + 2 * size_of_val(&self.held[..])
    }

    pub fn was_seen_in(&self, frame: u64) -> bool {
        self.last.moment.frame == frame
    }

    pub fn end(mut self, ending: Ending, lines: &[Line], zones: &[Zone], counts: &mut Counts, progress: &mut Progress) {
        for (index, line) in lines.iter().enumerate() {
            let crossing = self.lines[index].0.end(line, self.last, ending != Ending::Lost);
            self.note_crossing(index, crossing);
        }
        for (index, zone) in zones.iter().enumerate() {
            let event = self.zones[index].0.end(zone, self.last, ending == Ending::VideoEnds);
            self.note_zone_event(index, event);
        }
        progress.events.extend(self.release());
        self.add_to(counts);
        progress.ended.extend(self.id.filter(|_| self.counts).map(|id| TrackRecord {
            id,
            class_id: self.class_id(),
            first_time: self.first_time,
            last_time: self.last.moment.time,
            seconds_in_zones: self.zones.iter().map(|(_, stays)| stays.seconds).collect(),
        }));
    }

    pub fn add_to(&self, counts: &mut Counts) {
        if !self.counts {
            return;
        }
        let class_id = self.class_id();
        for (by_class, (_, own)) in counts.lines.iter_mut().zip(&self.lines).filter(|(_, (_, own))| *own != [0, 0]) {
            let total = by_class.entry(class_id).or_default();
            *total = [total[0] + own[0], total[1] + own[1]];
        }
        for (zone, (passage, stays)) in
            counts.zones.iter_mut().zip(&self.zones).filter(|(_, (_, stays))| stays.entries > 0)
        {
            *zone.entries.entry(class_id).or_default() += stays.entries;
            zone.seconds += stays.seconds + passage.entered.map_or(0.0, |entered| self.last.moment.time - entered.time);
        }
    }
}
