//! Tinted and outlined masks, with boxes and labels over them all.

use image::Rgb;
use imageproc::drawing::{draw_filled_rect_mut, draw_text_mut};

use super::label::{Label, LabelPlacer};
use super::palette::{Colour, text_colour_on};
use super::pixels::pixels;
use super::style::Style;
use crate::error::Result;
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::mask::Mask;
use crate::picture::Picture;

/// An outline is this many times as opaque as its mask.
const OUTLINE_STRENGTH: f32 = 4.0;

/// A model that only detects gets its boxes, but no tint.
pub fn draw(
    mut picture: Picture,
    instances: &[Instance],
    style: &Style,
    check_cancelled: &dyn Fn() -> Result<()>,
) -> Result<Picture> {
    let size = picture.size();
    let colour = |(index, instance): (usize, &Instance)| style.colour(index, instance);
    let coloured: Vec<(&Instance, Colour)> = instances.iter().zip(instances.iter().enumerate().map(colour)).collect();
    for &(instance, colour) in &coloured {
        check_cancelled()?;
        if let Some(mask) = &instance.mask {
            tint(&mut picture, mask, colour, style.opacity);
        }
    }
    // Lines are drawn back to front, so that the best instance ends on top.
    for &(instance, colour) in coloured.iter().rev() {
        check_cancelled()?;
        if let Some(mask) = &instance.mask {
            let outline = mask.outline(line_thickness(instance.rect, size) as u32);
            tint(&mut picture, &outline, lightened(colour, style.opacity), (OUTLINE_STRENGTH * style.opacity).min(1.0));
        }
    }
    for &(instance, colour) in coloured.iter().rev().filter(|_| style.boxes) {
        check_cancelled()?;
        draw_box(&mut picture, instance.rect, line_thickness(instance.rect, size), colour);
    }
    let mut placer = LabelPlacer::new(style.fonts, size, instances.iter().map(|instance| instance.rect).collect());
    for (index, &(instance, colour)) in coloured.iter().enumerate().filter(|_| style.labels) {
        check_cancelled()?;
        if let Some(label) = placer.place(&instance.class_name(style.names), style.track_id(index), instance) {
            draw_label(&mut picture, &label, colour);
        }
    }
    Ok(picture)
}

/// The thickness in source pixels, which grows with the object, up to a 400th of the picture's mean side.
fn line_thickness(rect: Rect, picture: Size) -> f32 {
    let side = rect.area().sqrt();
    let thinnest = if side < 40.0 { 1.0 } else { 2.0 };
    (side / 80.0).min((picture.pixels() as f32).sqrt() / 400.0).round().max(thinnest)
}

/// An outline is paler than its mask, so that it shows between two of one colour. Opaque masks stay flat colours.
fn lightened(colour: Colour, opacity: f32) -> Colour {
    colour.map(|level| level + (f32::from(255 - level) * (1.0 - opacity)) as u8)
}

pub fn tint(picture: &mut Picture, mask: &Mask, colour: Colour, opacity: f32) {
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
fn draw_box(picture: &mut Picture, rect: Rect, thickness: f32, colour: Colour) {
    let (across, down) = (thickness.min(rect.width()), thickness.min(rect.height()));
    fill(picture, Rect { x2: rect.x1 + across, ..rect }, colour);
    fill(picture, Rect { x1: rect.x2 - across, ..rect }, colour);
    fill(picture, Rect { y2: rect.y1 + down, ..rect }, colour);
    fill(picture, Rect { y1: rect.y2 - down, ..rect }, colour);
}

pub fn draw_label(picture: &mut Picture, label: &Label, colour: Colour) {
    fill(picture, label.rect, colour);
    let (x, y) = (label.rect.x1 + label.margin, label.rect.y1 + (label.rect.height() - label.text_height) / 2.0);
    draw_text_mut(
        &mut picture.0,
        Rgb(text_colour_on(colour)),
        x as i32,
        y as i32,
        label.text_height,
        label.font,
        &label.text,
    );
}

fn fill(picture: &mut Picture, rect: Rect, colour: Colour) {
    let (columns, rows) = rect.pixels();
    // imageproc's rectangles cannot be empty.
    if !columns.is_empty() && !rows.is_empty() {
        let corner = imageproc::rect::Rect::at(columns.start as i32, rows.start as i32);
        draw_filled_rect_mut(&mut picture.0, corner.of_size(columns.len() as u32, rows.len() as u32), Rgb(colour));
    }
}
