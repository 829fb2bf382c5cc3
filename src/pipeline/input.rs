//! A picture on its way into the pipeline.

use std::fs::File;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::Instant;

use super::outcome::timed;
use super::permit::Permit;
use super::shared::Pipeline;
use crate::codec::{Decoded, Header, Levels};
use crate::error::{Code, Error, Result};
use crate::vision::{Picture, Size};
use crate::warning::Warning;

pub enum Input {
    /// Whoever made these bytes answers for their memory, as an [`Intake`](super::Intake) does.
    Bytes(Bytes),
    File(File),
    /// A video answers for the memory of its frames.
    Frame(Arc<Picture>),
}

/// A picture that is within the limits.
pub enum Loaded {
    /// The file stays counted until the last reference to its bytes is gone.
    File {
        bytes: Bytes,
        header: Header,
    },
    Frame(Arc<Picture>),
}

impl Input {
    pub(super) async fn load(self, pipeline: &Pipeline, arrived: Instant) -> Result<Loaded> {
        let bytes = match self {
            Self::Frame(picture) => return Ok(Loaded::Frame(picture)),
            Self::Bytes(bytes) => bytes,
            Self::File(file) => read(file, pipeline, arrived).await?,
        };
        let loaded = pipeline.workers.run(move || Ok(Loaded::File { header: Header::read(&bytes)?, bytes })).await?;
        pipeline.limits.check_pixels(loaded.size())?;
        Ok(loaded)
    }
}

impl Loaded {
    /// The size as stored, which may be on its side.
    pub fn size(&self) -> Size {
        match self {
            Self::File { header, .. } => header.size,
            Self::Frame(picture) => picture.size(),
        }
    }

    /// The most memory that decoding takes.
    pub fn decoding_bytes(&self) -> u64 {
        match self {
            Self::File { header, .. } => header.decoding_bytes,
            Self::Frame(_) => 0,
        }
    }

    pub async fn decode(
        &self,
        levels: Levels,
        permit: &Arc<Permit>,
    ) -> Result<(Arc<Picture>, Option<Warning>, Duration)> {
        let (bytes, header) = match self {
            Self::Frame(picture) => return Ok((Arc::clone(picture), None, Duration::ZERO)),
            Self::File { bytes, header } => (bytes.clone(), *header),
        };
        let (Decoded { picture, warning }, time) =
            permit.on_worker(move |_| timed(|| header.decode(&bytes, levels))).await?;
        Ok((picture.into(), warning, time))
    }
}

/// The file's bytes, which stay counted until the last reference to them is gone.
async fn read(file: File, pipeline: &Pipeline, arrived: Instant) -> Result<Bytes> {
    let limits = pipeline.limits;
    let length = file.metadata().map_err(unreadable)?.len();
    limits.check_body(length)?;
    let reservation = pipeline.admission.reserve_data(length, arrived).await?;
    let read = move || {
        // The file may have grown since it was measured.
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(limits.body_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        limits.check_body(bytes.len() as u64)?;
        Ok(reservation.attach(bytes))
    };
    tokio::task::spawn_blocking(read).await?
}

pub fn unreadable(cause: std::io::Error) -> Error {
    if cause.kind() == std::io::ErrorKind::NotFound {
        return Code::FileNotFound.because("there is no such file or folder");
    }
    Code::FileNotFound.because(format!("the file cannot be read: {cause}")).unless_out_of_files(&cause)
}
