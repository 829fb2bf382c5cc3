//! The number of the last event that a receiver has had, in a file beside the log. All of this blocks.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const EXTENSION: &str = "cursor";

#[derive(Clone)]
pub struct Cursor(PathBuf);

impl Cursor {
    pub(super) fn new(folder: &Path, name: &str) -> Self {
        Self(folder.join(name).with_extension(EXTENSION))
    }

    /// The number of the last event that any receiver has had.
    pub(super) fn farthest(folder: &Path) -> io::Result<Option<u64>> {
        let paths = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
        let cursors = paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
        Ok(cursors.filter_map(|path| Self(path).load()).max())
    }

    pub fn exists(&self) -> bool {
        self.0.exists()
    }

    pub fn load(&self) -> Option<u64> {
        fs::read_to_string(&self.0).ok()?.trim().parse().ok()
    }

    /// The file is overwritten in place and keeps its length, which works on a full disk too.
    pub fn save(&self, number: u64) -> io::Result<()> {
        let mut file = File::options().create(true).write(true).truncate(false).open(&self.0)?;
        file.write_all(format!("{number:020}\n").as_bytes())
    }
}
