//! A picture's pixels.

use image::{DynamicImage, Rgb, RgbImage};

use super::geometry::Size;

/// Upright 8-bit RGB pixels; never empty.
#[derive(Clone, Debug)]
pub struct Picture(pub(super) RgbImage);

impl Picture {
    /// `rgb` goes row by row. Gives `None` unless it has just the pixels of this size.
    pub fn from_rgb(size: Size, rgb: Vec<u8>) -> Option<Self> {
        let fits = !rgb.is_empty() && rgb.len() as u64 == 3 * size.pixels();
        RgbImage::from_raw(size.width, size.height, rgb).filter(|_| fits).map(Self)
    }

    pub fn rgb(&self) -> &[u8] {
        self.0.as_raw()
    }

    pub fn size(&self) -> Size {
        Size::new(self.0.width(), self.0.height())
    }
}

/// Lays transparent pixels over white, as a viewer would: their own colour is often arbitrary.
pub(super) fn flatten(image: DynamicImage) -> DynamicImage {
    if !image.color().has_alpha() {
        return image;
    }
    let rgba = image.into_rgba8();
    let mut rgb = RgbImage::new(rgba.width(), rgba.height());
    for (flat, pixel) in rgb.pixels_mut().zip(rgba.pixels()) {
        let [red, green, blue, alpha] = pixel.0.map(u16::from);
        *flat = Rgb([red, green, blue].map(|value| ((value * alpha + 255 * (255 - alpha) + 127) / 255) as u8));
    }
    rgb.into()
}
