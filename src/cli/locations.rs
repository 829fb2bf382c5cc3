//! Paths on the command line, each of which may be in a bucket.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::storage::{Draft, Location};

/// Makes sure, before any work, that the buckets among these can be read.
pub async fn readable(paths: Vec<PathBuf>) -> anyhow::Result<Vec<Location>> {
    let locations = paths.into_iter().map(Location::parse).collect::<anyhow::Result<Vec<_>>>()?;
    for location in &locations {
        ensure!(
            !(location.require_disk("").is_ok_and(may_be_secret_address)),
            "one of the paths is no file, and seems to be a mistyped address, which is not shown since it may hold a \
            password; a camera's address starts with rtsp://"
        );
        location.check_readable().await?;
    }
    Ok(locations)
}

/// Whether a path that names no file has the form of an address with a login or a query, such as `rtsp:/me:word@host`.
/// The error for a missing file would show such a path in full.
pub fn may_be_secret_address(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let has_secret_after = |sign| text.split_once(sign).is_some_and(|(_, rest)| rest.contains(['@', '=']));
    [":", "?", "//"].into_iter().any(has_secret_after) && !path.exists()
}

/// The draft of the file that a `flag` names, so that a place which cannot be written to is told before the work.
pub fn draft_for(flag: &str, path: Option<PathBuf>) -> anyhow::Result<Option<Draft>> {
    let draft = |path| anyhow::Ok(Draft::create(&Location::parse(path)?)?);
    path.map(draft).transpose().with_context(|| format!("cannot write the {flag} file"))
}
