//! A path on a disk, and the calls on it, which all block.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use seggate_engine::tasks::blocking;
use seggate_vision::read_at::{StoredFile, on_disk};
use walkdir::WalkDir;

use super::mark::Mark;

#[derive(Clone, PartialEq)]
pub struct DiskPath {
    pub path: PathBuf,
    /// A folder that holds the path. Files are then opened through `cap_std`, so neither `..` nor a link leads out of it.
    pub root: Option<Arc<Path>>,
}

/// A file under a folder, or an object under a prefix.
pub struct Listed {
    /// Its path below that folder or prefix.
    pub name: String,
    pub length: u64,
    pub modified: SystemTime,
}

impl DiskPath {
    /// Makes a call on a thread where it may block.
    pub async fn run<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let disk = self.clone();
        blocking(move || call(&disk)).await.map_err(io::Error::other)?
    }

    pub fn open(&self) -> io::Result<StoredFile> {
        match self.inside_root()? {
            Some((root, name)) if root.metadata(name)?.is_file() => on_disk(root.open(name)?.into_std()),
            None if self.path.metadata()?.is_file() => on_disk(File::open(&self.path)?),
            _ => Err(ErrorKind::NotFound.into()),
        }
    }

    pub fn remove(&self) -> io::Result<()> {
        match self.inside_root()? {
            Some((root, name)) => root.remove_file(name)?,
            None => fs::remove_file(&self.path)?,
        }
        Mark::remove_beside(&self.path);
        Ok(())
    }

    pub fn list(&self) -> io::Result<Vec<Listed>> {
        if let Some((root, name)) = self.inside_root()? {
            root.open_dir(name)?;
        }
        let listed = |entry: walkdir::DirEntry| {
            let metadata = entry.metadata().ok().filter(|metadata| metadata.is_file())?;
            let name = entry.path().strip_prefix(&self.path).ok()?.to_str()?.into();
            Some(Listed { name, length: metadata.len(), modified: metadata.modified().ok()? })
        };
        Ok(WalkDir::new(&self.path).into_iter().flatten().filter_map(listed).collect())
    }

    /// Makes the folder that this file belongs in. It fails if a link on the way leads out of the root.
    pub fn make_folder(&self) -> io::Result<()> {
        self.root.as_deref().map_or(Ok(()), fs::create_dir_all)?;
        let Some((root, name)) = self.inside_root()? else {
            return self.path.parent().map_or(Ok(()), fs::create_dir_all);
        };
        let folder = Path::new(".").join(name.parent().unwrap_or(Path::new("")));
        match root.create_dir_all(&folder) {
            // If something else is in the folder's place, opening it tells what is wrong with it.
            Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause),
            _ => root.open_dir(&folder).map(drop),
        }
    }

    pub fn lies_in(&self, folder: &Path) -> bool {
        let Ok(folder) = folder.canonicalize() else { return false };
        let links_own_folder = self.path.parent().filter(|_| self.path.is_symlink());
        let places = links_own_folder.map(|parent| Path::new(".").join(parent)).into_iter().chain([self.path.clone()]);
        places.filter_map(|place| place.canonicalize().ok()).any(|place| place.starts_with(&folder))
    }

    /// The root, and the path below it.
    fn inside_root(&self) -> io::Result<Option<(Dir, &Path)>> {
        let Some(root) = &self.root else { return Ok(None) };
        let name = self.path.strip_prefix(root).map_err(|_| ErrorKind::PermissionDenied)?;
        Ok(Some((Dir::open_ambient_dir(root, ambient_authority())?, name)))
    }
}
