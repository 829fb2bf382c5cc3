//! A picture file on its way into the pipeline.

use std::fs::File;
use std::io::Read;

use bytes::Bytes;
use tokio::time::Instant;

use super::shared::Pipeline;
use crate::error::{Code, Error, Result};
use crate::vision::Header;

pub enum Input {
    /// These bytes come from an [`Intake`](super::Intake), so they are already counted.
    Bytes(Bytes),
    File(File),
    StandardInput,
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

    async fn read(self, pipeline: &Pipeline, arrived: Instant) -> Result<Bytes> {
        let limits = pipeline.limits;
        let (reader, length): (Box<dyn Read + Send>, _) = match self {
            Self::Bytes(bytes) => return Ok(bytes),
            Self::StandardInput => (Box::new(std::io::stdin()), None),
            Self::File(file) => {
                let metadata = file.metadata().map_err(unreadable)?;
                (Box::new(file), metadata.is_file().then_some(metadata.len()))
            }
        };
        limits.check_body(length.unwrap_or(0))?;
        let reservation = pipeline.admission.reserve_data(length.unwrap_or(limits.body_bytes), arrived).await?;
        let read = move || {
            let mut bytes = Vec::with_capacity(length.unwrap_or(0) as usize);
            let length = reader.take(limits.body_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64;
            limits.check_body(length)?;
            Ok(reservation.attach(bytes))
        };
        tokio::task::spawn_blocking(read).await?
    }
}

pub fn unreadable(cause: std::io::Error) -> Error {
    Code::FileNotFound.because(format!("the file cannot be read: {cause}"))
}
