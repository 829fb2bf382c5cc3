//! The one way to write a file: under a hidden name beside its place, which it takes only when it is whole.
//! The draft of an object lies in the temporary folder, and is uploaded when it is whole.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use futures_util::future::try_join_all;
use seggate_engine::tasks::blocking;
use seggate_vision::digest::sha256;
use tempfile::NamedTempFile;

use super::bucket::{Head, Object};
use super::leftovers::{self, OWN_PREFIX, SUFFIX};
use super::location::{Kind, Location};
use super::mark::{Mark, set_aside_name, sidecar_in_bucket, warn_of_setting_aside};
use super::name_lock::NameLock;

/// So often an upload is begun anew because another writer was quicker.
const UPLOAD_ATTEMPTS: usize = 20;

/// How a draft is marked, and what becomes of a file that lies in its place.
#[derive(Clone)]
pub enum Claim {
    /// The name is this writer's alone, so there is no mark.
    Unmarked,
    /// It is marked with this recipe. An earlier result is replaced, and what others have written is set aside.
    Replace(String),
    /// The same for a server, which cannot afford to hash each result.
    Served,
    /// It is marked with this recipe, and fails if anything but the result of that very recipe lies there.
    Vacant(String),
}

/// A draft is deleted unless it is kept.
pub struct Draft {
    file: NamedTempFile,
    destination: Location,
}

impl Draft {
    /// Makes the destination's folder if need be. This blocks, but only for the local disk.
    pub fn create(destination: &Location) -> io::Result<Self> {
        let (folder, is_private) = match &destination.0 {
            Kind::Bucket(object) => object.check_key().map(|()| (std::env::temp_dir(), true))?,
            Kind::Disk(disk) => {
                disk.make_folder()?;
                let path = std::path::absolute(&disk.path)?;
                (path.parent().filter(|_| !path.is_dir()).ok_or(ErrorKind::IsADirectory)?.into(), false)
            }
        };
        leftovers::sweep_once(&folder);
        let create = |path: &Path| create_locked(path, is_private);
        let file = tempfile::Builder::new().prefix(&*OWN_PREFIX).suffix(SUFFIX).make_in(folder, create)?;
        Ok(Self { file, destination: destination.clone() })
    }

    /// Puts a copy of a local file at `destination`, with no mark. Whatever lies there is replaced.
    pub async fn copy(file: &Path, destination: &Location) -> io::Result<()> {
        if let Kind::Bucket(object) = &destination.0 {
            return object.upload(file).await;
        }
        let (file, destination) = (file.to_owned(), destination.clone());
        let copy = move || {
            let draft = Self::create(&destination)?;
            // `fs::copy` would also copy a temporary file's permissions, which keep other gateways' users out.
            let mut target = std::fs::File::options().write(true).open(draft.path())?;
            io::copy(&mut std::fs::File::open(file)?, &mut target).map(|_| draft)
        };
        blocking(copy).await.map_err(io::Error::other)??.keep(Claim::Unmarked).await
    }

    /// Writes a whole file, for callers that work on a disk alone. This blocks.
    pub fn write_on_disk(file: &Location, bytes: &[u8], claim: Claim) -> io::Result<()> {
        file.require_disk("this file must lie on a disk").map_err(io::Error::other)?;
        let mut draft = Self::create(file)?;
        draft.write_all(bytes)?;
        Self::keep_on_disk(vec![draft], &claim)
    }

    /// Where another program may write the draft.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// A hidden file's path, at which any writer of this destination finds what an earlier one has noted.
    pub fn notes_path(&self) -> io::Result<PathBuf> {
        let destination = self.destination.path();
        if let Kind::Bucket(_) = self.destination.0 {
            // Others could put a file of their own under a known name in the temporary folder.
            let folder = dirs::cache_dir().ok_or(ErrorKind::NotFound)?.join("seggate");
            std::fs::create_dir_all(&folder)?;
            return Ok(folder.join(sha256(destination.as_os_str().as_encoded_bytes())? + ".resume"));
        }
        let name = destination.file_name().unwrap_or_default();
        Ok(self.path().with_file_name(OsString::from_iter([".".as_ref(), name, ".resume".as_ref()])))
    }

    /// Puts the draft in its place.
    pub async fn keep(self, claim: Claim) -> io::Result<()> {
        Self::keep_all(vec![self], claim).await
    }

    /// As [`Self::keep`], for the drafts of one result, in their order. On a disk, no other writer's files come between them.
    pub(super) async fn keep_all(drafts: Vec<Self>, claim: Claim) -> io::Result<()> {
        let object =
            |draft: &Self| if let Kind::Bucket(object) = &draft.destination.0 { Some(object.clone()) } else { None };
        let Some(objects) = drafts.iter().map(object).collect::<Option<Vec<Object>>>() else {
            return blocking(move || Self::keep_on_disk(drafts, &claim)).await.map_err(io::Error::other)?;
        };
        if let Claim::Unmarked = claim {
            for (draft, object) in drafts.iter().zip(objects) {
                object.upload(draft.path()).await?;
            }
            return Ok(());
        }
        let heads = try_join_all(objects.iter().map(Object::head)).await?;
        for ((draft, object), head) in drafts.iter().zip(objects).zip(heads) {
            draft.upload(&object, head, &claim).await?;
        }
        Ok(())
    }

    fn keep_on_disk(drafts: Vec<Self>, claim: &Claim) -> io::Result<()> {
        let marks = drafts.iter().map(|draft| claim.mark(draft.path())).collect::<io::Result<Vec<_>>>()?;
        // A name that is this writer's alone needs no lock.
        let shared_names = drafts.iter().filter(|_| !matches!(claim, Claim::Unmarked));
        let _locks = NameLock::all(shared_names.map(|draft| draft.destination.path()))?;
        for (Self { file, destination }, mark) in drafts.into_iter().zip(marks) {
            let destination = destination.path();
            if destination.symlink_metadata().is_ok() {
                claim.check_vacancy(|| Mark::of_own(destination))?;
            }
            if let Some(mark) = mark {
                mark.claim(destination, file.path())?;
            }
            file.persist(destination)?;
        }
        Ok(())
    }

    /// A bucket has no lock. So an upload fails if the object is no longer the `earlier` one, and then all is decided anew.
    async fn upload(&self, object: &Object, mut earlier: Option<Head>, claim: &Claim) -> io::Result<()> {
        let (path, own_claim) = (self.path().to_owned(), claim.clone());
        let mark = blocking(move || own_claim.mark(&path)).await.map_err(io::Error::other)??;
        let mut mark = mark.ok_or(ErrorKind::InvalidInput)?;
        for _ in 0..UPLOAD_ATTEMPTS {
            match self.try_upload(object, earlier.as_ref(), claim, &mut mark).await? {
                Attempt::Overtaken => earlier = object.head().await?,
                Attempt::Done if matches!(claim, Claim::Replace(_)) => return put_mark_beside(object, &mark).await,
                Attempt::Done => return Ok(()),
            }
        }
        Err(name_is_taken())
    }

    async fn try_upload(
        &self,
        object: &Object,
        earlier: Option<&Head>,
        claim: &Claim,
        mark: &mut Mark,
    ) -> io::Result<Attempt> {
        mark.was_there = false;
        if let Some(head) = earlier {
            let own = head.mark().and_then(|text| Mark::parse(&text)).filter(|mark| !mark.was_there);
            claim.check_vacancy(|| own.clone())?;
            mark.was_there = own.is_none() && self.destination.has_same_bytes(&Location::on_disk(self.path())).await;
            if own.is_none() && !mark.was_there && set_aside(object, head).await? == Attempt::Overtaken {
                return Ok(Attempt::Overtaken);
            }
        }
        Attempt::of(object.upload_over(earlier, self.path(), &serde_json::to_vec(mark)?).await)
    }
}

/// How a conditional write to a bucket has ended.
#[derive(PartialEq)]
enum Attempt {
    Done,
    /// Another writer was quicker.
    Overtaken,
}

impl Attempt {
    fn of(written: io::Result<()>) -> io::Result<Self> {
        match written {
            Err(cause) if matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => Ok(Self::Overtaken),
            written => written.map(|()| Self::Done),
        }
    }
}

impl Claim {
    /// This blocks.
    fn mark(&self, draft: &Path) -> io::Result<Option<Mark>> {
        match self {
            Self::Unmarked => Ok(None),
            Self::Served => Mark::quick(draft).map(Some),
            Self::Replace(recipe) | Self::Vacant(recipe) => Mark::new(draft, recipe).map(Some),
        }
    }

    /// For a place where something lies. `own_mark` gives that file's mark, if it is seggate's own.
    fn check_vacancy(&self, own_mark: impl FnOnce() -> Option<Mark>) -> io::Result<()> {
        match self {
            Self::Vacant(recipe) if own_mark().is_none_or(|earlier| earlier.recipe != *recipe) => Err(name_is_taken()),
            _ => Ok(()),
        }
    }
}

/// Makes sure that the object with this `head` has one copy, whichever writer makes it. A copy is enough, since the
/// upload that follows replaces the original.
async fn set_aside(object: &Object, head: &Head) -> io::Result<Attempt> {
    let mut number = 1;
    loop {
        let kept = object.at(set_aside_name(object.address(), number));
        let attempt = match kept.head().await? {
            Some(copy) if copy.is_copy_of(head) => Attempt::Done,
            Some(_) => {
                number += 1;
                continue;
            }
            None => Attempt::of(object.copy_to_vacant(head, &kept).await)?,
        };
        if attempt == Attempt::Done {
            warn_of_setting_aside(object.address(), kept.address());
        }
        return Ok(attempt);
    }
}

async fn put_mark_beside(object: &Object, mark: &Mark) -> io::Result<()> {
    let Some(sidecar) = sidecar_in_bucket(object.address()) else { return Ok(()) };
    match object.at(sidecar).write(&serde_json::to_vec(mark)?).await {
        // The result's name may be as long as a name can be.
        Err(cause) if cause.kind() == ErrorKind::InvalidFilename => Ok(()),
        written => written,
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
