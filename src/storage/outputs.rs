//! The folder that results are written to and served from.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use cap_tempfile::TempFile;
use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::inputs::open_inside;
use super::provenance;
use super::relative_path::RelativePath;
use crate::error::{Code, Error, Result};

/// What follows the stem in the names of a result picture and of its boxes.
pub const PNG_SUFFIX: &str = "-seg.png";
pub const BOXES_SUFFIX: &str = "-seg.txt";

/// The start and the end of a [`Draft`]'s name, which is hidden, and is not served.
pub(super) const DRAFT_NAME: [&str; 2] = [".seggate-", ".part"];

/// The files of one result, each as what follows the stem in its name, and its bytes.
pub type ResultFiles<'a> = [(&'a str, &'a [u8])];

/// A result picture, and the text of its boxes.
pub struct ResultPair {
    pub png: Vec<u8>,
    pub boxes: String,
}

impl ResultPair {
    /// The picture comes last, so that it vouches for both.
    pub fn files(&self) -> [(&str, &[u8]); 2] {
        [(BOXES_SUFFIX, self.boxes.as_bytes()), (PNG_SUFFIX, &self.png)]
    }
}

/// A result that is written bit by bit, or by another program. It is deleted unless it is kept.
pub struct Draft {
    file: NamedTempFile,
    folder: Dir,
    destination: PathBuf,
    pub name: RelativePath,
}

impl Draft {
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes).map_err(explain)
    }

    pub(super) fn copy_from(&self, other: &Self) -> Result<()> {
        std::fs::copy(other.path(), self.path()).map(drop).map_err(explain)
    }

    pub(super) fn length(&self) -> Result<u64> {
        self.file.as_file().metadata().map(|metadata| metadata.len()).map_err(explain)
    }

    /// Gives it its name. With a `recipe` it is marked, and what others have written is set aside.
    pub fn keep(self, recipe: Option<&str>) -> Result<RelativePath> {
        let Self { file, folder, destination, name } = self;
        let put_in_place = || {
            if let Some(recipe) = recipe {
                provenance::claim(&destination, file.as_file().try_clone()?, recipe)?;
            }
            file.persist(&destination).map(drop).map_err(io::Error::from)
        };
        while_locked(&folder, put_in_place).map(|()| name).map_err(explain)
    }
}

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

    /// Readers see each file whole or not at all. None is put in place until all are written, and then all are,
    /// with no other result's between them.
    pub fn write(&self, stem: &RelativePath, files: &ResultFiles) -> Result<()> {
        self.try_write(stem, files, None).map_err(explain)
    }

    /// As [`Self::write`], but each file is marked with `recipe`, and what others have written is set aside.
    pub fn write_marked(&self, stem: &RelativePath, files: &ResultFiles, recipe: &str) -> Result<()> {
        self.try_write(stem, files, Some(recipe)).map_err(explain)
    }

    pub fn draft(&self, name: RelativePath) -> Result<Draft> {
        let folder = self.folder_of(&name).map_err(explain)?;
        let destination = self.path_of(&name);
        let [prefix, suffix] = DRAFT_NAME;
        // A temporary file's own permissions would keep the result from other users.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let file =
            tempfile::Builder::new().prefix(prefix).suffix(suffix).make_in(destination.with_file_name(""), create);
        Ok(Draft { file: file.map_err(explain)?, folder, destination, name })
    }

    fn try_write(&self, stem: &RelativePath, files: &ResultFiles, recipe: Option<&str>) -> io::Result<()> {
        let folder = self.folder_of(stem)?;
        let mut drafts = Vec::new();
        for (suffix, bytes) in files {
            let mut draft = TempFile::new(&folder)?;
            draft.write_all(bytes)?;
            drafts.push((draft, self.path_of(&stem.with_suffix(suffix))));
        }
        while_locked(&folder, || drafts.into_iter().try_for_each(|(draft, path)| put_in_place(draft, &path, recipe)))
    }

    fn folder_of(&self, name: &RelativePath) -> io::Result<Dir> {
        std::fs::create_dir_all(&self.0)?;
        let root = self.root()?;
        let folder = Path::new(".").join(name.path().parent().unwrap_or(Path::new("")));
        match root.create_dir_all(&folder) {
            // If something else is in the folder's place, opening it tells what is wrong with it.
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
            _ => root.open_dir(&folder),
        }
    }

    pub(super) fn root(&self) -> io::Result<Dir> {
        Dir::open_ambient_dir(&self.0, ambient_authority())
    }
}

fn explain(cause: io::Error) -> Error {
    if cause.kind() == ErrorKind::InvalidFilename {
        return Code::BadOption.because(format!("the result cannot be named so: {cause}"));
    }
    let why = format!(
        "the result cannot be written to the outputs folder (--outputs): {cause}; overlay=inline needs no disk"
    );
    Code::StorageFailed.because(why).unless_out_of_files(&cause)
}

/// Keeps this process's other writers out, and other processes too where the file system can lock a folder.
fn while_locked(folder: &Dir, work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    static WRITER: Mutex<()> = Mutex::new(());
    let _in_this_process = WRITER.lock();
    let _among_processes = folder.open(".").map(cap_std::fs::File::into_std).inspect(|handle| _ = handle.lock());
    work()
}

fn put_in_place(draft: TempFile, path: &Path, recipe: Option<&str>) -> io::Result<()> {
    if let Some(recipe) = recipe {
        provenance::claim(path, draft.as_file().try_clone()?.into_std(), recipe)?;
    }
    draft.replace(path.file_name().unwrap_or_default())
}

/// Writes a file at a path of the operator's choosing. It appears whole, or not at all.
/// With a `recipe` it is marked, and what others have written is set aside.
pub fn write_whole(
    path: &Path,
    recipe: Option<&str>,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let folder = Dir::open_ambient_dir(path.parent().unwrap_or(path), ambient_authority())?;
    let mut draft = TempFile::new(&folder)?;
    write(&mut draft)?;
    while_locked(&folder, || put_in_place(draft, path, recipe))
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
                outputs.write(&stem, &ResultPair { png: text.into(), boxes: text.into() }.files()).unwrap();
            };
            std::thread::scope(|scope| _ = ["1", "2", "3", "4"].map(|text| scope.spawn(move || write(text))));
            let [png, boxes] = ["a-seg.png", "a-seg.txt"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
            assert_eq!(png, boxes);
        }
    }
}
