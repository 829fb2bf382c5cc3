//! Where a video's events and tracks are written.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use seggate_vision::error::Result;
use seggate_vision::{Counts, Event, Progress, TrackRecord};

use crate::formats::{COUNTS_SUFFIX, EVENTS_SUFFIX, EventReport, Legend, TRACKS_SUFFIX, json_line};
use crate::storage::{Claim, Draft, Location, NewFile, Outputs, Role};

pub enum CountLog {
    /// A file's are kept until its end, so that each event has the class of its track's whole life.
    Kept { events: Vec<Event>, tracks: Vec<TrackRecord> },
    /// A live stream's are written as they come, so that they are there however the run ends.
    Live(LiveFiles),
    /// Nothing is written. Each event is only in its frame's line.
    Nowhere,
    /// Each event is handed to this function, which must not block.
    Sent(Box<dyn Fn(EventReport) + Send>),
}

pub struct LiveFiles {
    counts: PathBuf,
    events: PathBuf,
    tracks: PathBuf,
    has_begun: bool,
}

impl CountLog {
    pub const KEPT: Self = Self::Kept { events: Vec::new(), tracks: Vec::new() };

    /// The files must not exist yet. They are made with the first frame.
    pub fn live(stem: &Path) -> Self {
        let path = |suffix: &str| PathBuf::from(OsString::from_iter([stem.as_os_str(), suffix.as_ref()]));
        let [counts, events, tracks] = [COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX].map(path);
        Self::Live(LiveFiles { counts, events, tracks, has_begun: false })
    }

    /// `counts` include this progress. This blocks.
    pub(super) fn add(&mut self, progress: &Progress, counts: &Counts, legend: Legend) -> Result<()> {
        match self {
            Self::Kept { events, tracks } => {
                events.extend(&progress.events);
                tracks.extend_from_slice(&progress.ended);
                Ok(())
            }
            Self::Live(files) => files.add(progress, counts, legend),
            Self::Nowhere => Ok(()),
            Self::Sent(send) => {
                progress.events.iter().for_each(|event| send(legend.event(event)));
                Ok(())
            }
        }
    }

    /// The memory that it holds, and that its files will take.
    pub(super) fn byte_size(&self, zones: usize) -> u64 {
        let Self::Kept { events, tracks } = self else { return 0 };
        4 * (size_of_val(&events[..]) + size_of_val(&tracks[..]) + tracks.len() * zones * size_of::<f64>()) as u64
    }

    /// The files that are still to be stored.
    pub(super) fn finish(&mut self, counts: &Counts, legend: Legend) -> Result<Vec<NewFile>> {
        let Self::Kept { events, tracks } = self else { return Ok(Vec::new()) };
        let classes: HashMap<u64, usize> = tracks.iter().map(|track| (track.id, track.class_id)).collect();
        for event in events.iter_mut() {
            event.class_id = classes.get(&event.track_id).copied().unwrap_or(event.class_id);
        }
        events.sort_by_key(|event| event.frame);
        tracks.sort_by_key(|track| track.id);
        Ok(vec![
            (Role::Events, EVENTS_SUFFIX, [legend.events_header()?, legend.event_rows(events)?].concat()),
            (Role::Tracks, TRACKS_SUFFIX, [legend.tracks_header()?, legend.track_rows(tracks)?].concat()),
            (Role::Counts, COUNTS_SUFFIX, json_line(legend.counts(counts), ())?),
        ])
    }
}

impl LiveFiles {
    fn add(&mut self, Progress { events, ended }: &Progress, counts: &Counts, legend: Legend) -> Result<()> {
        if self.has_begun && events.is_empty() && ended.is_empty() {
            return Ok(());
        }
        let is_new = !std::mem::replace(&mut self.has_begun, true);
        let tables = [
            (&self.events, legend.events_header()?, legend.event_rows(events)?),
            (&self.tracks, legend.tracks_header()?, legend.track_rows(ended)?),
        ];
        let totals = json_line(legend.counts(counts), ())?;
        let write = || -> io::Result<()> {
            for (path, header, rows) in tables {
                // A table that someone has moved away, as for a day's report, begins anew.
                let mut file = File::options().append(true).create(true).create_new(is_new).open(path)?;
                let header = if file.metadata()?.len() == 0 { header } else { Vec::new() };
                file.write_all(&[header, rows].concat())?;
            }
            Draft::write_on_disk(&Location::on_disk(&self.counts), &totals, Claim::Unmarked)
        };
        write().map_err(Outputs::unwritable)
    }
}
