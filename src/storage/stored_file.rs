//! A file that is read by ranges, wherever it lies.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::provenance::sha256;

pub type StoredFile = Arc<dyn ReadAt>;

/// Its calls block, and may come from several threads at once.
pub trait ReadAt: Send + Sync {
    fn length(&self) -> u64;

    /// Fills all of `buffer`, which must not reach past the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// A text that changes whenever the contents do.
    fn fingerprint(&self) -> io::Result<String> {
        sha256(Reader::new(&self))
    }

    /// As much of this range as the file holds.
    fn range(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length.min(self.length().saturating_sub(offset)) as usize];
        if !bytes.is_empty() {
            self.read_at(offset, &mut bytes)?;
        }
        Ok(bytes)
    }
}

/// Anything but a regular file counts as missing: opening a named pipe would block for good. This blocks.
pub fn open(path: &Path) -> io::Result<StoredFile> {
    if !path.metadata()?.is_file() {
        return Err(ErrorKind::NotFound.into());
    }
    on_disk(File::open(path)?)
}

pub(super) fn on_disk(file: File) -> io::Result<StoredFile> {
    Ok(Arc::new(DiskFile { length: file.metadata()?.len(), file: Mutex::new(file) }))
}

struct DiskFile {
    file: Mutex<File>,
    length: u64,
}

impl ReadAt for DiskFile {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

impl ReadAt for [u8] {
    fn length(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.get(offset as usize..).unwrap_or_default().read_exact(buffer)
    }
}

impl<T: ReadAt + ?Sized> ReadAt for &T {
    fn length(&self) -> u64 {
        T::length(self)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        T::read_at(self, offset, buffer)
    }
}

/// A position in such a file, for what wants a stream. It has no buffer.
pub struct Reader<'a> {
    file: &'a dyn ReadAt,
    position: u64,
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a dyn ReadAt) -> Self {
        Self { file, position: 0 }
    }
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.length().saturating_sub(self.position).min(buffer.len() as u64);
        if length > 0 {
            self.file.read_at(self.position, &mut buffer[..length as usize])?;
        }
        self.position += length;
        Ok(length as usize)
    }
}

impl Seek for Reader<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.file.length().checked_add_signed(offset),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
