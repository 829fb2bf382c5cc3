//! Whether a file is a picture or a video.

use std::path::Path;

use seggate_vision::codec::looks_like_picture;

use crate::storage::{Location, has_picture_extension, has_video_extension};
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
pub async fn media_of(file: &Location) -> Option<Media> {
    let path = file.path();
    let has_telling_name = has_picture_extension(path) || has_video_extension(path) || is_note(path);
    let start =
        file.peek(!has_telling_name, |file| file.range(0, Container::START_BYTES).ok()).await.unwrap_or_default();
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

pub fn is_note(path: &Path) -> bool {
    path.extension().is_some_and(|own| NOTES.iter().any(|note| own.eq_ignore_ascii_case(note)))
}
