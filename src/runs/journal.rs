//! How the files of a run have fared: a line for each, and the counts.

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use seggate_vision::error::{Error, Result};
use serde::Serialize;
use serde_json::json;

use crate::formats::{ErrorBody, json_line};

/// Where a run's lines and its progress are shown.
pub trait Console: Sync {
    /// An error ends the run.
    fn print(&self, line: &[u8]) -> anyhow::Result<()>;

    /// `count` gives the number of `units`, such as pictures. It may be slow, and is awaited only if somebody is watching.
    fn begin_progress(&self, units: &'static str, count: BoxFuture<'static, usize>);

    fn advance(&self);

    fn end_progress(&self);
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub done: u64,
    pub skipped: u64,
    pub failed: u64,
}

/// A file that has not failed.
pub enum Entry {
    /// This has the file's line. A video's lines have been printed frame by frame.
    Done(Vec<u8>),
    /// This has the path of the result that an earlier run made.
    Skipped(Option<String>),
}

pub struct Journal<'a> {
    pub console: &'a dyn Console,
    tally: Mutex<Tally>,
}

impl<'a> Journal<'a> {
    pub fn new(console: &'a dyn Console) -> Self {
        Self { console, tally: Mutex::default() }
    }

    /// A file that has failed is a line like any other.
    pub fn record(&self, file_id: &str, result: Result<Entry>) -> anyhow::Result<()> {
        let line = match result {
            Ok(Entry::Done(line)) => {
                self.tally.lock().done += 1;
                line
            }
            Ok(Entry::Skipped(output)) => {
                self.tally.lock().skipped += 1;
                file_line(file_id, json!({"skipped": true, "output": output}))?
            }
            Err(error) => {
                self.tally.lock().failed += 1;
                file_line(file_id, ErrorBody::from(&error))?
            }
        };
        self.console.print(&line)
    }

    /// As [`Self::record`], but an error that is not the file's own, such as a closed output, ends the run.
    pub fn record_long_run(&self, file_id: &str, result: anyhow::Result<Entry>) -> anyhow::Result<()> {
        let result: Result<Entry, Error> = match result {
            Ok(entry) => Ok(entry),
            Err(cause) => Err(cause.downcast()?),
        };
        self.record(file_id, result.inspect_err(|error| tracing::error!("{file_id:?}: {error}")))
    }

    pub fn tally(&self) -> Tally {
        *self.tally.lock()
    }
}

pub fn file_line(file_id: &str, fields: impl Serialize) -> Result<Vec<u8>> {
    json_line(json!({"request_info": {"file_id": file_id}}), fields)
}
