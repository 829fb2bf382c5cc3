//! The log itself. Its methods that touch files block.

use std::collections::VecDeque;
use std::io;
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use memchr::memmem::Finder;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::cursor::Cursor;
use super::day_file::{DayFile, Tail};
use crate::events::event::{Event, Published};
use crate::events::place::Place;

/// So many of the latest events are in memory, where a follower that keeps up finds them.
pub(super) const RECENT_EVENTS: usize = 1024;
/// So many events wait in memory while the disk is full. Beyond that, the oldest are lost.
const MAX_UNSTORED: usize = 100_000;

pub struct Log {
    /// A log with no place has only its recent events.
    place: Option<Place>,
    writer: Mutex<Writer>,
    pub(super) recent: watch::Sender<Recent>,
}

#[derive(Default)]
struct Writer {
    tail: Option<Tail>,
    needs_sync: bool,
    is_failing: bool,
}

pub(super) struct Recent {
    /// Their numbers follow each other, up to `last_number`.
    pub events: VecDeque<Arc<Event>>,
    pub last_number: u64,
    /// So many at the end of `events` are in no file yet.
    unstored: usize,
}

impl Recent {
    /// The number of the last event that has left the memory.
    pub fn forgotten_number(&self) -> u64 {
        self.last_number - self.events.len() as u64
    }

    fn unstored_events(&self) -> impl Iterator<Item = Arc<Event>> {
        self.events.range(self.events.len() - self.unstored..).cloned()
    }
}

impl Log {
    pub fn open(place: Option<Place>) -> io::Result<Self> {
        let (mut last_number, mut writer) = (None, Writer::default());
        if let Some(Place { folder, .. }) = &place {
            // A receiver may have had events that a full disk never took.
            last_number = Cursor::farthest(folder)?;
            if let Some(file) = DayFile::list(folder)?.pop() {
                // A file may have no whole line. Its number is left out then, so that no other file gets the same.
                last_number = last_number.max(Some(file.first_number));
                let length = file.read(0, |line| {
                    last_number = last_number.max(Event::from_line(line).map(|event| event.number));
                    ControlFlow::Continue(())
                })?;
                writer.tail = Some(Tail { file, length });
            }
        }
        // A new log counts on from the time, so that a client that comes with an id of an earlier log misses nothing.
        let last_number = last_number.unwrap_or_else(|| Timestamp::now().as_microsecond().unsigned_abs());
        let recent = watch::Sender::new(Recent { events: VecDeque::new(), last_number, unstored: 0 });
        Ok(Self { place, writer: writer.into(), recent })
    }

    pub fn last_number(&self) -> u64 {
        self.recent.borrow().last_number
    }

    pub fn number_before_recent(&self) -> u64 {
        self.recent.borrow().forgotten_number()
    }

    pub fn number_before_oldest(&self) -> io::Result<u64> {
        Ok(self.files()?.first().map_or(self.number_before_recent(), |file| file.first_number.saturating_sub(1)))
    }

    pub fn unstored(&self) -> usize {
        self.recent.borrow().unstored
    }

    pub fn cursor(&self, name: &str) -> Option<Cursor> {
        self.place.as_ref().map(|place| Cursor::new(&place.folder, name))
    }

    /// Stores the events, and gives each to `count`, before any follower sees them. So the totals lack no event that was
    /// delivered, even after a kill. Events that the disk refuses are still delivered, and are stored by a later call.
    pub fn append(&self, published: Vec<Published>, mut count: impl FnMut(&Event)) {
        let mut writer = self.writer.lock();
        let (mut last_number, mut new) = (self.last_number(), Vec::new());
        for published in published {
            let Some(event) = Event::new(last_number + 1, published) else { continue };
            last_number = event.number;
            new.push(Arc::new(event));
        }
        let waiting: Vec<_> = self.recent.borrow().unstored_events().chain(new.iter().cloned()).collect();
        if waiting.is_empty() {
            return;
        }
        let stored = self.place.as_ref().map_or(waiting.len(), |place| writer.store(&place.folder, &waiting));
        new.iter().for_each(|event| count(event));
        self.recent.send_modify(|recent| {
            recent.events.extend(new);
            recent.last_number = last_number;
            recent.unstored = (waiting.len() - stored).min(MAX_UNSTORED);
            let surplus = recent.events.len().saturating_sub(recent.unstored.max(RECENT_EVENTS));
            recent.events.drain(..surplus);
        });
    }

    /// Makes the stored events outlast a loss of power.
    pub fn sync(&self) {
        self.writer.lock().sync();
    }

    /// Visits the events of one camera, or of all, that happened in `span`.
    pub fn scan(&self, camera: Option<&str>, span: Range<Timestamp>, mut visit: impl FnMut(&Event)) -> io::Result<()> {
        let (unstored, last_number): (Vec<_>, _) = {
            let recent = self.recent.borrow();
            (recent.unstored_events().collect(), recent.last_number)
        };
        let last_stored = last_number - unstored.len() as u64;
        let is_wanted = |event: &Event| {
            span.contains(&event.at) && event.camera.as_deref().is_some_and(|own| camera.is_none_or(|name| name == own))
        };
        // The search spares parsing the lines of other cameras.
        let field = format!("\"camera\":{}", camera.map(serde_json::to_string).transpose()?.unwrap_or_default());
        let field = Finder::new(&field);
        for file in self.files()?.iter().filter(|file| file.may_hold(&span)) {
            file.read(0, |line| {
                let event = field.find(line).and_then(|_| Event::from_line(line));
                event.iter().filter(|event| event.number <= last_stored && is_wanted(event)).for_each(&mut visit);
                ControlFlow::Continue(())
            })?;
        }
        unstored.iter().filter(|event| is_wanted(event)).for_each(|event| visit(event));
        Ok(())
    }

    /// Removes the files whose day ended over `max_age` ago.
    pub fn expire(&self, max_age: Duration, now: Timestamp) {
        let oldest_second = now.as_second().saturating_sub_unsigned(max_age.as_secs());
        let remove = |files: Vec<DayFile>| {
            let mut expired = files.iter().filter(|file| file.seconds.end < oldest_second);
            expired.try_for_each(|file| std::fs::remove_file(&file.path))
        };
        if let Err(cause) = self.files().and_then(remove) {
            tracing::warn!("expired events cannot be deleted: {cause}");
        }
    }

    pub(super) fn files(&self) -> io::Result<Vec<DayFile>> {
        self.place.as_ref().map_or(Ok(Vec::new()), |place| DayFile::list(&place.folder))
    }
}

impl Writer {
    /// Gives the number of events, from the first on, that are in a file now.
    fn store(&mut self, folder: &Path, events: &[Arc<Event>]) -> usize {
        for (index, event) in events.iter().enumerate() {
            if let Err(cause) = self.store_one(folder, event) {
                if !std::mem::replace(&mut self.is_failing, true) {
                    tracing::error!(
                        "events cannot be stored in {folder:?}; up to {MAX_UNSTORED} wait in memory: {cause}"
                    );
                }
                return index;
            }
        }
        if std::mem::take(&mut self.is_failing) {
            tracing::info!("events are stored again");
        }
        events.len()
    }

    fn store_one(&mut self, folder: &Path, event: &Event) -> io::Result<()> {
        if self.tail.as_ref().is_some_and(|tail| !tail.file.seconds.contains(&event.at.as_second())) {
            self.sync();
            self.tail = None;
        }
        let tail = self.tail.get_or_insert_with(|| Tail { file: DayFile::starting_with(folder, event), length: 0 });
        tail.append(&event.to_line())?;
        self.needs_sync = true;
        Ok(())
    }

    fn sync(&mut self) {
        if std::mem::take(&mut self.needs_sync)
            && let Some(Err(cause)) = self.tail.as_ref().map(Tail::sync)
        {
            tracing::warn!("the latest events may not have reached the disk: {cause}");
        }
    }
}
