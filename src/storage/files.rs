//! The seam between disks and buckets: each call here takes a path of either kind. They all block.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use super::bucket::{Object, ObjectFile, is_in_bucket};
use super::digest::sha256;
use super::stored_file::{Reader, StoredFile, on_disk};

/// Anything but a regular file counts as missing: opening a named pipe would block for good.
pub fn open(path: &Path) -> io::Result<StoredFile> {
    if is_in_bucket(path) {
        return Ok(Arc::new(ObjectFile::open(Object::at(path)?)?));
    }
    if !path.metadata()?.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    on_disk(File::open(path)?)
}

/// Whether anything has this name, even a broken link.
pub fn exists(path: &Path) -> io::Result<bool> {
    if is_in_bucket(path) { Ok(Object::at(path)?.head()?.is_some()) } else { Ok(path.symlink_metadata().is_ok()) }
}

pub fn remove(path: &Path) -> io::Result<()> {
    if is_in_bucket(path) { Object::at(path)?.remove() } else { fs::remove_file(path) }
}

pub fn sha256_of(path: &Path) -> io::Result<String> {
    sha256(Reader::new(&*open(path)?))
}

/// If this is a bucket's prefix, makes sure that it can be listed.
pub fn check_readable(path: &Path) -> io::Result<()> {
    if is_in_bucket(path) { Object::at(path)?.check_readable() } else { Ok(()) }
}

/// If this is a bucket's prefix, makes sure that it can be written to.
pub fn check_writable(path: &Path) -> io::Result<()> {
    if is_in_bucket(path) { Object::at(path)?.check_writable() } else { Ok(()) }
}
