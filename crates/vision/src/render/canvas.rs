//! Each kind of result picture, from a picture and its instances. Drawing is done in place where possible.

use image::{DynamicImage, ImageBuffer, Luma, RgbImage, Rgba, RgbaImage};

use super::overlay;
use super::pixels::pixels;
use super::redact::{Method, redact};
use super::style::Style;
use crate::error::Result;
use crate::geometry::Size;
use crate::instance::Instance;
use crate::picture::Picture;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Render {
    Overlay,
    Cutout,
    Mask,
    Blur,
    Pixelate,
    Fill,
}

impl Render {
    /// Whether this render hides a part of the picture. Such results are stored apart, so that an overlay is never
    /// taken for one.
    pub fn redacts(self) -> bool {
        self == Self::Cutout || self.hides_objects()
    }

    pub fn hides_objects(self) -> bool {
        matches!(self, Self::Blur | Self::Pixelate | Self::Fill)
    }
}

/// A finished picture, ready for its encoder.
pub struct Drawing(pub DynamicImage);

impl Drawing {
    pub fn shrunk_to(self, longer_side: u32) -> Self {
        if self.0.width().max(self.0.height()) <= longer_side {
            self
        } else {
            Self(self.0.thumbnail(longer_side, longer_side))
        }
    }
}

impl From<Picture> for Drawing {
    fn from(picture: Picture) -> Self {
        Self(picture.0.into())
    }
}

/// `instances` has the best first. `check_cancelled` is called before each one, and its error stops the work.
pub fn draw(
    picture: Picture,
    instances: &[Instance],
    render: Render,
    style: &Style,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Drawing> {
    Ok(Drawing(match render {
        Render::Cutout => cutout(picture, instances, style.margin, check_cancelled)?.into(),
        Render::Mask => ids(picture.size(), instances, check_cancelled)?,
        _ => draw_frame(picture, instances, render, style, check_cancelled)?.0.into(),
    }))
}

/// As [`draw`], for a video, which has no transparency and would not keep ids exactly. So a cut-out lies on black, and
/// masks are flat colours on black.
pub fn draw_frame(
    mut picture: Picture,
    instances: &[Instance],
    render: Render,
    style: &Style,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Picture> {
    let size = picture.size();
    let method = match render {
        Render::Overlay => return overlay::draw(picture, instances, style, check_cancelled),
        Render::Mask => return flat_colours(size, instances, style, check_cancelled),
        Render::Cutout => {
            return Ok(Picture(
                DynamicImage::from(cutout(picture, instances, style.margin, check_cancelled)?).into_rgb8(),
            ));
        }
        Render::Blur => Method::Blur,
        Render::Pixelate => Method::Pixelate,
        Render::Fill => Method::Fill,
    };
    for instance in instances {
        check_cancelled()?;
        redact(&mut picture, &instance.region_with_margin(style.margin, size), instance.rect, method);
    }
    Ok(picture)
}

fn flat_colours(
    size: Size,
    instances: &[Instance],
    style: &Style,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Picture> {
    let mut image = RgbImage::new(size.width, size.height);
    for (index, instance) in instances.iter().enumerate().rev() {
        check_cancelled()?;
        let colour = style.colour(index, instance);
        instance.region().spans().iter().for_each(|&span| pixels(&mut image, span).fill(colour));
    }
    Ok(Picture(image))
}

fn cutout(
    mut picture: Picture,
    instances: &[Instance],
    margin: f32,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<RgbaImage> {
    // The background is zeros, not hidden pixels: it must not be recoverable from a cut-out.
    let mut cutout = RgbaImage::new(picture.0.width(), picture.0.height());
    for instance in instances {
        check_cancelled()?;
        for &span in instance.region_with_margin(margin, picture.size()).spans() {
            let source = pixels::<_, 3>(&mut picture.0, span);
            for (opaque, &mut [red, green, blue]) in pixels::<Rgba<u8>, 4>(&mut cutout, span).iter_mut().zip(source) {
                *opaque = [red, green, blue, 255];
            }
        }
    }
    Ok(cutout)
}

/// A pixel is 0 for the background, and else 1 plus the index of the best instance there.
fn ids(size: Size, instances: &[Instance], check_cancelled: &dyn Fn() -> Result<()>) -> Result<DynamicImage> {
    let mut ids = ImageBuffer::<Luma<u16>, _>::new(size.width, size.height);
    for (index, instance) in instances.iter().enumerate().rev() {
        check_cancelled()?;
        let id = u16::try_from(index + 1).unwrap_or(u16::MAX);
        for &span in instance.region().spans() {
            pixels(&mut ids, span).fill([id]);
        }
    }
    if instances.len() > 255 {
        return Ok(ids.into());
    }
    // Many readers turn 16 bits into 8 by dropping the low ones, which here are the ids.
    Ok(ImageBuffer::from_fn(size.width, size.height, |x, y| Luma([ids[(x, y)][0] as u8])).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mask, Rect};

    #[test]
    fn every_render_can_be_stopped_also_among_boxes_and_labels() {
        let fonts = crate::Fonts::new(None).unwrap();
        let instances =
            vec![Instance { class_id: 0, confidence: 1.0, rect: Rect::around(50.0, 50.0, 9.0, 9.0), mask: None }; 10];
        for &render in <Render as strum::VariantArray>::VARIANTS {
            let asked = std::cell::Cell::new(0);
            let style = Style {
                boxes: true,
                labels: true,
                color_by: crate::ColorBy::Class,
                opacity: 0.5,
                fonts: &fonts,
                margin: 0.1,
                names: &[],
                tracks: None,
            };
            let check_cancelled = || {
                asked.set(asked.get() + 1);
                Ok(())
            };
            draw(Picture(image::RgbImage::new(99, 99)), &instances, render, &style, &check_cancelled).unwrap();
            // An overlay asks before each tint, outline, box and label.
            assert_eq!(asked.get(), if render == Render::Overlay { 40 } else { 10 }, "{render}");
        }
    }

    #[test]
    fn ids_go_to_the_best_instance_and_widen_past_255() {
        let size = Size::new(300, 1);
        let rect = Rect { x1: 0.0, y1: 0.0, x2: 300.0, y2: 1.0 };
        let instance = |index: usize| {
            let mask = Some(Mask::from_fn(size, |x, _| x as usize <= index));
            Instance { class_id: 0, confidence: 1.0, rect, mask }
        };
        for count in [255, 256] {
            let instances: Vec<Instance> = (0..count).map(instance).collect();
            let ids: Vec<usize> = match ids(size, &instances, &|| Ok(())).unwrap() {
                DynamicImage::ImageLuma8(ids) if count == 255 => ids.iter().map(|&id| id.into()).collect(),
                DynamicImage::ImageLuma16(ids) if count == 256 => ids.iter().map(|&id| id.into()).collect(),
                other => panic!("{:?} for {count} instances", other.color()),
            };
            assert_eq!(ids, (1..=300).map(|id| if id <= count { id } else { 0 }).collect::<Vec<_>>());
        }
    }
}
