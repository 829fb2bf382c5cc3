//! Takes a video's observations frame by frame, and gives its events and counts.

use super::counts::Counts;
use super::figures::{Line, Zone};
use super::tally::Tally;
use crate::camera::{FigurePose, Verdict};
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::tracking::TrackRef;

/// One frame of the video.
#[derive(Clone, Copy)]
pub struct CountedFrame {
    pub index: u64,
    /// In seconds.
    pub time: f64,
    pub size: Size,
    pub figures: FigurePose,
}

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

impl Progress {
    fn followed_by(mut self, mut later: Self) -> Self {
        self.events.append(&mut later.events);
        self.ended.append(&mut later.ended);
        self
    }
}

/// While it is open whether the camera has moved, the counter counts in both ways, and holds the events back. So the
/// wrong guess leaves no false crossing behind.
pub struct Counter {
    /// While the verdict is open, this tally takes the camera to be fixed.
    tally: Tally,
    trial: Option<Trial>,
}

struct Trial {
    moved_tally: Tally,
    /// The progress of each tally since the trial began.
    if_fixed: Progress,
    if_moved: Progress,
}

impl Counter {
    pub fn new(lines: Vec<Line>, zones: Vec<Zone>) -> Self {
        Self { tally: Tally::new(lines, zones), trial: None }
    }

    /// Adds one frame's observations. Frames must come in order.
    pub fn add(&mut self, frame: CountedFrame, observations: &[Observation]) -> Progress {
        let Verdict::Open { if_fixed, if_moved } = frame.figures.verdict else {
            let held_back = self.end_trial(frame.figures.verdict == Verdict::Moved);
            return held_back.followed_by(self.tally.add(frame, frame.figures.drawn, observations));
        };
        let mut trial = self.trial.take().unwrap_or_else(|| Trial {
            moved_tally: self.tally.clone(),
            if_fixed: Progress::default(),
            if_moved: Progress::default(),
        });
        trial.if_fixed = trial.if_fixed.followed_by(self.tally.add(frame, if_fixed, observations));
        trial.if_moved = trial.if_moved.followed_by(trial.moved_tally.add(frame, if_moved, observations));
        self.trial = Some(trial);
        Progress::default()
    }

    /// Ends all tracks, at the end of the video. A track that is still seen in a zone gets no exit event, though its
    /// time there counts. If the verdict is still open, the lines and zones count where they were drawn last.
    pub fn finish(&mut self) -> Progress {
        let has_moved = self.trial.as_ref().is_some_and(|trial| trial.moved_tally.is_as_drawn());
        self.end_trial(has_moved).followed_by(self.tally.finish())
    }

    pub fn counts(&self) -> Counts {
        let tally_as_drawn = self.trial.as_ref().map(|trial| &trial.moved_tally).filter(|tally| tally.is_as_drawn());
        tally_as_drawn.unwrap_or(&self.tally).counts()
    }

    /// The bytes that the live tracks hold.
    pub fn byte_size(&self) -> u64 {
        self.tally.byte_size() + self.trial.as_ref().map_or(0, |trial| trial.moved_tally.byte_size())
    }

    /// Keeps the tally that was right, and gives the progress that it has held back.
    fn end_trial(&mut self, has_moved: bool) -> Progress {
        match self.trial.take() {
            Some(trial) if has_moved => {
                self.tally = trial.moved_tally;
                trial.if_moved
            }
            Some(trial) => trial.if_fixed,
            None => Progress::default(),
        }
    }
}
