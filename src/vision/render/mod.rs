//! The result picture. Masks are added one at a time, best first, so that none has to be kept.

mod fonts;
mod label;
mod overlay;
mod palette;
mod redact;

pub use fonts::Fonts;
use image::{DynamicImage, ImageBuffer, Luma, Rgba, RgbaImage};
pub use palette::class_colour;

use super::mask::Span;
use super::{Detection, Mask, Picture};

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Render {
    Overlay,
    Cutout,
    Mask,
    Blur,
    Pixelate,
}

/// How [`Render::Overlay`] looks.
pub struct Style<'a> {
    pub boxes: bool,
    pub labels: bool,
    pub opacity: f32,
    pub fonts: &'a Fonts,
    /// By class id.
    pub names: &'a [String],
}

/// A finished picture, ready for its encoder.
pub struct Drawing(pub(super) DynamicImage);

pub struct Canvas<'a> {
    surface: Surface,
    style: Style<'a>,
    detections: &'a [Detection],
}

/// Where it can, a surface is the decoded picture itself.
enum Surface {
    Overlay(Picture),
    Redacted(Picture, redact::Method),
    Cutout(Picture, RgbaImage),
    /// 0 for the background, else 1 plus the index of the best detection there.
    Ids(ImageBuffer<Luma<u16>, Vec<u16>>),
}

impl<'a> Canvas<'a> {
    pub fn new(picture: Picture, render: Render, style: Style<'a>, detections: &'a [Detection]) -> Self {
        let (width, height) = picture.0.dimensions();
        let surface = match render {
            Render::Overlay => Surface::Overlay(picture),
            Render::Blur => Surface::Redacted(picture, redact::Method::Blur),
            Render::Pixelate => Surface::Redacted(picture, redact::Method::Pixelate),
            // Zeros, not hidden pixels: the background must not be recoverable from a cut-out.
            Render::Cutout => Surface::Cutout(picture, RgbaImage::new(width, height)),
            Render::Mask => Surface::Ids(ImageBuffer::new(width, height)),
        };
        Self { surface, style, detections }
    }

    /// Adds the mask of the detection at `index`.
    pub fn add(&mut self, index: usize, mask: &Mask) {
        let detection = &self.detections[index];
        match &mut self.surface {
            Surface::Overlay(picture) => {
                overlay::tint(picture, mask, class_colour(detection.class_id), self.style.opacity)
            }
            Surface::Redacted(picture, method) => redact::redact(picture, mask, detection.rect, *method),
            Surface::Cutout(picture, cutout) => {
                for &span in mask.spans() {
                    let opaque =
                        pixels::<_, 3>(&mut picture.0, span).iter().map(|&[red, green, blue]| [red, green, blue, 255]);
                    pixels::<Rgba<u8>, 4>(cutout, span).iter_mut().zip(opaque).for_each(|(out, pixel)| *out = pixel);
                }
            }
            Surface::Ids(ids) => {
                let id = [u16::try_from(index + 1).unwrap_or(u16::MAX)];
                for &span in mask.spans() {
                    pixels(ids, span).iter_mut().for_each(|pixel| *pixel = if *pixel == [0] { id } else { *pixel });
                }
            }
        }
    }

    pub fn finish(self) -> Drawing {
        Drawing(match self.surface {
            Surface::Overlay(mut picture) => {
                overlay::annotate(&mut picture, self.detections, &self.style);
                picture.0.into()
            }
            Surface::Redacted(picture, _) => picture.0.into(),
            Surface::Cutout(_, cutout) => cutout.into(),
            Surface::Ids(ids) if self.detections.len() > 255 => ids.into(),
            // Many readers turn 16 bits into 8 by dropping the low ones, which here are the ids.
            Surface::Ids(ids) => {
                ImageBuffer::from_fn(ids.width(), ids.height(), |x, y| Luma([ids[(x, y)][0] as u8])).into()
            }
        })
    }
}

/// The part of `span` that lies inside the image, whose pixels have `N` channels.
fn pixels<P: image::Pixel, const N: usize>(
    image: &mut ImageBuffer<P, Vec<P::Subpixel>>,
    Span { y, x1, x2 }: Span,
) -> &mut [[P::Subpixel; N]] {
    const { assert!(N == P::CHANNEL_COUNT as usize) };
    let width = image.width();
    let row = image.as_chunks_mut().0.chunks_exact_mut(width as usize).nth(y as usize);
    row.and_then(|row| row.get_mut(x1 as usize..x2.min(width) as usize)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::{Rect, Size};

    #[test]
    fn ids_go_to_the_best_detection_and_widen_past_255() {
        for count in [255, 256] {
            let rect = Rect { x1: 0.0, y1: 0.0, x2: 300.0, y2: 1.0 };
            let detections = vec![Detection { class_id: 0, confidence: 1.0, rect, coefficients: Vec::new() }; count];
            let style =
                Style { boxes: true, labels: true, opacity: 0.5, fonts: &Fonts::new(None).unwrap(), names: &[] };
            let mut canvas = Canvas::new(Picture(image::RgbImage::new(300, 1)), Render::Mask, style, &detections);
            (0..count)
                .for_each(|index| canvas.add(index, &Mask::from_fn(Size::new(300, 1), |x, _| x as usize <= index)));
            let ids: Vec<usize> = match canvas.finish().0 {
                DynamicImage::ImageLuma8(ids) if count == 255 => ids.iter().map(|&id| id.into()).collect(),
                DynamicImage::ImageLuma16(ids) if count == 256 => ids.iter().map(|&id| id.into()).collect(),
                other => panic!("{:?} for {count} detections", other.color()),
            };
            assert_eq!(ids, (1..=300).map(|id| if id <= count { id } else { 0 }).collect::<Vec<_>>());
        }
    }
}
