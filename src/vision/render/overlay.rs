//! Tinted masks, with boxes and labels over them all.

use image::Rgb;
use imageproc::drawing::draw_text_mut;

use super::fonts::Fonts;
use super::label::{Label, Typesetter};
use super::palette::{Colour, class_colour, ink_on};
use super::pixels::pixels;
use crate::error::Result;
use crate::vision::geometry::Rect;
use crate::vision::instance::Instance;
use crate::vision::mask::{Mask, Span};
use crate::vision::picture::Picture;

/// How an overlay looks.
pub struct Style<'a> {
    pub boxes: bool,
    pub labels: bool,
    pub opacity: f32,
    pub fonts: &'a Fonts,
    /// The class names, by id.
    pub names: &'a [String],
}

/// A model that only detects gets its boxes, but no tint.
pub fn draw(
    mut picture: Picture,
    instances: &[Instance],
    style: &Style,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<Picture> {
    for instance in instances {
        go_on()?;
        if let Some(mask) = &instance.mask {
            tint(&mut picture, mask, class_colour(instance.class_id), style.opacity);
        }
    }
    annotate(&mut picture, instances, style, go_on)?;
    Ok(picture)
}

fn tint(picture: &mut Picture, mask: &Mask, colour: Colour, opacity: f32) {
    let weight = (opacity * 256.0) as u16;
    // Sixteen pixels at a time are a whole number of vectors, which lets the compiler use them.
    let tint: [u16; 48] = std::array::from_fn(|index| u16::from(colour[index % 3]) * weight + 128);
    for &span in mask.spans() {
        for chunk in pixels::<_, 3>(&mut picture.0, span).as_flattened_mut().chunks_mut(tint.len()) {
            for (value, tint) in chunk.iter_mut().zip(&tint) {
                *value = ((u16::from(*value) * (256 - weight) + tint) >> 8) as u8;
            }
        }
    }
}

/// Boxes and labels are drawn back to front, so that the best instance ends on top.
fn annotate(
    picture: &mut Picture,
    instances: &[Instance],
    style: &Style,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let size = picture.size();
    if style.boxes {
        let thickness = ((size.pixels() as f32).sqrt() / 400.0).round().max(2.0);
        for instance in instances.iter().rev() {
            go_on()?;
            frame(picture, instance.rect, thickness, class_colour(instance.class_id));
        }
    }
    if style.labels {
        let mut typesetter = Typesetter::new(style.fonts, size);
        let mut labels = Vec::new();
        for instance in instances {
            go_on()?;
            let label = typesetter.place(&instance.class_name(style.names), instance);
            labels.extend(label.map(|label| (label, class_colour(instance.class_id))));
        }
        for (label, colour) in labels.iter().rev() {
            go_on()?;
            tag(picture, label, *colour);
        }
    }
    Ok(())
}

/// The line lies inside the box, and so inside the picture.
fn frame(picture: &mut Picture, rect: Rect, thickness: f32, colour: Colour) {
    let (across, down) = (thickness.min(rect.width()), thickness.min(rect.height()));
    fill(picture, Rect { x2: rect.x1 + across, ..rect }, colour);
    fill(picture, Rect { x1: rect.x2 - across, ..rect }, colour);
    fill(picture, Rect { y2: rect.y1 + down, ..rect }, colour);
    fill(picture, Rect { y1: rect.y2 - down, ..rect }, colour);
}

fn tag(picture: &mut Picture, label: &Label, colour: Colour) {
    fill(picture, label.rect, colour);
    let (x, y) = (label.rect.x1 + label.margin, label.rect.y1 + (label.rect.height() - label.text_height) / 2.0);
    draw_text_mut(&mut picture.0, Rgb(ink_on(colour)), x as i32, y as i32, label.text_height, label.font, &label.text);
}

fn fill(picture: &mut Picture, rect: Rect, colour: Colour) {
    let (columns, rows) = rect.pixels();
    rows.for_each(|y| pixels(&mut picture.0, Span { y, x1: columns.start, x2: columns.end }).fill(colour));
}
