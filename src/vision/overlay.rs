//! Draws detections over the picture.

use ab_glyph::FontArc;
use image::Rgb;
use imageproc::drawing::draw_text_mut;

use super::label::Typesetter;
use super::mask::Span;
use super::palette::{Colour, class_colour, ink_on};
use super::{Detection, Mask, Picture, Rect};

const MASK_OPACITY: f32 = 0.45;

pub fn built_in_font() -> FontArc {
    FontArc::try_from_slice(include_bytes!("../../assets/Inter-SemiBold.otf")).expect("the built-in font is valid")
}

/// Paints on the decoded picture itself: masks first, then boxes and labels over them all.
pub struct Overlay(Picture);

impl Overlay {
    pub fn new(picture: Picture) -> Self {
        Self(picture)
    }

    pub fn add(&mut self, detection: &Detection, mask: &Mask) {
        mask.spans().iter().for_each(|&span| self.blend(span, class_colour(detection.class_id), MASK_OPACITY));
    }

    /// `names` are by class id.
    pub fn finish(mut self, detections: &[Detection], names: &[String]) -> Picture {
        let (size, font) = (self.0.size(), built_in_font());
        let thickness = ((size.pixels() as f32).sqrt() / 400.0).round().max(2.0);
        // Back to front, so that the best detection ends on top.
        for detection in detections.iter().rev() {
            self.frame(detection.rect, thickness, class_colour(detection.class_id));
        }
        let mut typesetter = Typesetter::new(&font, size);
        let labels: Vec<_> = detections
            .iter()
            .filter_map(|found| {
                let label = typesetter.place(names.get(found.class_id)?, found.confidence, found.rect)?;
                Some((label, class_colour(found.class_id)))
            })
            .collect();
        for (label, colour) in labels.into_iter().rev() {
            self.fill(label.rect, colour);
            let (x, y) =
                (label.rect.x1 + label.margin, label.rect.y1 + (label.rect.height() - label.text_height) / 2.0);
            draw_text_mut(
                &mut self.0.0,
                Rgb(ink_on(colour)),
                x as i32,
                y as i32,
                label.text_height,
                &font,
                &label.text,
            );
        }
        self.0
    }

    /// The line lies inside the box, and so inside the picture.
    fn frame(&mut self, rect: Rect, thickness: f32, colour: Colour) {
        let (across, down) = (thickness.min(rect.width()), thickness.min(rect.height()));
        self.fill(Rect { x2: rect.x1 + across, ..rect }, colour);
        self.fill(Rect { x1: rect.x2 - across, ..rect }, colour);
        self.fill(Rect { y2: rect.y1 + down, ..rect }, colour);
        self.fill(Rect { y1: rect.y2 - down, ..rect }, colour);
    }

    fn fill(&mut self, rect: Rect, colour: Colour) {
        let (columns, rows) = rect.pixels();
        rows.for_each(|y| self.0.span_mut(Span { y, x1: columns.start, x2: columns.end }).fill(colour));
    }

    fn blend(&mut self, span: Span, colour: Colour, opacity: f32) {
        let weight = (opacity * 256.0) as u16;
        // Sixteen pixels at a time are a whole number of vectors, which lets the compiler use them.
        let tint: [u16; 48] = std::array::from_fn(|index| u16::from(colour[index % 3]) * weight + 128);
        for chunk in self.0.span_mut(span).as_flattened_mut().chunks_mut(tint.len()) {
            for (value, tint) in chunk.iter_mut().zip(&tint) {
                *value = ((u16::from(*value) * (256 - weight) + tint) >> 8) as u8;
            }
        }
    }
}

impl Picture {
    /// The part of `span` that lies inside the picture.
    fn span_mut(&mut self, Span { y, x1, x2 }: Span) -> &mut [Colour] {
        let width = self.0.width();
        let row = self.0.as_chunks_mut().0.chunks_exact_mut(width as usize).nth(y as usize);
        row.and_then(|row| row.get_mut(x1 as usize..x2.min(width) as usize)).unwrap_or_default()
    }
}
