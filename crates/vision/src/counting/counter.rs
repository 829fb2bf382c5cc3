//! Takes a video's observations frame by frame, and gives its events and counts.

use super::counts::Counts;
use super::figures::{Dwell, Line, Zone};
use super::observation::{CountedFrame, Observation};
use super::progress::Progress;
use super::tally::Tally;
use super::track::Ending;
use crate::camera::Verdict;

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
    pub fn new(lines: Vec<Line>, zones: Vec<Zone>, dwells: &[Dwell]) -> Self {
        Self { tally: Tally::new(lines, zones, dwells), trial: None }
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
        self.end_tracks(Ending::VideoEnds)
    }

    /// Ends all tracks as an outage does, so that every stay gets its exit event.
    pub fn break_off(&mut self) -> Progress {
        self.end_tracks(Ending::Outage)
    }

    fn end_tracks(&mut self, ending: Ending) -> Progress {
        let has_moved = self.trial.as_ref().is_some_and(|trial| trial.moved_tally.is_as_drawn());
        self.end_trial(has_moved).followed_by(self.tally.end_tracks(ending))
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
