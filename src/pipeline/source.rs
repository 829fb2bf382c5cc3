//! A picture file on its way into the pipeline.

use std::fs::File;
use std::io::Read;

use bytes::Bytes;

use super::Limits;
use crate::error::{Code, Result};

pub enum Source {
    Memory(Bytes),
    File(File),
    StandardInput,
}

impl Source {
    /// It blocks.
    pub(super) fn read(self, limits: &Limits) -> Result<Bytes> {
        let reader: Box<dyn Read> = match self {
            Self::Memory(bytes) => return Ok(bytes),
            Self::File(file) => Box::new(file),
            Self::StandardInput => Box::new(std::io::stdin()),
        };
        let mut bytes = Vec::new();
        let read = reader.take(limits.body_bytes + 1).read_to_end(&mut bytes);
        match read.map_err(|cause| Code::FileNotFound.because(format!("the file cannot be read: {cause}")))? as u64 {
            length if length > limits.body_bytes => Err(limits.body_too_large()),
            _ => Ok(bytes.into()),
        }
    }
}
