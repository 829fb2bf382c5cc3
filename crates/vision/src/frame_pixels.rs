//! The pixels of a video's frame. The model and the tracker read few of them, so most never need to become RGB.

use std::borrow::Cow;

use super::geometry::{Size, Window};
use super::picture::Picture;
use super::yuv::Yuv;

#[derive(Clone)]
pub enum FramePixels {
    Rgb(Picture),
    Yuv(Yuv),
}

impl FramePixels {
    pub fn size(&self) -> Size {
        match self {
            Self::Rgb(picture) => picture.size(),
            Self::Yuv(frame) => frame.size(),
        }
    }

    /// Gives `None` outside the frame.
    pub(super) fn pixel(&self, x: u32, y: u32) -> Option<[u8; 3]> {
        match self {
            Self::Rgb(picture) => picture.0.get_pixel_checked(x, y).map(|pixel| pixel.0),
            Self::Yuv(frame) => frame.pixel(x, y),
        }
    }

    /// This converts the whole frame, unless it is RGB already.
    pub fn picture(&self) -> Cow<'_, Picture> {
        match self {
            Self::Rgb(picture) => Cow::Borrowed(picture),
            Self::Yuv(frame) => Cow::Owned(frame.picture(Window::whole(frame.size()))),
        }
    }

    pub fn into_picture(self) -> Picture {
        match self {
            Self::Rgb(picture) => picture,
            Self::Yuv(_) => self.picture().into_owned(),
        }
    }
}
