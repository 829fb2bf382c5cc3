//! What a container's header hides from the viewer, and ffprobe does not tell in every version.

mod facts;
mod matroska;
mod quicktime;
mod tree;

use std::io::{Read, Seek};

use seggate_vision::Size;

pub use self::facts::{Crop, Header};
use super::container::Container;

impl Header {
    /// `video` counts the video tracks from 0, and `size` is that track's as stored.
    pub fn read(file: impl Read + Seek, container: Container, video: usize, size: Size) -> Self {
        match container {
            Container::Mp4 | Container::QuickTime => quicktime::read(file, video, size),
            Container::Matroska | Container::WebM => {
                Self { crop: matroska::crop(file, video, size), ..Self::default() }
            }
            Container::Avi | Container::TransportStream | Container::Flv => Self::default(),
        }
    }
}

#[cfg(test)]
mod tests;
