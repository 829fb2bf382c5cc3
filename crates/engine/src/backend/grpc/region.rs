//! A file in the system's shared memory, which Triton maps.
//!
//! The owner locks the file, and the kernel drops the lock however the owner ends. So whether a region is still
//! in use can be told from any process, also in another container.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;

const FOLDER: &str = "/dev/shm";
const PREFIX: &str = "seggate-";

pub struct Region {
    pub name: String,
    pub size: usize,
    file: File,
}

impl Region {
    pub fn create(size: usize) -> io::Result<Self> {
        // The file is locked before it gets its final name, so that no other gateway takes it for an orphan.
        let mut draft = tempfile::NamedTempFile::new_in(FOLDER)?;
        draft.as_file().lock()?;
        // Written, not just sized: if the memory ran out later, Triton would die of SIGBUS.
        io::copy(&mut io::repeat(0).take(size as u64), &mut draft)?;
        let name = format!("{PREFIX}{}", uuid::Uuid::new_v4().simple());
        Ok(Self { file: draft.persist(path(&name))?, name, size })
    }

    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(offset as u64))?;
        self.file.write_all(bytes)
    }

    pub fn read(&mut self, offset: usize, length: usize) -> io::Result<Bytes> {
        let mut bytes = Vec::with_capacity(length);
        self.file.seek(SeekFrom::Start(offset as u64))?;
        (&self.file).take(length as u64).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        _ = fs::remove_file(path(&self.name));
    }
}

/// Whether a gateway made the region of this name, and has let go of it.
pub fn is_orphan(name: &str) -> bool {
    let is_ours = name.strip_prefix(PREFIX).is_some_and(|id| uuid::Uuid::try_parse(id).is_ok());
    is_ours
        && File::open(path(name)).map_or_else(|why| why.kind() == ErrorKind::NotFound, |file| file.try_lock().is_ok())
}

/// Removes the files of gateways that have crashed.
pub fn remove_orphans() {
    for entry in fs::read_dir(FOLDER).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(is_orphan) {
            _ = fs::remove_file(entry.path());
        }
    }
}

fn path(name: &str) -> PathBuf {
    Path::new(FOLDER).join(name)
}
