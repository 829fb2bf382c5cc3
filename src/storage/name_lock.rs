//! Keeps other writers, in this process or another, away from one result's name while its files are put in place.
//!
//! The lock is on a hidden file that exists only meanwhile, so writers of other results never wait. That file is named
//! like a draft, and is swept away like one if its holder is killed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;
use seggate_vision::digest::sha256;

use super::leftovers::{LOCK_PREFIX, SUFFIX};

pub struct NameLock {
    path: PathBuf,
    _locked: Handle,
}

impl NameLock {
    /// Locks the names of these files, without their extensions. All writers go in one order, so none can deadlock.
    pub fn all<'a>(files: impl Iterator<Item = &'a Path>) -> io::Result<Vec<Self>> {
        let lock_path = |file: &Path| {
            let digest = sha256(file.file_stem().unwrap_or_default().as_encoded_bytes())?;
            Ok(file.with_file_name(format!("{LOCK_PREFIX}{digest:.16}{SUFFIX}")))
        };
        let mut paths = files.map(lock_path).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        paths.dedup();
        paths.into_iter().map(Self::take).collect()
    }

    fn take(path: PathBuf) -> io::Result<Self> {
        loop {
            // Another user's lock file can only be read, which is enough to lock it.
            let file = File::options()
                .append(true)
                .create(true)
                .open(&path)
                .or_else(|cause| File::open(&path).or(Err(cause)))?;
            // Some file systems have no locks, and results must still be stored there.
            _ = file.lock();
            let locked = Handle::from_file(file)?;
            // The holder before this one has removed its file, so the lock counts only if the name still leads here.
            match Handle::from_path(&path) {
                Ok(named) if named == locked => return Ok(Self { path, _locked: locked }),
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => return Err(cause),
                _ => {}
            }
        }
    }
}

impl Drop for NameLock {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_writer_of_another_result_does_not_wait() {
        let folder = tempfile::tempdir().unwrap();
        let lock = |name: &str| NameLock::all([folder.path().join(name).as_path()].into_iter()).unwrap();
        let held = [lock("a-seg.png"), lock("b-seg.png")];
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
        drop(held);
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[test]
    fn a_sweep_takes_a_killed_writers_lock_and_leaves_a_held_one() {
        let folder = tempfile::tempdir().unwrap();
        let held = NameLock::take(folder.path().join(format!("{LOCK_PREFIX}a{SUFFIX}"))).unwrap();
        let abandoned = folder.path().join(format!("{LOCK_PREFIX}b{SUFFIX}"));
        File::create(&abandoned).unwrap();
        crate::storage::leftovers::sweep(folder.path(), 1);
        assert_eq!((held.path.exists(), abandoned.exists()), (true, false));
    }
}
