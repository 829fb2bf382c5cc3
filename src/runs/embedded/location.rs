//! The place that a caller's path stands for.

use std::path::PathBuf;

use seggate_vision::error::{Code, Result};

use crate::storage::Location;

pub fn parse(path: PathBuf) -> Result<Location> {
    // Any other address may hold a password, which the error for a missing file would show.
    if path.to_string_lossy().contains("://") && !path.starts_with("s3://") {
        return Err(Code::BadOption.because("an address must start with s3://, or in `stream` with rtsp://"));
    }
    Location::parse(path).map_err(|why| Code::BadOption.because(format!("{why:#}")))
}
