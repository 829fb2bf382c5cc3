//! How much one request, and all of them together, may cost. Each limit has a flag, which its refusal names.

use std::time::Duration;

use crate::error::{Code, Error, Result};
use crate::vision::Size;

pub const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For a request's body, a file, and a download.
    pub body_bytes: u64,
    pub megapixels: u32,
    pub deadline: Duration,
    pub memory_bytes: u64,
    /// Pictures being worked on at once.
    pub running: usize,
    /// Pictures waiting for their turn. `None` lets any number wait for any time, as a batch run needs.
    pub queue: Option<usize>,
}

impl Limits {
    pub fn check_body(&self, length: u64) -> Result<()> {
        let (bytes, mebibytes) = (self.body_bytes, self.body_bytes / MIB);
        if length <= bytes {
            return Ok(());
        }
        Err(Code::BodyTooLarge
            .because(format!("the file is over the limit of {mebibytes} MiB, or {bytes} bytes (--max-body-mib)")))
    }

    pub(super) fn check_pixels(&self, size: Size) -> Result<()> {
        let (Size { width, height }, limit) = (size, self.megapixels);
        if size.pixels() <= u64::from(limit) * 1_000_000 {
            return Ok(());
        }
        Err(Code::PictureTooLarge
            .because(format!("{width}x{height} is over the limit of {limit} megapixels (--max-megapixels)")))
    }

    pub(super) fn too_late(&self) -> Error {
        Code::DeadlineExceeded
            .because(format!("there was no result within the deadline of {:?} (--deadline)", self.deadline))
    }
}
