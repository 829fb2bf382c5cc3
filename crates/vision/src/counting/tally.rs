//! The tracks and the totals, for one account of where the lines and zones lay in each frame.

use std::collections::BTreeMap;

use super::counts::{Counts, ZoneCounts};
use super::figures::{Dwell, Line, Zone};
use super::ground_point::{GroundPoint, Moment};
use super::observation::{CountedFrame, Observation};
use super::progress::Progress;
use super::track::{Ending, Track};
use crate::camera::Similarity;

#[derive(Clone)]
pub struct Tally {
    lines: Vec<Line>,
    zones: Vec<Zone>,
    /// For each zone, the seconds after which a stay gives a dwell event.
    dwell_times: Vec<Option<f64>>,
    /// The tracks by their serial numbers. Only tracks that may be seen again are kept, so memory does not grow with
    /// time.
    tracks: BTreeMap<u64, Track>,
    /// The counts of the tracks that have ended. Live tracks are added on request, because their class may still
    /// change.
    settled: Counts,
    /// The latest frame, and where this tally took the lines and zones to lie in it.
    latest: Option<(CountedFrame, Similarity)>,
}

impl Tally {
    pub fn new(lines: Vec<Line>, zones: Vec<Zone>, dwells: &[Dwell]) -> Self {
        let dwell_time = |zone: &Zone| dwells.iter().find(|dwell| dwell.zone == zone.name).map(|dwell| dwell.seconds);
        let dwell_times = zones.iter().map(dwell_time).collect();
        let settled =
            Counts { lines: vec![BTreeMap::new(); lines.len()], zones: vec![ZoneCounts::default(); zones.len()] };
        Self { lines, zones, dwell_times, tracks: BTreeMap::new(), settled, latest: None }
    }

    /// `camera` maps scene space to this frame.
    pub fn add(&mut self, frame: CountedFrame, camera: Similarity, observations: &[Observation]) -> Progress {
        // The first frame after an outage is like a video's first: what it shows has not just come into view.
        let is_first_frame = self.latest.is_none_or(|(latest, _)| latest.outages != frame.outages);
        let mut progress = if is_first_frame { self.end_tracks(Ending::Outage) } else { Progress::default() };
        let previous_frame = self.latest.replace((frame, camera)).map(|(previous, _)| previous.index);
        let (moment, to_scene) = (Moment { frame: frame.index, time: frame.time }, camera.change_to(Similarity::STILL));
        self.settled.zones.iter_mut().for_each(|zone| zone.inside = 0);
        for observation in observations {
            let mut ground_point = GroundPoint::of(observation.rect, frame.size, to_scene, moment);
            let new = || Track::new(ground_point, is_first_frame, &self.lines, &self.dwell_times);
            let track = self.tracks.entry(observation.track.serial).or_insert_with(new);
            if previous_frame.is_some_and(|previous| track.was_seen_in(previous)) {
                ground_point = track.allow_for_speed(ground_point, &self.lines);
            }
            track.vote(observation, ground_point);
            track.step(ground_point, &self.lines, &self.zones);
            progress.events.extend(track.release());
            for (zone, is_inside) in self.settled.zones.iter_mut().zip(track.counts_as_inside()) {
                zone.inside += u64::from(is_inside);
                zone.most_at_once = zone.most_at_once.max(zone.inside);
            }
        }
        for (_, track) in self.tracks.extract_if(.., |_, track| track.is_over(frame.time)) {
            track.end(Ending::Lost, &self.lines, &self.zones, &mut self.settled, &mut progress);
        }
        progress
    }

    /// Ends all tracks. The `ending` is that of the tracks that the latest frame shows.
    pub fn end_tracks(&mut self, ending: Ending) -> Progress {
        let mut progress = Progress::default();
        let last_frame = self.latest.map_or(0, |(frame, _)| frame.index);
        for track in std::mem::take(&mut self.tracks).into_values() {
            let ending = if track.was_seen_in(last_frame) { ending } else { Ending::Lost };
            track.end(ending, &self.lines, &self.zones, &mut self.settled, &mut progress);
        }
        progress
    }

    /// Whether the latest frame shows the lines and zones where this tally takes them to lie.
    pub fn is_as_drawn(&self) -> bool {
        self.latest.is_some_and(|(frame, camera)| frame.figures.drawn == camera)
    }

    pub fn counts(&self) -> Counts {
        let mut counts = self.settled.clone();
        self.tracks.values().for_each(|track| track.add_to(&mut counts));
        counts
    }

    pub fn byte_size(&self) -> u64 {
        self.tracks.values().map(Track::byte_size).sum::<usize>() as u64
    }
}
