//! A file or a folder, on a disk or in a bucket. This is the one place that tells the two apart.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::TryStreamExt;
use seggate_engine::tasks::blocking;
use seggate_vision::digest::sha256;
use seggate_vision::geo::Sidecars;
use seggate_vision::read_at::{Reader, StoredFile};

use super::bucket::{Object, ObjectFile};
use super::disk::{DiskPath, Listed};
use super::mark::{Mark, sidecar_in_bucket};
use super::{leftovers, pictures};

/// No more of a mark beside an object is read.
const MAX_MARK_BYTES: u64 = 4096;

#[derive(Clone, PartialEq)]
pub struct Location(pub(super) Kind);

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Disk(DiskPath),
    Bucket(Object),
}

impl Location {
    /// A path, or `s3://bucket/prefix`.
    pub fn parse(path: impl Into<PathBuf>) -> anyhow::Result<Self> {
        let path = path.into();
        if let Some(object) = Object::parse(&path) {
            return Ok(Self(Kind::Bucket(object?)));
        }
        // Any other address would be printed as the name of a missing file, with its password or its signature.
        let text = path.to_string_lossy();
        match text.split_once("://").map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains(['/', ':', '@'])) {
            Some(scheme) if !path.exists() => {
                anyhow::bail!("{scheme}:// addresses are not read here; download the file first")
            }
            _ => Ok(Self::on_disk(path)),
        }
    }

    pub fn on_disk(path: impl Into<PathBuf>) -> Self {
        Self(Kind::Disk(DiskPath { path: path.into(), root: None }))
    }

    /// The same folder, as one that no link may lead out of. That holds for every location that is made from it.
    pub fn confined(self) -> Self {
        match self.0 {
            Kind::Disk(DiskPath { path, .. }) => Self(Kind::Disk(DiskPath { root: Some(path.as_path().into()), path })),
            Kind::Bucket(_) => self,
        }
    }

    /// The location as users write it, for its name and for messages.
    pub fn path(&self) -> &Path {
        match &self.0 {
            Kind::Disk(disk) => &disk.path,
            Kind::Bucket(object) => object.address(),
        }
    }

    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        self.with_path(self.path().join(name))
    }

    /// Another location in the same folder or bucket. `path` is made from [`Self::path`].
    pub fn with_path(&self, path: PathBuf) -> Self {
        Self(match &self.0 {
            Kind::Disk(disk) => Kind::Disk(DiskPath { path, root: disk.root.clone() }),
            Kind::Bucket(object) => Kind::Bucket(object.at(path)),
        })
    }

    pub fn is_on_disk(&self) -> bool {
        matches!(self.0, Kind::Disk(_))
    }

    /// The path for work that only a disk can do. `why` is the refusal for a bucket.
    pub fn require_disk(&self, why: &'static str) -> anyhow::Result<&Path> {
        match &self.0 {
            Kind::Disk(disk) => Ok(&disk.path),
            Kind::Bucket(_) => anyhow::bail!(why),
        }
    }

    /// Anything but a regular file counts as missing: opening a named pipe would block for good.
    pub async fn open(&self) -> io::Result<StoredFile> {
        match &self.0 {
            Kind::Disk(disk) => disk.run(DiskPath::open).await,
            Kind::Bucket(object) => Ok(Arc::new(ObjectFile::open(object.clone()).await?)),
        }
    }

    /// What `look` sees in the file, if it can be opened. A look into an object costs a request, so it is left out
    /// unless it `is_worth_a_request`.
    pub async fn peek<T: Send + 'static>(
        &self,
        is_worth_a_request: bool,
        look: impl FnOnce(StoredFile) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        match &self.0 {
            Kind::Disk(disk) => disk.run(|disk| disk.open().map(look)).await.ok()?,
            Kind::Bucket(_) if is_worth_a_request => {
                let file = self.open().await.ok()?;
                blocking(move || look(file)).await.ok()?
            }
            Kind::Bucket(_) => None,
        }
    }

    /// Whether anything has this name, even a broken link.
    pub async fn exists(&self) -> io::Result<bool> {
        match &self.0 {
            Kind::Disk(disk) => disk.run(|disk| Ok(disk.path.symlink_metadata().is_ok())).await,
            Kind::Bucket(object) => Ok(object.head().await?.is_some()),
        }
    }

    /// A bucket has no folders to be missing.
    pub fn is_missing_folder(&self) -> bool {
        matches!(&self.0, Kind::Disk(disk) if !disk.path.is_dir())
    }

    /// Whether it is a named pipe or a device, which can be read only once.
    pub fn is_pipe(&self) -> bool {
        matches!(&self.0, Kind::Disk(disk) if disk.path.metadata().is_ok_and(|file| !file.is_file()))
    }

    pub fn is_link(&self) -> bool {
        matches!(&self.0, Kind::Disk(disk) if disk.path.is_symlink())
    }

    /// Removes a file with its mark. A file that is gone already is no error.
    pub async fn remove(&self) -> io::Result<()> {
        let removed = match &self.0 {
            Kind::Disk(disk) => disk.run(DiskPath::remove).await,
            Kind::Bucket(object) => object.remove().await,
        };
        removed.or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })
    }

    /// Removes a folder that holds nothing. A bucket has no folders.
    pub async fn remove_if_empty(&self) {
        if let Kind::Disk(disk) = &self.0 {
            _ = disk.run(|disk| std::fs::remove_dir(&disk.path)).await;
        }
    }

    /// The files in this folder and in those below it, in no certain order.
    pub async fn list(&self) -> io::Result<Vec<Listed>> {
        match &self.0 {
            Kind::Disk(disk) => disk.run(DiskPath::list).await,
            Kind::Bucket(object) => object.clone().list().try_collect().await,
        }
    }

    /// Gives `None` for a file that is missing, or that seggate did not write.
    pub async fn mark(&self) -> Option<Mark> {
        match &self.0 {
            Kind::Disk(disk) => disk.run(|disk| Ok(Mark::of(&disk.path))).await.ok()?,
            Kind::Bucket(object) => match object.head().await.ok()??.mark() {
                Some(text) => Mark::parse(&text),
                None => {
                    let sidecar = self.with_path(sidecar_in_bucket(self.path())?);
                    sidecar.peek(true, |file| Mark::parse(&file.range(0, MAX_MARK_BYTES).ok()?)).await
                }
            },
        }
    }

    /// As [`Self::mark`], for a file that is still as it was written. Another writer of an object does not keep its mark.
    pub async fn intact_mark(&self) -> Option<Mark> {
        match &self.0 {
            Kind::Disk(disk) => disk.run(|disk| Ok(Mark::of_intact(&disk.path))).await.ok()?,
            Kind::Bucket(object) => Mark::parse(&object.head().await.ok()??.mark()?),
        }
    }

    /// As [`Self::mark`], for a file that holds nothing of anybody else's, and so may be replaced or removed.
    pub async fn own_mark(&self) -> Option<Mark> {
        self.intact_mark().await.filter(|mark| !mark.was_there)
    }

    pub async fn sha256(&self) -> io::Result<String> {
        let file = self.open().await?;
        blocking(move || sha256(Reader::new(&*file))).await.map_err(io::Error::other)?
    }

    /// Whether both are regular files, with the same contents.
    pub async fn has_same_bytes(&self, other: &Self) -> bool {
        let (Ok(one), Ok(other)) = tokio::join!(self.open(), other.open()) else { return false };
        blocking(move || super::mark::have_same_bytes(&*one, &*other)).await.unwrap_or(false)
    }

    /// Where that cannot be told, it says yes.
    pub fn may_be_same_file(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Kind::Disk(one), Kind::Disk(other)) => same_file::is_same_file(&one.path, &other.path).unwrap_or(true),
            _ => self == other,
        }
    }

    /// Whether this, or what it links to, is in `folder` or is that folder.
    pub fn lies_in(&self, folder: &Self) -> bool {
        match (&self.0, &folder.0) {
            (Kind::Disk(disk), Kind::Disk(folder)) => disk.lies_in(&folder.path),
            _ => self.path().starts_with(folder.path()),
        }
    }

    /// One path for all the ways to write this location, as far as it exists.
    pub fn canonical_path(&self) -> PathBuf {
        match &self.0 {
            Kind::Disk(disk) => disk.path.canonicalize().unwrap_or_else(|_| disk.path.clone()),
            Kind::Bucket(object) => object.address().into(),
        }
    }

    /// Whether another file beside this one could claim the same results. In doubt it says yes, which is always safe.
    pub async fn has_namesake(&self) -> bool {
        match &self.0 {
            Kind::Disk(disk) => disk.run(|disk| Ok(pictures::has_namesake(&disk.path))).await.unwrap_or(true),
            Kind::Bucket(object) => pictures::has_namesake_in_bucket(object).await,
        }
    }

    /// The files beside this picture that place it on the earth and mask it.
    pub async fn sidecars(&self) -> io::Result<Sidecars> {
        let mut paths = Sidecars::paths(self.path());
        // One listing spares a request for each name that a sidecar may have.
        if let Kind::Bucket(object) = &self.0
            && let Some(names) = pictures::names_with_stem_of(object).await
        {
            let is_listed = |path: &PathBuf| names.iter().any(|name| path.file_name() == Some(name.as_ref()));
            paths.iter_mut().for_each(|paths| paths.retain(is_listed));
        }
        let [world_file, projection, gdal_metadata, mask] = paths;
        let [world_file, projection, gdal_metadata] =
            [world_file, projection, gdal_metadata].map(|paths| self.first_text(paths));
        let (world_file, projection, gdal_metadata, mask) =
            tokio::try_join!(world_file, projection, gdal_metadata, self.first_file(mask))?;
        Ok(Sidecars { world_file, projection, gdal_metadata, mask: mask.map(|(_, file)| file) })
    }

    async fn first_text(&self, paths: Vec<PathBuf>) -> io::Result<Option<String>> {
        let Some((path, file)) = self.first_file(paths).await? else { return Ok(None) };
        let text = blocking(move || Sidecars::text_of(&*file)).await.map_err(io::Error::other)?;
        text.map(Some).map_err(|cause| of_sidecar(&path, &cause))
    }

    async fn first_file(&self, paths: Vec<PathBuf>) -> io::Result<Option<(PathBuf, StoredFile)>> {
        for path in paths {
            match self.with_path(path.clone()).open().await {
                Ok(file) => return Ok(Some((path, file))),
                Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => {}
                Err(cause) => return Err(of_sidecar(&path, &cause)),
            }
        }
        Ok(None)
    }

    /// Makes sure, before any work, that a bucket can be listed. A disk's faults show soon enough.
    pub async fn check_readable(&self) -> anyhow::Result<()> {
        let Kind::Bucket(object) = &self.0 else { return Ok(()) };
        anyhow::Context::with_context(object.check_readable().await, || format!("cannot read {self:?}"))
    }

    /// Makes sure, before any work, that a bucket can be written to.
    pub async fn check_writable(&self) -> anyhow::Result<()> {
        let Kind::Bucket(object) = &self.0 else { return Ok(()) };
        anyhow::Context::with_context(object.check_writable().await, || format!("cannot write to {self:?}"))
    }

    /// Removes the drafts of writers that were killed, down to this depth. This blocks.
    pub fn sweep(&self, depth: usize) {
        if let Kind::Disk(disk) = &self.0 {
            leftovers::sweep(&disk.path, depth);
        }
    }

    /// Removes what killed writers left beside this file. A writer does so itself, so this is for a run that skips the file.
    pub async fn sweep_beside(&self) {
        let sweep = |disk: &DiskPath| {
            leftovers::sweep_once(std::path::absolute(&disk.path)?.parent().ok_or(ErrorKind::NotFound)?);
            Ok(())
        };
        if let Kind::Disk(disk) = &self.0 {
            _ = disk.run(sweep).await;
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path().display().fmt(f)
    }
}

impl fmt::Debug for Location {
    /// Quoted and escaped, for a message or a log.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.path().fmt(f)
    }
}

fn of_sidecar(path: &Path, cause: &io::Error) -> io::Error {
    io::Error::other(format!("{:?}: {cause}", path.file_name().unwrap_or_default()))
}
