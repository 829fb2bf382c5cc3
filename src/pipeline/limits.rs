//! How much one request may cost. Each limit has a flag, which its refusal names.

use std::time::Duration;

use crate::error::{Code, Error};

pub const MIB: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For a request's body, and for a file under the inputs folder.
    pub body_bytes: u64,
    pub deadline: Duration,
}

impl Limits {
    pub fn body_too_large(&self) -> Error {
        let (bytes, mebibytes) = (self.body_bytes, self.body_bytes / MIB);
        Code::BodyTooLarge
            .because(format!("the file is over the limit of {mebibytes} MiB, or {bytes} bytes (--max-body-mib)"))
    }

    pub(super) fn too_late(&self) -> Error {
        Code::DeadlineExceeded
            .because(format!("there was no result within the deadline of {:?} (--deadline)", self.deadline))
    }
}
