//! Follows each track past all lines and zones, and decides which tracks count, and as what class.

use std::collections::BTreeMap;

use super::counts::{Counts, ZoneCounts};
use super::figures::{Line, Zone, foot};
use super::passage::{Crossing, GroundPoint, LinePassage, Moment, ZoneEvent, ZonePassage};
use crate::camera::Similarity;
use crate::geometry::Rect;
use crate::instance::Instance;
use crate::tracking::{MAX_LOST_SECONDS, TrackRef};

/// A track counts once it has been reported in a few frames over some time, or in many frames.
const FEW_FRAMES: u32 = 3;
const SOME_SECONDS: f64 = 0.5;
const MANY_FRAMES: u32 = 10;
/// The classes that are asked for must have at least this share of a track's votes.
const MIN_VOTE_SHARE: f32 = 0.05;
/// A track that does not count yet keeps at most so many events for when it does.
const MAX_HELD_EVENTS: usize = 1000;

/// One detection of a track, in one frame.
#[derive(Clone, Copy)]
pub struct Observation {
    pub track: TrackRef,
    /// The box, in the frame's source space.
    pub rect: Rect,
    pub class_id: usize,
    pub confidence: f32,
    /// False for a detection that is too weak, or of a class that is not asked for. Such a detection only shows where
    /// the track is.
    pub is_reported: bool,
}

impl Observation {
    pub fn of(&Instance { rect, class_id, confidence, .. }: &Instance, track: TrackRef, is_reported: bool) -> Self {
        Self { track, rect, class_id, confidence, is_reported }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind {
    ToRight,
    ToLeft,
    Entry,
    /// The track left a zone, after a stay of this many seconds.
    Exit(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Event {
    /// The index of the frame in which the event happened, which is a little before the event is confirmed.
    pub frame: u64,
    pub time: f64,
    pub kind: EventKind,
    /// The index of the event's line or zone.
    pub figure: usize,
    pub track_id: u64,
    /// The class with the highest sum of confidences on the track so far.
    pub class_id: usize,
}

/// A track that counted, and has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackRecord {
    pub id: u64,
    /// The class with the highest sum of confidences over the whole track.
    pub class_id: usize,
    pub first_time: f64,
    pub last_time: f64,
    pub seconds_in_zones: Vec<f64>,
}

/// What has become certain in one frame.
#[derive(Default)]
pub struct Progress {
    pub events: Vec<Event>,
    pub ended: Vec<TrackRecord>,
}

pub struct Counter {
    lines: Vec<Line>,
    zones: Vec<Zone>,
    /// The tracks by their serial numbers. Only tracks that may be seen again are kept, so memory does not grow with
    /// time.
    tracks: BTreeMap<u64, Track>,
    /// The counts of the tracks that have ended. Live tracks are added on request, because their class may still
    /// change.
    settled: Counts,
}

struct Track {
    id: Option<u64>,
    first_time: f64,
    /// When the track first had an id or a reported detection, in seconds.
    first_vote_time: Option<f64>,
    last: GroundPoint,
    reported_frames: u32,
    /// The sum of the confidences for each class that was reported, and (`all_votes`) the sum over all observations.
    votes: BTreeMap<usize, f32>,
    all_votes: f32,
    counts: bool,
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
}

impl Counter {
    pub fn new(lines: Vec<Line>, zones: Vec<Zone>) -> Self {
        let settled =
            Counts { lines: vec![BTreeMap::new(); lines.len()], zones: vec![ZoneCounts::default(); zones.len()] };
        Self { lines, zones, tracks: BTreeMap::new(), settled }
    }

    /// Adds one frame's observations. Frames must come in order. `time` is in seconds, and `camera` maps scene space to
    /// this frame.
    pub fn add(&mut self, frame: u64, time: f64, camera: Similarity, observations: &[Observation]) -> Progress {
        let (moment, to_scene) = (Moment { frame, time }, camera.change_to(Similarity::STILL));
        let mut progress = Progress::default();
        self.settled.zones.iter_mut().for_each(|zone| zone.inside = 0);
        for observation in observations {
            let height = observation.rect.height() * to_scene.scale();
            let ground_point = GroundPoint { moment, foot: to_scene.point(foot(observation.rect)), height };
            let new = || Track::new(ground_point, self.lines.len(), self.zones.len());
            let track = self.tracks.entry(observation.track.serial).or_insert_with(new);
            track.vote(observation, time);
            track.step(ground_point, &self.lines, &self.zones);
            progress.events.extend(track.release());
            for (zone, (passage, _)) in self.settled.zones.iter_mut().zip(&track.zones).filter(|_| track.counts) {
                zone.inside += u64::from(passage.entered.is_some());
                zone.most_at_once = zone.most_at_once.max(zone.inside);
            }
        }
        // The tracker looks only for tracks that have an id.
        let patience = |track: &Track| if track.id.is_some() { MAX_LOST_SECONDS } else { 0.0 };
        let is_over = |_: &u64, track: &mut Track| time - track.last.moment.time > patience(track);
        for (_, track) in self.tracks.extract_if(.., is_over) {
            track.end(&self.lines, &mut self.settled, &mut progress);
        }
        progress
    }

    /// Ends all tracks, at the end of the video. A track that is still seen in a zone gets no exit event, though its
    /// time there counts.
    pub fn finish(&mut self) -> Progress {
        let mut progress = Progress::default();
        let last_frame = self.tracks.values().map(|track| track.last.moment.frame).max();
        for track in std::mem::take(&mut self.tracks).into_values() {
            let mut own = Progress::default();
            let is_in_sight = Some(track.last.moment.frame) == last_frame;
            track.end(&self.lines, &mut self.settled, &mut own);
            own.events.retain(|event| !(is_in_sight && matches!(event.kind, EventKind::Exit(_))));
            progress.events.append(&mut own.events);
            progress.ended.append(&mut own.ended);
        }
        progress
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.settled.clone();
        self.tracks.values().for_each(|track| track.add_to(&mut counts));
        counts
    }

    /// The bytes that the live tracks hold.
    pub fn byte_size(&self) -> u64 {
        let of_track = |track: &Track| {
            2 * size_of::<Track>()
                + size_of_val(&track.lines[..])
                + size_of_val(&track.zones[..])
                + 2 * size_of_val(&track.held[..])
        };
        self.tracks.values().map(of_track).sum::<usize>() as u64
    }
}

impl Track {
    fn new(first: GroundPoint, lines: usize, zones: usize) -> Self {
        Self {
            id: None,
            first_time: first.moment.time,
            first_vote_time: None,
            last: first,
            reported_frames: 0,
            votes: BTreeMap::new(),
            all_votes: 0.0,
            counts: false,
            held: Vec::new(),
            lines: vec![Default::default(); lines],
            zones: vec![Default::default(); zones],
        }
    }

    fn vote(&mut self, observation: &Observation, time: f64) {
        self.id = observation.track.id;
        // A trace shows where an object came from, but not that it is real.
        if self.id.is_none() && !observation.is_reported {
            return;
        }
        let seconds = time - *self.first_vote_time.get_or_insert(time);
        self.all_votes += observation.confidence;
        if observation.is_reported {
            self.reported_frames = self.reported_frames.saturating_add(1);
            *self.votes.entry(observation.class_id).or_default() += observation.confidence;
        }
        let has_lasted = self.reported_frames >= FEW_FRAMES && seconds >= SOME_SECONDS - 1e-6;
        let is_wanted = self.votes.values().sum::<f32>() >= MIN_VOTE_SHARE * self.all_votes;
        self.counts |= self.id.is_some() && is_wanted && (has_lasted || self.reported_frames >= MANY_FRAMES);
    }

    fn class_id(&self) -> usize {
        self.votes.iter().max_by(|one, other| one.1.total_cmp(other.1)).map_or(0, |(&class_id, _)| class_id)
    }

    fn step(&mut self, now: GroundPoint, lines: &[Line], zones: &[Zone]) {
        self.last = now;
        for (index, line) in lines.iter().enumerate() {
            let crossing = self.lines[index].0.step(line, now);
            self.note_crossing(index, crossing);
        }
        for (index, zone) in zones.iter().enumerate() {
            let event = self.zones[index].0.step(zone, now);
            self.note_zone_event(index, event);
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
    fn release(&mut self) -> Vec<Event> {
        let Some(track_id) = self.id.filter(|_| self.counts) else { return Vec::new() };
        let class_id = self.class_id();
        let event = |(Moment { frame, time }, kind, figure)| Event { frame, time, kind, figure, track_id, class_id };
        self.held.drain(..).map(event).collect()
    }

    fn end(mut self, lines: &[Line], counts: &mut Counts, progress: &mut Progress) {
        for (index, line) in lines.iter().enumerate() {
            let crossing = self.lines[index].0.end(line, self.last);
            self.note_crossing(index, crossing);
        }
        for index in 0..self.zones.len() {
            let event = self.zones[index].0.end(self.last.moment);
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

    fn add_to(&self, counts: &mut Counts) {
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
