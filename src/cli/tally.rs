//! How the files of a run have fared.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use crate::error::{Error, Result};
use crate::formats::{ErrorBody, json_line};

#[derive(Clone, Copy)]
pub enum Status {
    Done,
    Skipped,
    Failed,
}

#[derive(Default)]
pub struct Tally {
    done: u64,
    skipped: u64,
    pub failed: u64,
}

impl Tally {
    pub fn count(&mut self, status: Status) {
        match status {
            Status::Done => self.done += 1,
            Status::Skipped => self.skipped += 1,
            Status::Failed => self.failed += 1,
        }
    }

    /// Logs the counts, and gives the exit status.
    pub fn finish(self) -> ExitCode {
        let Self { done, skipped, failed } = self;
        tracing::info!("{done} done, {skipped} skipped, {failed} failed");
        if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}

pub fn error_line(file_id: &str, error: &Error) -> Result<Vec<u8>> {
    json_line(json!({"request_info": {"file_id": file_id}}), ErrorBody::from(error))
}

pub fn print(line: &[u8]) -> anyhow::Result<()> {
    std::io::stdout().write_all(line).context("cannot write to standard output")
}
