//! A private file in the temporary folder, which can be opened by a path and goes away with its owner.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;

use bytes::Bytes;
use futures_util::{Stream, TryStreamExt};
use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Result, unreadable};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::location::{Kind, Location};
use super::pieces::pieces;

pub struct Spooled {
    path: PathBuf,
    _owner: Box<dyn Send + Sync>,
}

impl Spooled {
    /// Also gives the file, to write to. It has no name in any folder, so not even `kill -9` leaves it behind.
    #[cfg(target_os = "linux")]
    fn create() -> io::Result<(File, Self)> {
        let file = tempfile::tempfile()?;
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&file)).into();
        Ok((file.try_clone()?, Self { path, _owner: Box::new(file) }))
    }

    /// Also gives the file, to write to.
    #[cfg(not(target_os = "linux"))]
    fn create() -> io::Result<(File, Self)> {
        let (file, name) = tempfile::NamedTempFile::with_prefix("seggate-")?.into_parts();
        Ok((file, Self { path: name.to_path_buf(), _owner: Box::new(name) }))
    }

    /// A file with all these pieces.
    pub async fn of(pieces: impl Stream<Item = Result<Bytes>>) -> Result<Self> {
        let failed = |cause: io::Error| {
            let why = format!("the file cannot be written to the temporary folder (TMPDIR): {}", cause.kind());
            Code::StorageFailed.because(why).unless_out_of_files(&cause)
        };
        let (file, spooled) = blocking(Self::create).await?.map_err(failed)?;
        let mut file = BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file));
        let mut pieces = pin!(pieces);
        while let Some(piece) = pieces.try_next().await? {
            file.write_all(&piece).await.map_err(failed)?;
        }
        file.flush().await.map_err(failed)?;
        Ok(spooled)
    }

    /// For another program, a copy of an object. A file on a disk needs none. `admit` is told its length, and may refuse it.
    pub async fn copy_if_needed(file: &Location, admit: impl FnOnce(u64) -> Result<()>) -> Result<Option<Self>> {
        if let Kind::Disk(_) = file.0 {
            return Ok(None);
        }
        let object = file.open().await.map_err(unreadable)?;
        let length = object.length();
        admit(length)?;
        Self::of(pieces(object, 0..length)).await.map(Some)
    }

    /// Whether the file holds exactly these few bytes. A file of another length is not read.
    pub fn equals(&self, bytes: &[u8]) -> bool {
        self.path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64)
            && std::fs::read(&self.path).is_ok_and(|contents| contents == bytes)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}
