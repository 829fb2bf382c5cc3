//! A private file in the temporary folder, which can be opened by a path and goes away with its owner.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub struct Spooled {
    path: PathBuf,
    _owner: Box<dyn Send + Sync>,
}

impl Spooled {
    /// Also gives the file, to write to. It has no name in any folder, so not even `kill -9` leaves it behind.
    #[cfg(target_os = "linux")]
    pub fn create() -> io::Result<(File, Self)> {
        let file = tempfile::tempfile()?;
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)).into();
        Ok((file.try_clone()?, Self { path, _owner: Box::new(file) }))
    }

    /// Also gives the file, to write to.
    #[cfg(not(target_os = "linux"))]
    pub fn create() -> io::Result<(File, Self)> {
        let (file, name) = tempfile::NamedTempFile::with_prefix("seggate-")?.into_parts();
        Ok((file, Self { path: name.to_path_buf(), _owner: Box::new(name) }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
