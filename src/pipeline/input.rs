//! A picture file on its way into the pipeline.

use std::fs::File;
use std::io::Read;

use bytes::Bytes;
use tokio::time::Instant;

use super::shared::Pipeline;
use crate::error::{Code, Error, Result};
use crate::vision::Header;

pub enum Input {
    /// Whoever made these bytes answers for their memory, as an [`Intake`](super::Intake) does.
    Bytes(Bytes),
    File(File),
}

/// A whole file that is within the limits. It stays counted until the last copy of this is gone.
#[derive(Clone)]
pub struct PictureFile {
    pub bytes: Bytes,
    pub header: Header,
}

impl Input {
    pub(super) async fn load(self, pipeline: &Pipeline, arrived: Instant) -> Result<PictureFile> {
        let bytes = self.read(pipeline, arrived).await?;
        let file = pipeline.workers.run(move || Ok(PictureFile { header: Header::read(&bytes)?, bytes })).await?;
        pipeline.limits.check_pixels(file.header.size)?;
        Ok(file)
    }

    /// The file's bytes, which stay counted until the last reference to them is gone.
    async fn read(self, pipeline: &Pipeline, arrived: Instant) -> Result<Bytes> {
        let limits = pipeline.limits;
        let file = match self {
            Self::Bytes(bytes) => return Ok(bytes),
            Self::File(file) => file,
        };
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
}

pub fn unreadable(cause: std::io::Error) -> Error {
    Code::FileNotFound.because(format!("the file cannot be read: {cause}")).unless_out_of_files(&cause)
}
