//! What a container's header hides from the viewer, and ffprobe does not tell in every version.

mod matroska;
mod quicktime;
mod tree;

use std::io::{Read, Seek};

use super::container::Container;
use crate::vision::Size;

#[derive(Debug, Default, PartialEq)]
pub struct Header {
    pub crop: Option<Crop>,
    /// Apple's HEVC keeps its alpha channel in a second layer.
    pub has_alpha_layer: bool,
    /// Whether the file may hold sound that is not played.
    pub may_trim_sound: bool,
}

/// How many pixels of the stored frame are left out on each side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Crop {
    pub left: u32,
    pub top: u32,
    pub right: u32,
    pub bottom: u32,
    /// A pixel's width to its height, where ffmpeg works that out wrongly for want of the crop.
    pub sample_aspect: Option<f64>,
}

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

impl Crop {
    /// Gives `None` for a crop that takes nothing or leaves nothing, which players ignore too.
    fn new([left, top, right, bottom]: [u32; 4], size: Size) -> Option<Self> {
        let leaves_some = left.saturating_add(right) < size.width && top.saturating_add(bottom) < size.height;
        let crop = Self { left, top, right, bottom, sample_aspect: None };
        (leaves_some && [left, top, right, bottom] != [0; 4]).then_some(crop)
    }
}

#[cfg(test)]
mod tests;
