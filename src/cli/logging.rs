//! The log, on standard error. `RUST_LOG` filters it. Writing to it never fails, and never waits for a reader.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tracing_subscriber::EnvFilter;

/// So many lines may wait for a pipe or a terminal. Further ones are dropped.
const MAX_WAITING_LINES: u64 = 10_000;
/// How long the end of the process waits for them.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Standard error, as a writer that takes whole lines.
pub struct Log {
    /// The way to the thread that writes. A regular file needs none, because it has no reader to wait for.
    queue: Option<mpsc::Sender<Vec<u8>>>,
    waiting: Arc<AtomicU64>,
    dropped: Arc<AtomicU64>,
}

pub fn start(format: LogFormat) -> Arc<Log> {
    let log = Arc::new(Log::open());
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,seggate=info"));
    let subscriber = tracing_subscriber::fmt().with_env_filter(filter).with_writer(Arc::clone(&log)).with_target(false);
    match format {
        LogFormat::Text => subscriber.with_ansi(io::stderr().is_terminal()).init(),
        LogFormat::Json => subscriber.json().flatten_event(true).init(),
    }
    // The usual hook writes to standard error itself, where it could wait.
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    log
}

impl Log {
    fn open() -> Self {
        let mut log = Self { queue: None, waiting: Arc::default(), dropped: Arc::default() };
        let metadata = same_file::Handle::stderr().and_then(|stderr| stderr.as_file().metadata());
        if metadata.is_ok_and(|metadata| metadata.is_file()) {
            return log;
        }
        let (queue, lines) = mpsc::channel::<Vec<u8>>();
        let waiting = Arc::clone(&log.waiting);
        let dropped = Arc::clone(&log.dropped);
        std::thread::spawn(move || {
            for line in lines {
                _ = io::stderr().write_all(&line);
                if waiting.fetch_sub(1, Relaxed) == 1
                    && let count @ 1.. = dropped.swap(0, Relaxed)
                {
                    tracing::warn!("{count} lines of this log were dropped, because it was not being read");
                }
            }
        });
        log.queue = Some(queue);
        log
    }

    pub fn write_line(&self, line: &[u8]) {
        match &self.queue {
            None => _ = io::stderr().write_all(line),
            Some(_) if self.waiting.load(Relaxed) >= MAX_WAITING_LINES => _ = self.dropped.fetch_add(1, Relaxed),
            Some(queue) => {
                self.waiting.fetch_add(1, Relaxed);
                _ = queue.send(line.to_vec());
            }
        }
    }

    /// Gives the waiting lines a moment to be written.
    pub fn finish(&self) {
        let started = Instant::now();
        while self.waiting.load(Relaxed) > 0 && started.elapsed() < FLUSH_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl Write for &Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.write_line(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
