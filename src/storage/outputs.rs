//! The folder that results are written to and served from.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::bucket::{Listed, Object, is_in_bucket};
use super::draft::{Claim, Draft};
use super::files;
use super::inputs::open_inside;
use super::leftovers;
use super::relative_path::RelativePath;
use super::stored_file::StoredFile;
use crate::error::{Code, Error, Result};

/// What follows the stem in the names of a result picture and of its boxes.
pub const PNG_SUFFIX: &str = "-seg.png";
pub const BOXES_SUFFIX: &str = "-seg.txt";

/// The files of one result, each as what follows the stem in its name, and its bytes.
pub type ResultFiles<'a> = [(&'a str, &'a [u8])];

#[derive(Clone)]
pub struct Outputs(PathBuf);

impl Outputs {
    /// The folder is made when the first result is written.
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn open(&self, name: &RelativePath) -> Result<StoredFile> {
        open_inside(&self.0, name).map_err(|cause| {
            let why = format!("there is no result {name}; those of uploads expire");
            Error::inside(&cause).unwrap_or_else(|| Code::FileNotFound.because(why).unless_out_of_files(&cause))
        })
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn path_of(&self, name: &RelativePath) -> PathBuf {
        self.0.join(name.path())
    }

    /// None of the files is put in place until all are written.
    pub fn write(&self, stem: &RelativePath, files: &ResultFiles, claim: Claim) -> Result<()> {
        let mut drafts = Vec::new();
        for (suffix, bytes) in files {
            let mut draft = self.draft(&stem.with_suffix(suffix))?;
            draft.write_all(bytes).map_err(Self::unwritable)?;
            drafts.push(draft);
        }
        Draft::keep_all(drafts, claim).map_err(Self::unwritable)
    }

    pub fn draft(&self, name: &RelativePath) -> Result<Draft> {
        Draft::create(&self.make_way_to(name)?).map_err(Self::unwritable)
    }

    /// Makes the file's folder, and gives its path.
    pub fn make_way_to(&self, name: &RelativePath) -> Result<PathBuf> {
        self.make_folder_of(name).map(|()| self.path_of(name)).map_err(Self::unwritable)
    }

    /// Removes the drafts of writers that were killed, down to this depth. A folder is also swept when it is first
    /// written to. This blocks.
    pub fn sweep(&self, depth: usize) {
        leftovers::sweep(&self.0, depth);
    }

    /// The files in one of its folders. This blocks.
    pub fn list(&self, folder: &str) -> io::Result<Vec<Listed>> {
        if is_in_bucket(&self.0) {
            return Object::at(&self.0.join(folder))?.list().collect();
        }
        let files = self.root()?.read_dir(folder)?.flatten().filter_map(|file| {
            let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
            Some(Listed {
                name: file.file_name().into_string().ok()?,
                length: metadata.len(),
                modified: metadata.modified().ok()?.into_std(),
            })
        });
        Ok(files.collect())
    }

    /// A file that is gone already is no error. This blocks.
    pub fn remove(&self, name: &RelativePath) -> Result<()> {
        let removed = if is_in_bucket(&self.0) {
            files::remove(&self.path_of(name))
        } else {
            self.root().and_then(|root| root.remove_file(name.path()))
        };
        removed.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(Self::unwritable(cause)) })
    }

    /// Deletes the files in one of its folders that are older than `max_age`, and whose names are `is_own`. This blocks.
    pub fn expire(&self, folder: &str, max_age: Duration, is_own: impl Fn(&str) -> bool) {
        let is_expired = |file: &Listed| is_own(&file.name) && file.modified.elapsed().is_ok_and(|age| age > max_age);
        for file in self.list(folder).unwrap_or_default().into_iter().filter(is_expired) {
            if let Err(why) = RelativePath::new(format!("{folder}/{}", file.name)).and_then(|name| self.remove(&name)) {
                tracing::warn!("an expired result cannot be deleted: {why}");
            }
        }
    }

    pub fn unwritable(cause: io::Error) -> Error {
        if let Some(own) = Error::inside(&cause) {
            return own;
        }
        if cause.kind() == ErrorKind::InvalidFilename {
            return Code::BadOption.because(format!("the result cannot be named so: {cause}"));
        }
        let why = format!(
            "the result cannot be written to the outputs folder (--outputs): {cause}; overlay=inline needs no disk"
        );
        Code::StorageFailed.because(why).unless_out_of_files(&cause)
    }

    /// Fails if a link on the way leads out of the outputs folder.
    fn make_folder_of(&self, name: &RelativePath) -> io::Result<()> {
        if is_in_bucket(&self.0) {
            return Ok(());
        }
        std::fs::create_dir_all(&self.0)?;
        let root = self.root()?;
        let folder = Path::new(".").join(name.path().parent().unwrap_or(Path::new("")));
        match root.create_dir_all(&folder) {
            // If something else is in the folder's place, opening it tells what is wrong with it.
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
            _ => root.open_dir(&folder).map(drop),
        }
    }

    fn root(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.0, ambient_authority())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn the_files_of_a_pair_come_from_one_writer() {
        let folder = tempfile::tempdir().unwrap();
        let outputs = Outputs::new(folder.path().into());
        let stem = RelativePath::new("a").unwrap();
        let start = Barrier::new(4);
        for _ in 0..300 {
            let write = |text: &str| {
                start.wait();
                outputs
                    .write(&stem, &[(BOXES_SUFFIX, text.as_bytes()), (PNG_SUFFIX, text.as_bytes())], Claim::Served)
                    .unwrap();
            };
            std::thread::scope(|scope| _ = ["1", "2", "3", "4"].map(|text| scope.spawn(move || write(text))));
            let [png, boxes] = ["a-seg.png", "a-seg.txt"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
            assert_eq!(png, boxes);
        }
    }
}
