//! Counts as JSON, and events and tracks as CSV.

use std::collections::BTreeMap;

use seggate_engine::options::Options;
use seggate_vision::error::{Code, Result};
use seggate_vision::{Counts, Event, EventKind, TrackRecord};
use serde::Serialize;
use utoipa::ToSchema;

/// What follows the stem in the names of a video's files.
pub const COUNTS_SUFFIX: &str = "-counts.json";
pub const EVENTS_SUFFIX: &str = "-events.csv";
pub const TRACKS_SUFFIX: &str = "-tracks.csv";

#[derive(Clone, Serialize, ToSchema)]
pub struct CountsReport {
    lines: BTreeMap<String, LineReport>,
    zones: BTreeMap<String, ZoneReport>,
}

#[derive(Clone, Serialize, ToSchema)]
struct LineReport {
    to_right: u64,
    to_left: u64,
    classes: BTreeMap<String, Crossings>,
}

#[derive(Clone, Default, Serialize, ToSchema)]
struct Crossings {
    to_right: u64,
    to_left: u64,
}

#[derive(Clone, Serialize, ToSchema)]
struct ZoneReport {
    /// In a still picture, how many objects stand in it.
    entered: u64,
    /// How many are in it now. Only the lines of `/live` have this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    inside: Option<u64>,
    most_at_once: u64,
    mean_seconds: f64,
    /// The entries of each class.
    classes: BTreeMap<String, u64>,
}

/// A row of the events' CSV, and an entry of a frame's `events`.
#[derive(Serialize)]
pub struct EventReport {
    pub time: f64,
    frame: u64,
    name: String,
    event: &'static str,
    track: u64,
    class: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds_inside: Option<f64>,
}

/// The names of the lines, the zones and the classes, which results have in place of their numbers.
#[derive(Clone, Copy)]
pub struct Legend<'a> {
    pub options: &'a Options,
    pub classes: &'a [String],
}

impl Legend<'_> {
    pub fn counts(self, counts: &Counts) -> CountsReport {
        let mut report = CountsReport { lines: BTreeMap::new(), zones: BTreeMap::new() };
        for (index, (line, by_class)) in self.options.line.iter().zip(&counts.lines).enumerate() {
            let mut classes: BTreeMap<String, Crossings> = BTreeMap::new();
            for (&class_id, [right, left]) in by_class {
                let own = classes.entry(self.class(class_id)).or_default();
                *own = Crossings { to_right: own.to_right + right, to_left: own.to_left + left };
            }
            let [to_right, to_left] = counts.crossings(index);
            report.lines.insert(line.name.clone(), LineReport { to_right, to_left, classes });
        }
        for (zone, counts) in self.options.zone.iter().zip(&counts.zones) {
            let mut classes = BTreeMap::new();
            counts.entries.iter().for_each(|(&id, entries)| *classes.entry(self.class(id)).or_default() += entries);
            let entered = counts.entered();
            let mean_seconds = rounded(counts.seconds / entered.max(1) as f64);
            report.zones.insert(
                zone.name.clone(),
                ZoneReport { entered, inside: None, most_at_once: counts.most_at_once, mean_seconds, classes },
            );
        }
        report
    }

    /// The counts of a video that goes on, with who is inside each zone.
    pub fn counts_so_far(self, counts: &Counts) -> CountsReport {
        let mut report = self.counts(counts);
        for (zone, counts) in self.options.zone.iter().zip(&counts.zones) {
            report.zones.entry(zone.name.clone()).and_modify(|zone| zone.inside = Some(counts.inside));
        }
        report
    }

    pub fn event(self, &Event { frame, time, kind, figure, track_id, class_id }: &Event) -> EventReport {
        let Options { line: lines, zone: zones, .. } = self.options;
        let (name, event, seconds_inside) = match kind {
            EventKind::ToRight => (&lines[figure].name, "to_right", None),
            EventKind::ToLeft => (&lines[figure].name, "to_left", None),
            EventKind::Entry => (&zones[figure].name, "entry", None),
            EventKind::Exit(seconds) => (&zones[figure].name, "exit", Some(rounded(seconds))),
            EventKind::Dwell(seconds) => (&zones[figure].name, "dwell", Some(rounded(seconds))),
        };
        let class = self.class(class_id);
        EventReport { time: rounded(time), frame, name: name.clone(), event, track: track_id, class, seconds_inside }
    }

    pub fn events_header(self) -> Result<Vec<u8>> {
        csv([["time", "frame", "name", "event", "track", "class", "seconds_inside"]])
    }

    pub fn event_rows(self, events: &[Event]) -> Result<Vec<u8>> {
        let row = |EventReport { time, frame, name, event, track, class, seconds_inside }| {
            let seconds = seconds_inside.map(|seconds| seconds.to_string()).unwrap_or_default();
            [
                time.to_string(),
                frame.to_string(),
                as_text(name),
                event.into(),
                track.to_string(),
                as_text(class),
                seconds,
            ]
        };
        csv(events.iter().map(|event| row(self.event(event))))
    }

    pub fn tracks_header(self) -> Result<Vec<u8>> {
        let zones = self.options.zone.iter().map(|zone| format!("seconds_in_{}", zone.name));
        csv([["track", "class", "first_time", "last_time"].map(String::from).into_iter().chain(zones)])
    }

    pub fn track_rows(self, tracks: &[TrackRecord]) -> Result<Vec<u8>> {
        csv(tracks.iter().map(|track| {
            let times = [track.first_time, track.last_time].into_iter().chain(track.seconds_in_zones.iter().copied());
            let start = [track.id.to_string(), as_text(self.class(track.class_id))];
            start.into_iter().chain(times.map(|seconds| rounded(seconds).to_string()))
        }))
    }

    fn class(self, id: usize) -> String {
        self.classes.get(id).cloned().unwrap_or_else(|| id.to_string())
    }
}

/// To the millisecond.
fn rounded(seconds: f64) -> f64 {
    (seconds * 1e3).round() / 1e3
}

/// A spreadsheet would run a name that starts like a formula. After an apostrophe it is text.
pub fn as_text(name: String) -> String {
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}") } else { name }
}

pub fn csv(rows: impl IntoIterator<Item: IntoIterator<Item: AsRef<[u8]>>>) -> Result<Vec<u8>> {
    // Every text is quoted, so that a spreadsheet which splits at semicolons cannot cut a formula out of a name.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    let written = rows.into_iter().try_for_each(|row| writer.write_record(row));
    let bytes = written.ok().and_then(|()| writer.into_inner().ok());
    bytes.ok_or_else(|| Code::Internal.because("the CSV cannot be written; please report this"))
}
