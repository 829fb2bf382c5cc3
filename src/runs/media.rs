//! Whether a file is a picture or a video.

use std::path::{Path, PathBuf};

use anyhow::Context;

use crate::codec::looks_like_picture;
use crate::storage::{self, has_picture_extension, has_video_extension, is_in_bucket};
use crate::video::Container;

#[derive(Clone, Copy, PartialEq)]
pub enum Media {
    Picture,
    Video,
}

/// Sound and camera raw files start as MP4 does.
const NO_VIDEOS: [&str; 4] = ["m4a", "m4b", "mka", "cr3"];

/// Such files lie among pictures, and show none.
const NOTES: [&str; 11] = ["txt", "md", "csv", "json", "xml", "xmp", "yaml", "yml", "srt", "log", "html"];

/// The contents decide, and where they say nothing, the name does. So a damaged file gets an error, and not silence.
pub fn media_of(path: &Path) -> Option<Media> {
    // Each look into an object is a request, so there a name that is known decides.
    let is_named_object =
        is_in_bucket(path) && (has_picture_extension(path) || has_video_extension(path) || is_note(path));
    let start = if is_named_object { Vec::new() } else { start_of(path).unwrap_or_default() };
    let is_named = |extension: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if looks_like_picture(&start) {
        Some(Media::Picture)
    } else if Container::of_start(&start).is_some() && !NO_VIDEOS.into_iter().any(is_named) {
        Some(Media::Video)
    } else if has_picture_extension(path) {
        Some(Media::Picture)
    } else {
        // TypeScript has that extension too.
        (has_video_extension(path) && !is_named("ts")).then_some(Media::Video)
    }
}

/// An address would be printed as the name of a missing file, with its password or its signature.
pub fn refuse_address(path: &Path) -> anyhow::Result<()> {
    let text = path.to_string_lossy();
    let scheme = text.split_once("://").map(|(scheme, _)| scheme).filter(|scheme| !scheme.contains(['/', ':', '@']));
    match scheme {
        Some(scheme) if !path.exists() => {
            anyhow::bail!("{scheme}:// addresses are not read here; download the file first")
        }
        _ => Ok(()),
    }
}

pub fn is_note(path: &Path) -> bool {
    path.extension().is_some_and(|own| NOTES.iter().any(|note| own.eq_ignore_ascii_case(note)))
}

/// A pipe is left alone, because it can be read only once.
fn start_of(path: &Path) -> std::io::Result<Vec<u8>> {
    storage::open(path)?.range(0, Container::START_BYTES)
}

/// Makes sure, before any work, that the buckets among these can be read and written. This blocks.
pub fn check_buckets<'a>(inputs: &[PathBuf], outputs: impl IntoIterator<Item = &'a Path>) -> anyhow::Result<()> {
    for path in inputs {
        storage::check_readable(path).with_context(|| format!("cannot read {path:?}"))?;
    }
    outputs
        .into_iter()
        .try_for_each(|path| storage::check_writable(path).with_context(|| format!("cannot write to {path:?}")))
}
