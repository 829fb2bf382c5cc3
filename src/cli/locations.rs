//! Paths on the command line, each of which may be in a bucket.

use std::path::PathBuf;

use anyhow::Context;

use crate::storage::{Draft, Location};

/// Makes sure, before any work, that the buckets among these can be read.
pub async fn readable(paths: Vec<PathBuf>) -> anyhow::Result<Vec<Location>> {
    let locations = paths.into_iter().map(Location::parse).collect::<anyhow::Result<Vec<_>>>()?;
    for location in &locations {
        location.check_readable().await?;
    }
    Ok(locations)
}

/// The draft of the file that a `flag` names, so that a place which cannot be written to is told before the work.
pub fn draft_for(flag: &str, path: Option<PathBuf>) -> anyhow::Result<Option<Draft>> {
    let draft = |path| anyhow::Ok(Draft::create(&Location::parse(path)?)?);
    path.map(draft).transpose().with_context(|| format!("cannot write the {flag} file"))
}
