//! The one way to write a file: under a hidden name beside its place, which it takes only when it is whole.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use tempfile::NamedTempFile;

use super::provenance::Mark;

/// The start and the end of a draft's name.
pub(super) const DRAFT_NAME: [&str; 2] = [".seggate-", ".part"];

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
        let [prefix, suffix] = DRAFT_NAME;
        // A temporary file's own permissions would keep the result from other users.
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        Ok(Self { file: tempfile::Builder::new().prefix(prefix).suffix(suffix).make_in(folder, create)?, destination })
    }

    /// Where another program may write it.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Puts it in its place. With a `recipe` it is marked, and what others have written there is set aside.
    pub fn keep(self, recipe: Option<&str>) -> io::Result<()> {
        Self::keep_all(vec![self], recipe)
    }

    /// As [`Self::keep`], for drafts in one folder. No other writer's files come between them.
    pub(super) fn keep_all(drafts: Vec<Self>, recipe: Option<&str>) -> io::Result<()> {
        let mark = |draft: &Self| recipe.map(|recipe| Mark::new(draft.path(), recipe)).transpose();
        let marks = drafts.iter().map(mark).collect::<io::Result<Vec<_>>>()?;
        let _lock = drafts.first().and_then(|draft| draft.destination.parent()).map(lock_folder);
        for (Self { file, destination }, mark) in drafts.into_iter().zip(marks) {
            if let Some(mark) = mark {
                mark.claim(&destination, file.as_file())?;
            }
            file.persist(destination)?;
        }
        Ok(())
    }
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
