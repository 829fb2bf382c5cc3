//! The folder that results are written to and served from.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use cap_tempfile::TempFile;

use super::inputs::open_inside;
use super::relative_path::RelativePath;
use crate::error::{Code, Result};

/// What follows the stem in a result picture's name.
pub const PNG_SUFFIX: &str = "-seg.png";

/// A result picture, and the text of its boxes.
pub struct ResultPair {
    pub png: Vec<u8>,
    pub boxes: String,
}

#[derive(Clone)]
pub struct Outputs(PathBuf);

impl Outputs {
    /// The folder is made when the first result is written.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn open(&self, name: &RelativePath) -> Result<File> {
        open_inside(&self.0, name)
            .map_err(|_| Code::FileNotFound.because(format!("there is no result {name}; those of uploads expire")))
    }

    pub fn path_of(&self, name: &RelativePath) -> PathBuf {
        self.0.join(name.path())
    }

    /// Writes `-seg.txt` and then `-seg.png`, so that the picture, whose path is returned, vouches for both.
    pub fn write_pair(&self, stem: &RelativePath, result: &ResultPair) -> Result<RelativePath> {
        let picture = stem.with_suffix(PNG_SUFFIX);
        self.write(&[(&stem.with_suffix("-seg.txt"), result.boxes.as_bytes()), (&picture, &result.png)])?;
        Ok(picture)
    }

    /// Readers see each file whole or not at all, and none is put in place until all are written.
    pub fn write(&self, files: &[(&RelativePath, &[u8])]) -> Result<()> {
        self.try_write(files).map_err(|cause| match cause.kind() {
            ErrorKind::InvalidFilename => Code::BadOption.because(format!("the result cannot be named so: {cause}")),
            _ => Code::StorageFailed.because(format!(
                "the result cannot be written to the outputs folder (--outputs): {cause}; overlay=inline needs no disk"
            )),
        })
    }

    fn try_write(&self, files: &[(&RelativePath, &[u8])]) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)?;
        let root = self.root()?;
        let folders = files.iter().map(|(name, _)| {
            let folder = Path::new(".").join(name.path().parent().unwrap_or(Path::new("")));
            match root.create_dir_all(&folder) {
                // If something else is in the folder's place, opening it tells what is wrong with it.
                Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
                _ => root.open_dir(&folder),
            }
        });
        let folders = folders.collect::<io::Result<Vec<Dir>>>()?;
        let mut drafts = Vec::new();
        for ((name, bytes), folder) in files.iter().zip(&folders) {
            let mut draft = TempFile::new(folder)?;
            draft.write_all(bytes)?;
            drafts.push((draft, name.path().file_name().unwrap_or_default()));
        }
        drafts.into_iter().try_for_each(|(draft, file_name)| draft.replace(file_name))
    }

    pub(super) fn root(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.0, ambient_authority())
    }
}

/// Writes a file at a path of the operator's choosing. It appears whole, or not at all.
pub fn write_whole(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let folder = Dir::open_ambient_dir(path.parent().unwrap_or(path), ambient_authority())?;
    let mut draft = TempFile::new(&folder)?;
    write(&mut draft)?;
    draft.replace(path.file_name().unwrap_or_default())
}
