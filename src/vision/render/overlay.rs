//! Tinted and outlined masks, with boxes and labels over them all.

use super::label::{Label, Typesetter};
use super::lettering;
use super::palette::{Colour, ink_on};
use super::pixels::pixels;
use super::style::Style;
use crate::error::Result;
use crate::vision::geometry::{Rect, Size};
use crate::vision::instance::Instance;
use crate::vision::mask::{Mask, Span};
use crate::vision::picture::Picture;

/// An outline is this many times as opaque as its mask.
const OUTLINE_STRENGTH: f32 = 4.0;

/// A model that only detects gets its boxes, but no tint.
pub fn draw(
    mut picture: Picture,
    instances: &[Instance],
    style: &Style,
    go_on: &dyn Fn() -> Result<()>,
) -> Result<Picture> {
    let size = picture.size();
    let colour = |(index, instance): (usize, &Instance)| style.colour(index, instance);
    let coloured: Vec<(&Instance, Colour)> = instances.iter().zip(instances.iter().enumerate().map(colour)).collect();
    for &(instance, colour) in &coloured {
        go_on()?;
        if let Some(mask) = &instance.mask {
            tint(&mut picture, mask, colour, style.opacity);
        }
    }
    // Lines are drawn back to front, so that the best instance ends on top.
    for &(instance, colour) in coloured.iter().rev() {
        go_on()?;
        if let Some(mask) = &instance.mask {
            let outline = mask.outline(line_thickness(instance.rect, size) as u32);
            tint(&mut picture, &outline, lightened(colour, style.opacity), (OUTLINE_STRENGTH * style.opacity).min(1.0));
        }
    }
    for &(instance, colour) in coloured.iter().rev().filter(|_| style.boxes) {
        go_on()?;
        frame(&mut picture, instance.rect, line_thickness(instance.rect, size), colour);
    }
    let mut typesetter = Typesetter::new(style.fonts, size, instances.iter().map(|instance| instance.rect).collect());
    for (index, &(instance, colour)) in coloured.iter().enumerate().filter(|_| style.labels) {
        go_on()?;
        if let Some(label) = typesetter.place(&instance.class_name(style.names), style.track_id(index), instance) {
            tag(&mut picture, &label, colour);
        }
    }
    Ok(picture)
}

/// In source pixels. It follows the object's size, up to what suits the picture.
fn line_thickness(rect: Rect, picture: Size) -> f32 {
    let side = rect.area().sqrt();
    let thinnest = if side < 40.0 { 1.0 } else { 2.0 };
    (side / 80.0).min((picture.pixels() as f32).sqrt() / 400.0).round().max(thinnest)
}

/// An outline is paler than its mask, so that it shows between two of one colour. Opaque masks stay flat colours.
fn lightened(colour: Colour, opacity: f32) -> Colour {
    colour.map(|level| level + (f32::from(255 - level) * (1.0 - opacity)) as u8)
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
    lettering::draw(&mut picture.0, (x as i32, y as i32), label.font, label.text_height, &label.text, ink_on(colour));
}

fn fill(picture: &mut Picture, rect: Rect, colour: Colour) {
    let (columns, rows) = rect.pixels();
    rows.for_each(|y| pixels(&mut picture.0, Span { y, x1: columns.start, x2: columns.end }).fill(colour));
}
