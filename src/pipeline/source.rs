//! A picture file on its way into the pipeline.

use std::fs::File;
use std::io::Read;

use bytes::Bytes;

use super::Limits;
use super::admission::{Admission, Place};
use crate::error::{Code, Error, Result};

pub enum Source {
    /// From [`Hold::around`](super::Hold::around), so that it is already counted.
    Memory(Bytes),
    File(File),
    StandardInput,
}

impl Source {
    /// The file's bytes, which stay counted until the last reference to them is gone.
    pub(super) async fn load(self, admission: &Admission, place: &Place, limits: Limits) -> Result<Bytes> {
        let (reader, length): (Box<dyn Read + Send>, _) = match self {
            Self::Memory(bytes) => return Ok(bytes),
            Self::StandardInput => (Box::new(std::io::stdin()), None),
            Self::File(file) => {
                let metadata = file.metadata().map_err(unreadable)?;
                (Box::new(file), metadata.is_file().then_some(metadata.len()))
            }
        };
        limits.check_body(length.unwrap_or(0))?;
        let hold = admission.hold_data(place, length.unwrap_or(limits.body_bytes)).await?;
        let read = move || {
            let mut bytes = Vec::with_capacity(length.unwrap_or(0) as usize);
            let length = reader.take(limits.body_bytes + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64;
            limits.check_body(length)?;
            Ok(hold.around(bytes))
        };
        tokio::task::spawn_blocking(read).await?
    }
}

pub fn unreadable(cause: std::io::Error) -> Error {
    Code::FileNotFound.because(format!("the file cannot be read: {cause}"))
}
