//! Reads the log in order, at a reader's own pace. However far behind the reader is, it holds one batch of events.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;

use super::store::Log;
use crate::events::event::Event;

const BATCH_EVENTS: usize = 256;

#[derive(Clone)]
pub struct Follower {
    log: Arc<Log>,
    /// The number of the last event that was given out.
    after: u64,
    /// Where the last read of a file ended: the file's first number, and an offset in bytes.
    bookmark: (u64, u64),
}

impl Follower {
    pub(in crate::events) fn new(log: Arc<Log>, after: u64) -> Self {
        Self { after: after.min(log.last_number()), log, bookmark: (0, 0) }
    }

    /// Waits for later events. The batch is empty if those that came next are no longer kept. A call that is cancelled
    /// loses nothing.
    pub async fn next(&mut self) -> io::Result<Vec<Arc<Event>>> {
        let (mut changes, after) = (self.log.recent.subscribe(), self.after);
        let forgotten_number = {
            let recent = changes.wait_for(|recent| recent.last_number > after).await.map_err(io::Error::other)?;
            if let Some(known) = after.checked_sub(recent.forgotten_number()) {
                let batch: Vec<_> = recent.events.iter().skip(known as usize).take(BATCH_EVENTS).cloned().collect();
                self.after += batch.len() as u64;
                return Ok(batch);
            }
            recent.forgotten_number()
        };
        let mut moved = self.clone();
        let read = move || moved.read_files(forgotten_number).map(|batch| (moved, batch));
        let (moved, batch) = tokio::task::spawn_blocking(read).await??;
        *self = moved;
        Ok(batch)
    }

    /// The number of the last event that was given out or passed over.
    pub(in crate::events) fn position(&self) -> u64 {
        self.after
    }

    /// Reads a batch of the events up to the number `last`.
    fn read_files(&mut self, last: u64) -> io::Result<Vec<Arc<Event>>> {
        let files = self.log.files()?;
        let first_file = files.partition_point(|file| file.first_number <= self.after + 1).saturating_sub(1);
        let mut batch = Vec::new();
        for file in files.iter().skip(first_file) {
            let start = if self.bookmark.0 == file.first_number { self.bookmark.1 } else { 0 };
            let mut is_past_last = false;
            let end = file.read(start, |line| {
                match Event::from_line(line) {
                    Some(event) if event.number > last => is_past_last = true,
                    Some(event) if event.number > self.after => {
                        self.after = event.number;
                        batch.push(Arc::new(event));
                    }
                    _ => {}
                }
                if is_past_last || batch.len() == BATCH_EVENTS {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })?;
            if is_past_last {
                break;
            }
            self.bookmark = (file.first_number, end);
            if batch.len() == BATCH_EVENTS {
                return Ok(batch);
            }
        }
        self.after = last;
        Ok(batch)
    }
}
