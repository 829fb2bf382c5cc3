//! Whether a file is a picture or a video.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::codec::looks_like_picture;
use crate::storage::{FoundFile, has_picture_extension, has_video_extension};
use crate::video::Container;

#[derive(Clone, Copy, PartialEq)]
pub enum Media {
    Picture,
    Video,
}

/// Sound and camera raw files start as MP4 does.
const NO_VIDEOS: [&str; 4] = ["m4a", "m4b", "mka", "cr3"];

/// The contents decide, and where they say nothing, the name does. So a damaged file gets an error, and not silence.
pub fn media_of(FoundFile { path, .. }: &FoundFile) -> Option<Media> {
    let start = start_of(path).unwrap_or_default();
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

/// Whether these paths are likely to stand for more than one picture or frame at a time.
pub fn is_batch(paths: &[PathBuf]) -> bool {
    paths.len() > 1 || paths.iter().any(|path| path.is_dir() || has_video_extension(path))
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

/// A pipe is left alone, because it can be read only once.
fn start_of(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut start = Vec::new();
    if path.is_file() {
        File::open(path)?.take(Container::START_BYTES).read_to_end(&mut start)?;
    }
    Ok(start)
}
