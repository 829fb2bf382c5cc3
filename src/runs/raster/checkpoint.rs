//! What the model has found in a raster's finished bands, so that a run that was stopped need not ask it again.
//!
//! The file has the recipe on its first line, and then a line of JSON for each band. A resumed run joins the same pieces in
//! the same order, so its result is the same.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;

use seggate_engine::pipeline::{Findings, Timings};
use seggate_vision::error::Code;
use seggate_vision::{Instance, Mask, Rect, Size, Span, Window};
use serde::{Deserialize, Serialize};

pub struct Checkpoint {
    path: PathBuf,
    file: BufReader<File>,
    /// Where the last whole line that has been read ends, until the first is written.
    recalled_bytes: Option<u64>,
}

#[derive(Deserialize, Serialize)]
struct StoredWindow {
    /// Its left, top, width and height.
    place: [u32; 4],
    truncated: bool,
    instances: Vec<StoredInstance>,
}

#[derive(Deserialize, Serialize)]
struct StoredInstance {
    class_id: usize,
    confidence: f32,
    corners: [f32; 4],
    /// Each is a row, a first column and an end.
    spans: Option<Vec<[u32; 3]>>,
}

impl Checkpoint {
    /// With `resume`, it keeps what the same `recipe` has left there. This blocks.
    pub fn open(path: PathBuf, recipe: &str, resume: bool) -> io::Result<Self> {
        let file = File::options().read(true).append(true).create(true).open(&path)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other(Code::StorageFailed.because("another run is working on this raster")));
        }
        let mut checkpoint = Self { path, file: BufReader::new(file), recalled_bytes: Some(0) };
        let first_line = format!("{recipe}\n");
        if resume && checkpoint.next_line()?.is_some_and(|line| line == first_line.as_bytes()) {
            checkpoint.recalled_bytes = Some(first_line.len() as u64);
        } else {
            checkpoint.append(first_line.as_bytes())?;
        }
        Ok(checkpoint)
    }

    /// The next band's findings, if an earlier run came so far. This blocks.
    pub(super) fn recall(&mut self) -> io::Result<Option<Vec<Findings>>> {
        let Some(before) = self.recalled_bytes else { return Ok(None) };
        // A run that was killed may have left half a line.
        let Some(line) = self.next_line()? else { return Ok(None) };
        let Ok(windows) = serde_json::from_slice::<Vec<StoredWindow>>(&line) else { return Ok(None) };
        self.recalled_bytes = Some(before + line.len() as u64);
        Ok(Some(windows.into_iter().map(Into::into).collect()))
    }

    /// This blocks.
    pub(super) fn remember(&mut self, band: &[Findings]) -> io::Result<()> {
        let mut line = serde_json::to_vec(&band.iter().map(StoredWindow::from).collect::<Vec<_>>())?;
        line.push(b'\n');
        self.append(&line)
    }

    pub fn remove(&self) -> io::Result<()> {
        std::fs::remove_file(&self.path)
    }

    fn next_line(&mut self) -> io::Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        self.file.read_until(b'\n', &mut line)?;
        Ok(line.ends_with(b"\n").then_some(line))
    }

    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        if let Some(length) = self.recalled_bytes.take() {
            self.file.get_ref().set_len(length)?;
            self.file.seek(SeekFrom::End(0))?;
        }
        self.file.get_mut().write_all(line)
    }
}

impl From<&Findings> for StoredWindow {
    fn from(Findings { window: Window { x, y, size }, instances, truncated, .. }: &Findings) -> Self {
        let stored =
            |&Instance { class_id, confidence, rect: Rect { x1, y1, x2, y2 }, ref mask }: &Instance| StoredInstance {
                class_id,
                confidence,
                corners: [x1, y1, x2, y2],
                spans: mask.as_ref().map(|mask| mask.spans().iter().map(|span| [span.y, span.x1, span.x2]).collect()),
            };
        Self {
            place: [*x, *y, size.width, size.height],
            truncated: *truncated,
            instances: instances.iter().map(stored).collect(),
        }
    }
}

impl From<StoredWindow> for Findings {
    fn from(StoredWindow { place: [x, y, width, height], truncated, instances }: StoredWindow) -> Self {
        let instance = |StoredInstance { class_id, confidence, corners: [x1, y1, x2, y2], spans }| Instance {
            class_id,
            confidence,
            rect: Rect { x1, y1, x2, y2 },
            mask: spans.map(|spans| Mask::covering(spans.into_iter().map(|[y, x1, x2]| Span { y, x1, x2 }))),
        };
        let window = Window { x, y, size: Size::new(width, height) };
        Self {
            window,
            instances: instances.into_iter().map(instance).collect(),
            truncated,
            timings: Timings::default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::Outputs;

    #[test]
    fn a_second_run_is_told_of_the_first_and_of_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let open = || Checkpoint::open(folder.path().join("notes"), "recipe", false);
        let _first = open().unwrap();
        assert_eq!(Outputs::unwritable(open().err().unwrap()).to_string(), "another run is working on this raster");
    }
}
