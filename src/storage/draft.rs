//! The one way to write a file: under a hidden name beside its place, which it takes only when it is whole.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::leftovers::{self, OWN_PREFIX, SUFFIX};
use super::provenance::Mark;

/// How a draft is marked, and what becomes of a file that lies in its place.
#[derive(Clone, Copy)]
pub enum Claim<'a> {
    /// The name is this writer's alone, so there is no mark.
    Unmarked,
    /// It is marked with this recipe. An earlier result is replaced, and what others have written is set aside.
    Replace(&'a str),
    /// The same for a server, which cannot afford to hash each result.
    Served,
    /// It is marked with this recipe, and fails if anything but the result of that very recipe lies there.
    Vacant(&'a str),
}

/// It is deleted unless it is kept.
pub struct Draft {
    file: NamedTempFile,
    destination: PathBuf,
}

impl Draft {
    /// Makes the destination's folder if need be.
    pub fn create(destination: &Path) -> io::Result<Self> {
        let destination = std::path::absolute(destination)?;
        let folder = destination.parent().filter(|_| !destination.is_dir()).ok_or(ErrorKind::IsADirectory)?;
        std::fs::create_dir_all(folder)?;
        leftovers::sweep_once(folder);
        let file = tempfile::Builder::new().prefix(&*OWN_PREFIX).suffix(SUFFIX).make_in(folder, create_locked)?;
        Ok(Self { file, destination })
    }

    /// Where another program may write it.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// A hidden file's path, at which any writer of this destination finds what an earlier one has noted.
    pub fn notes_path(&self) -> PathBuf {
        let name = self.destination.file_name().unwrap_or_default();
        self.path().with_file_name(OsString::from_iter([".".as_ref(), name, ".resume".as_ref()]))
    }

    /// Puts it in its place.
    pub fn keep(self, claim: Claim) -> io::Result<()> {
        Self::keep_all(vec![self], claim)
    }

    /// As [`Self::keep`], for drafts in one folder. No other writer's files come between them.
    pub(super) fn keep_all(drafts: Vec<Self>, claim: Claim) -> io::Result<()> {
        let mark = |draft: &Self| match claim {
            Claim::Unmarked => Ok(None),
            Claim::Served => Mark::quick(draft.path()).map(Some),
            Claim::Replace(recipe) | Claim::Vacant(recipe) => Mark::new(draft.path(), recipe).map(Some),
        };
        let marks = drafts.iter().map(mark).collect::<io::Result<Vec<_>>>()?;
        let _lock = drafts.first().and_then(|draft| draft.destination.parent()).map(lock_folder);
        for (Self { file, destination }, mark) in drafts.into_iter().zip(marks) {
            if let Claim::Vacant(recipe) = claim
                && destination.symlink_metadata().is_ok()
                && Mark::of_own(&destination).is_none_or(|earlier| earlier.recipe != recipe)
            {
                return Err(io::Error::new(ErrorKind::AlreadyExists, "another file has taken its name"));
            }
            if let Some(mark) = mark {
                mark.claim(&destination, file.path())?;
            }
            file.persist(destination)?;
        }
        Ok(())
    }
}

/// A temporary file's own permissions would keep the result from other users.
fn create_locked(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create_new(true).open(path)?;
    // On Windows a lock would keep ffmpeg out too.
    if cfg!(unix) {
        _ = file.lock();
    }
    // Another process may have swept it away just before the lock. This error asks for a new name.
    if path.exists() { Ok(file) } else { Err(ErrorKind::AlreadyExists.into()) }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps this process's other writers out, and other processes too where the file system can lock a folder.
fn lock_folder(folder: &Path) -> impl Sized + use<> {
    static WRITER: Mutex<()> = Mutex::new(());
    (WRITER.lock(), File::open(folder).inspect(|handle| _ = handle.lock()))
}
