//! The folder that results are written to and served from.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;

use super::draft::{Claim, Draft};
use super::inputs::open_inside;
use super::leftovers;
use super::relative_path::RelativePath;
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

    pub fn open(&self, name: &RelativePath) -> Result<File> {
        open_inside(&self.0, name).map_err(|cause| {
            let why = format!("there is no result {name}; those of uploads expire");
            Code::FileNotFound.because(why).unless_out_of_files(&cause)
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

    pub fn unwritable(cause: io::Error) -> Error {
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
        std::fs::create_dir_all(&self.0)?;
        let root = self.root()?;
        let folder = Path::new(".").join(name.path().parent().unwrap_or(Path::new("")));
        match root.create_dir_all(&folder) {
            // If something else is in the folder's place, opening it tells what is wrong with it.
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
            _ => root.open_dir(&folder).map(drop),
        }
    }

    pub(super) fn root(&self) -> io::Result<Dir> {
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
