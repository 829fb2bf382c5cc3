//! One of the log's files: a JSON line for each event of one day.
//!
//! The name has the day in UTC and the first event's number, as in `2027-01-02.1798901878000000.ndjson`. The numbers give
//! the files' order, so a clock that steps back only starts another file. `/outputs` serves no file with this ending.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::events::event::Event;

const ENDING: &str = ".ndjson";
const DAY_SECONDS: i64 = 86_400;
/// A day's file also takes the last events of the day before, if they are published after its own first.
const LATE_SECONDS: i64 = 3600;

#[derive(Clone)]
pub struct DayFile {
    pub path: PathBuf,
    pub first_number: u64,
    /// The times that its events may have, in seconds since 1970.
    pub seconds: Range<i64>,
}

impl DayFile {
    /// In the order of their events.
    pub fn list(folder: &Path) -> io::Result<Vec<Self>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(folder)? {
            files.extend(Self::at(entry?.path()));
        }
        files.sort_by_key(|file| file.first_number);
        Ok(files)
    }

    pub fn starting_with(folder: &Path, event: &Event) -> Self {
        let day = TimeZone::UTC.to_datetime(event.at).date();
        Self::new(folder.join(format!("{day}.{}{ENDING}", event.number)), day, event.number)
    }

    fn at(path: PathBuf) -> Option<Self> {
        let (day, number) = path.file_name()?.to_str()?.strip_suffix(ENDING)?.split_once('.')?;
        let (day, number) = (day.parse().ok()?, number.parse().ok()?);
        Some(Self::new(path, day, number))
    }

    fn new(path: PathBuf, day: Date, first_number: u64) -> Self {
        let midnight = day.duration_since(jiff::civil::date(1970, 1, 1)).as_secs();
        Self { path, first_number, seconds: midnight - LATE_SECONDS..midnight + DAY_SECONDS }
    }

    pub fn may_hold(&self, span: &Range<Timestamp>) -> bool {
        self.seconds.start <= span.end.as_second() && span.start.as_second() < self.seconds.end
    }

    /// Visits the whole lines from the byte `offset` on, and gives the offset after the last that was visited.
    /// A file that has expired meanwhile has none.
    pub fn read(&self, mut offset: u64, mut visit: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<u64> {
        let mut file = match File::open(&self.path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(offset),
            file => BufReader::new(file?),
        };
        file.seek(SeekFrom::Start(offset))?;
        let mut line = Vec::new();
        while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            offset += line.len() as u64;
            if visit(&line).is_break() {
                break;
            }
            line.clear();
        }
        Ok(offset)
    }
}

/// The newest file, which is the only one that grows.
pub struct Tail {
    pub file: DayFile,
    /// The bytes of its whole lines. Whatever follows was torn by a crash or a full disk.
    pub length: u64,
}

impl Tail {
    /// The file is opened each time, so one that somebody has removed is made again.
    pub fn append(&mut self, line: &str) -> io::Result<()> {
        let mut file = File::options().create(true).append(true).open(&self.file.path)?;
        let length = file.metadata()?.len();
        if length > self.length {
            file.set_len(self.length)?;
        }
        self.length = self.length.min(length);
        file.write_all(line.as_bytes())?;
        self.length += line.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> io::Result<()> {
        File::options().append(true).open(&self.file.path)?.sync_data()
    }
}
