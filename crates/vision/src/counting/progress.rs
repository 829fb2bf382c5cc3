//! The events and the ended tracks that the counter gives.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EventKind {
    ToRight,
    ToLeft,
    Entry,
    /// The track left a zone, after a stay of this many seconds.
    Exit(f64),
    /// The track's stay in a zone has reached the zone's dwell time, and has lasted this many seconds so far.
    Dwell(f64),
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
    pub(super) fn followed_by(mut self, mut later: Self) -> Self {
        self.events.append(&mut later.events);
        self.ended.append(&mut later.ended);
        self
    }
}
