//! A file that is read by ranges, wherever it lies.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::digest::sha256;

pub type StoredFile = Arc<dyn ReadAt>;

/// Random access to a file. Calls block, and may come from several threads at once.
pub trait ReadAt: Send + Sync {
    fn length(&self) -> u64;

    /// Fills all of `buffer`, which must not reach past the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// A text that changes whenever the file is written. Getting it reads none of the contents.
    fn revision(&self) -> String {
        String::new()
    }

    /// A text that changes whenever the contents do, and only then.
    fn fingerprint(&self) -> io::Result<String> {
        sha256(Reader::new(self))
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

/// A file on a disk, as it is now.
pub fn on_disk(file: File) -> io::Result<StoredFile> {
    let metadata = file.metadata()?;
    Ok(Arc::new(DiskFile { length: metadata.len(), modified: metadata.modified().ok(), file: Mutex::new(file) }))
}

struct DiskFile {
    file: Mutex<File>,
    length: u64,
    modified: Option<SystemTime>,
}

impl ReadAt for DiskFile {
    fn revision(&self) -> String {
        format!("{} {:?}", self.length, self.modified)
    }

    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut file = self.file.lock();
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(buffer)
    }
}

impl ReadAt for &[u8] {
    fn length(&self) -> u64 {
        self.len() as u64
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.get(offset as usize..).unwrap_or_default().read_exact(buffer)
    }
}

/// Adapts a [`ReadAt`] to `Read` and `Seek`, with no buffer.
pub struct Reader<'a, F: ?Sized = dyn ReadAt + 'a> {
    file: &'a F,
    position: u64,
}

impl<'a, F: ?Sized> Reader<'a, F> {
    pub fn new(file: &'a F) -> Self {
        Self { file, position: 0 }
    }
}

impl<F: ReadAt + ?Sized> Read for Reader<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.length().saturating_sub(self.position).min(buffer.len() as u64);
        if length > 0 {
            self.file.read_at(self.position, &mut buffer[..length as usize])?;
        }
        self.position += length;
        Ok(length as usize)
    }
}

impl<F: ReadAt + ?Sized> Seek for Reader<'_, F> {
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
