//! The one way to write a file: under a hidden name beside its place, which it takes only when it is whole.
//! The draft of an object lies in the temporary folder, and is uploaded when it is whole.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::bucket::{Head, Object, is_in_bucket};
use super::digest::sha256;
use super::leftovers::{self, OWN_PREFIX, SUFFIX};
use super::name_lock::NameLock;
use super::provenance::{Mark, have_same_bytes, set_aside};

/// So often an upload is begun anew because another writer was quicker.
const UPLOAD_ATTEMPTS: usize = 20;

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
        if is_in_bucket(destination) {
            Object::at(destination)?;
            return Self::create_in(&std::env::temp_dir(), destination.into());
        }
        let destination = std::path::absolute(destination)?;
        let folder = destination.parent().filter(|_| !destination.is_dir()).ok_or(ErrorKind::IsADirectory)?;
        std::fs::create_dir_all(folder)?;
        Self::create_in(folder, destination.clone())
    }

    fn create_in(folder: &Path, destination: PathBuf) -> io::Result<Self> {
        leftovers::sweep_once(folder);
        let create = |path: &Path| create_locked(path, is_in_bucket(&destination));
        let file = tempfile::Builder::new().prefix(&*OWN_PREFIX).suffix(SUFFIX).make_in(folder, create)?;
        Ok(Self { file, destination })
    }

    /// Where another program may write it.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// A hidden file's path, at which any writer of this destination finds what an earlier one has noted.
    pub fn notes_path(&self) -> io::Result<PathBuf> {
        if is_in_bucket(&self.destination) {
            // Others could put a file of their own under a known name in the temporary folder.
            let folder = dirs::cache_dir().ok_or(ErrorKind::NotFound)?.join("seggate");
            std::fs::create_dir_all(&folder)?;
            return Ok(folder.join(sha256(self.destination.as_os_str().as_encoded_bytes())? + ".resume"));
        }
        let name = self.destination.file_name().unwrap_or_default();
        Ok(self.path().with_file_name(OsString::from_iter([".".as_ref(), name, ".resume".as_ref()])))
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
        if drafts.iter().any(|draft| is_in_bucket(&draft.destination)) {
            return Self::upload_all(&drafts, marks, claim);
        }
        // A name that is this writer's alone needs no lock.
        let shared_names = drafts.iter().filter(|_| !matches!(claim, Claim::Unmarked));
        let _locks = NameLock::all(shared_names.map(|draft| draft.destination.as_path()))?;
        for (Self { file, destination }, mark) in drafts.into_iter().zip(marks) {
            if let Claim::Vacant(recipe) = claim
                && destination.symlink_metadata().is_ok()
                && Mark::of_own(&destination).is_none_or(|earlier| earlier.recipe != recipe)
            {
                return Err(name_is_taken());
            }
            if let Some(mark) = mark {
                mark.claim(&destination, file.path())?;
            }
            file.persist(destination)?;
        }
        Ok(())
    }

    fn upload_all(drafts: &[Self], marks: Vec<Option<Mark>>, claim: Claim) -> io::Result<()> {
        let objects = drafts.iter().map(|draft| Object::at(&draft.destination)).collect::<io::Result<Vec<_>>>()?;
        let Some(marks) = marks.into_iter().collect::<Option<Vec<Mark>>>() else {
            return drafts.iter().zip(&objects).try_for_each(|(draft, object)| object.upload(draft.path()));
        };
        let heads = Object::heads(&objects)?;
        let mut uploads = drafts.iter().zip(objects).zip(heads).zip(marks);
        uploads.try_for_each(|(((draft, object), head), mark)| draft.upload(&object, head, mark, claim))
    }

    /// A bucket has no lock. So an upload fails if the object is no longer the `earlier` one, and then all is decided anew.
    fn upload(&self, object: &Object, mut earlier: Option<Head>, mut mark: Mark, claim: Claim) -> io::Result<()> {
        for _ in 0..UPLOAD_ATTEMPTS {
            if let Some(head) = &earlier {
                let own = head.mark.as_deref().and_then(Mark::parse).filter(|mark| !mark.was_there);
                if let Claim::Vacant(recipe) = claim
                    && own.as_ref().is_none_or(|own| own.recipe != recipe)
                {
                    return Err(name_is_taken());
                }
                mark.was_there = own.is_none() && have_same_bytes(&self.destination, self.path());
                if own.is_none() && !mark.was_there {
                    set_aside(&self.destination)?;
                }
            }
            match object.upload_over(earlier.as_ref(), self.path(), &serde_json::to_vec(&mark)?) {
                Err(cause) if matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {
                    earlier = object.head()?
                }
                uploaded => return uploaded,
            }
        }
        Err(name_is_taken())
    }
}

fn name_is_taken() -> io::Error {
    io::Error::new(ErrorKind::AlreadyExists, "another file has taken its name")
}

/// A temporary file's own permissions would keep the result from other users. Only one that `is_private` has those.
fn create_locked(path: &Path, is_private: bool) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if is_private { 0o600 } else { 0o666 });
    let file = options.read(true).write(true).create_new(true).open(path)?;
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
