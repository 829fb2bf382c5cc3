//! One line of text as pixels.

use ab_glyph::{Font, FontArc, Glyph, ScaleFont, point};
use image::RgbImage;

use super::palette::Colour;

/// The glyphs of a line that is `height` pixels high and has its top left corner at the origin, and its width.
fn lay_out(font: &FontArc, height: f32, text: &str) -> (Vec<Glyph>, f32) {
    let font = font.as_scaled(height);
    let mut glyphs: Vec<Glyph> = Vec::new();
    let mut pen = 0.0;
    for letter in text.chars() {
        let id = font.glyph_id(letter);
        pen += glyphs.last().map_or(0.0, |previous| font.kern(previous.id, id));
        glyphs.push(id.with_scale_and_position(height, point(pen, font.ascent())));
        pen += font.h_advance(id);
    }
    (glyphs, pen)
}

pub fn width(font: &FontArc, height: f32, text: &str) -> f32 {
    lay_out(font, height, text).1
}

/// Draws a line from its top left corner. What falls outside the picture is left out.
pub fn draw(picture: &mut RgbImage, corner: (i32, i32), font: &FontArc, height: f32, text: &str, ink: Colour) {
    let (glyphs, _) = lay_out(font, height, text);
    for outline in glyphs.into_iter().filter_map(|glyph| font.outline_glyph(glyph)) {
        let left = corner.0 + outline.px_bounds().min.x as i32;
        let top = corner.1 + outline.px_bounds().min.y as i32;
        outline.draw(|x, y, coverage| {
            let (Some(x), Some(y)) = (x.checked_add_signed(left), y.checked_add_signed(top)) else { return };
            let Some(pixel) = picture.get_pixel_mut_checked(x, y) else { return };
            for (level, ink) in pixel.0.iter_mut().zip(ink) {
                let paper = f32::from(*level);
                *level = (paper + (f32::from(ink) - paper) * coverage.min(1.0)).round() as u8;
            }
        });
    }
}
