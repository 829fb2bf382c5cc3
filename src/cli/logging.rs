//! The log, on standard error. `RUST_LOG` filters it. Writing to it never fails, and never waits for a reader.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use tracing_appender::non_blocking::{ErrorCounter, NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::EnvFilter;

/// So many lines may wait for a pipe or a terminal. Further ones are dropped.
const MAX_WAITING_LINES: usize = 10_000;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub struct Log {
    writer: Box<dyn Write>,
    dropped: ErrorCounter,
    guard: WorkerGuard,
}

pub fn start(format: LogFormat) -> Log {
    let (queue, guard) = NonBlockingBuilder::default().buffered_lines_limit(MAX_WAITING_LINES).finish(io::stderr());
    let dropped = queue.error_counter();
    // A regular file has no reader to wait for, and so it misses no line even if the process is killed.
    let stderr = same_file::Handle::stderr().and_then(|stderr| stderr.as_file().metadata());
    let is_file = stderr.is_ok_and(|stderr| stderr.is_file());
    let writer = move || -> Box<dyn Write> { if is_file { Box::new(io::stderr()) } else { Box::new(queue.clone()) } };
    let log = Log { writer: writer(), dropped: dropped.clone(), guard };

    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,seggate=info"));
    let subscriber = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(writer)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => subscriber.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => subscriber.json().flatten_event(true).init(),
    }
    // The usual hook writes to standard error itself, where it could wait.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    std::thread::spawn(move || report_losses(&dropped));
    log
}

/// The report may be dropped itself, and is then made again.
fn report_losses(dropped: &ErrorCounter) {
    let mut reported = 0;
    loop {
        std::thread::sleep(Duration::from_secs(1));
        let total = dropped.dropped_lines();
        if total > reported {
            tracing::warn!("{} lines of this log were dropped, because it was not being read", total - reported);
            reported = if dropped.dropped_lines() == total { total } else { reported };
        }
    }
}

impl Log {
    /// Gives the waiting lines, and the command's `last` words, a moment to be written.
    pub fn finish(mut self, last: &str) {
        _ = self.writer.write_all(last.as_bytes());
        // With a full queue the guard complains on standard output, which has only results and may be unread too.
        if self.dropped.dropped_lines() > 0 {
            std::mem::forget(self.guard);
        }
    }
}
