//! A picture's pixels.

use image::RgbImage;

use super::geometry::{Size, Window};
use super::mask::Mask;

/// Upright 8-bit RGB pixels; never empty.
#[derive(Clone, Debug)]
pub struct Picture(pub RgbImage);

impl Picture {
    /// `rgb` goes row by row. Gives `None` unless it has just the pixels of this size.
    pub fn from_rgb(size: Size, rgb: Vec<u8>) -> Option<Self> {
        let fits = !rgb.is_empty() && rgb.len() as u64 == 3 * size.pixels();
        RgbImage::from_raw(size.width, size.height, rgb).filter(|_| fits).map(Self)
    }

    /// Blackens every pixel outside `mask`, which must lie inside the picture.
    pub fn black_outside(self, mask: &Mask) -> Self {
        let size = self.size();
        if mask.area() == size.pixels() {
            return self;
        }
        let mut kept = RgbImage::new(size.width, size.height);
        for run in mask.runs_in(Window::whole(size).rect()) {
            let bytes = 3 * run.start as usize..3 * run.end as usize;
            (*kept)[bytes.clone()].copy_from_slice(&self.rgb()[bytes]);
        }
        Self(kept)
    }

    pub fn rgb(&self) -> &[u8] {
        self.0.as_raw()
    }

    pub fn size(&self) -> Size {
        Size::new(self.0.width(), self.0.height())
    }
}
