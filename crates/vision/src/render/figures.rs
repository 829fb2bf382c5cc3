//! Lines and zones, drawn with their counts.

use ab_glyph::{Font, ScaleFont};

use super::fonts::Fonts;
use super::label::Label;
use super::overlay::{draw_label, tint};
use super::palette::Colour;
use crate::camera::{Point, Similarity};
use crate::counting::{Counts, Line, Zone, filled};
use crate::error::Result;
use crate::geometry::Rect;
use crate::picture::Picture;

const LINE: Colour = [255, 235, 0];
const ZONE: Colour = [0, 235, 255];
const ZONE_OPACITY: f32 = 0.12;
/// Longer names are cut.
const MAX_NAME_CHARS: usize = 32;

pub struct Figures<'a> {
    pub lines: &'a [Line],
    pub zones: &'a [Zone],
    pub counts: &'a Counts,
    /// From scene space to the picture.
    pub camera: Similarity,
    pub is_video: bool,
}

struct Canvas<'a> {
    picture: &'a mut Picture,
    fonts: &'a Fonts,
    /// The width of a stroke, in pixels. Arrows and text are multiples of it.
    stroke: f32,
    captions: Vec<Rect>,
}

impl Figures<'_> {
    pub fn draw(&self, picture: &mut Picture, fonts: &Fonts, check_cancelled: &dyn Fn() -> Result<()>) -> Result<()> {
        let stroke = ((picture.size().pixels() as f32).sqrt() / 280.0).max(2.0);
        let mut canvas = Canvas { picture, fonts, stroke, captions: Vec::new() };
        let mut captions = Vec::new();
        for (zone, counts) in self.zones.iter().zip(&self.counts.zones) {
            check_cancelled()?;
            let corners: Vec<Point> = zone.corners.iter().map(|&corner| self.camera.point(corner)).collect();
            canvas.fill(&corners, ZONE, ZONE_OPACITY);
            corners
                .iter()
                .zip(corners.iter().cycle().skip(1))
                .for_each(|(&from, &to)| canvas.segment([from, to], ZONE));
            let entered = if self.is_video { format!(" inside, {} entered", counts.entered()) } else { String::new() };
            captions.push((&zone.name, format!("{}{entered}", counts.inside), corners[0], ZONE));
        }
        for (index, line) in self.lines.iter().enumerate().take(self.counts.lines.len()) {
            check_cancelled()?;
            let ends = line.ends.map(|end| self.camera.point(end));
            canvas.segment(ends, LINE);
            canvas.arrow(ends, LINE);
            let [right, left] = self.counts.crossings(index);
            captions.push((&line.name, format!("{right} with the arrow, {left} against"), ends[0], LINE));
        }
        captions.into_iter().for_each(|(name, numbers, place, colour)| canvas.caption(name, &numbers, place, colour));
        Ok(())
    }
}

impl Canvas<'_> {
    fn fill(&mut self, corners: &[Point], colour: Colour, opacity: f32) {
        tint(self.picture, &filled(corners, self.picture.size()), colour, opacity);
    }

    fn segment(&mut self, ends @ [from, to]: [Point; 2], colour: Colour) {
        let at = self.ruler(ends);
        self.fill(&[at(from, -0.5, -0.5), at(to, 0.5, -0.5), at(to, 0.5, 0.5), at(from, -0.5, 0.5)], colour, 1.0);
    }

    /// The arrow stands on the line's middle, and points the way that counts as `to_right`.
    fn arrow(&mut self, ends @ [from, to]: [Point; 2], colour: Colour) {
        let (at, middle) = (self.ruler(ends), [0, 1].map(|axis| (from[axis] + to[axis]) / 2.0));
        self.fill(&[at(middle, -4.0, 0.0), at(middle, 4.0, 0.0), at(middle, 0.0, 7.0)], colour, 1.0);
    }

    /// Moves a point by some strokes along a segment, and by some to its right.
    fn ruler(&self, [[x1, y1], [x2, y2]]: [Point; 2]) -> impl Fn(Point, f32, f32) -> Point + use<> {
        let scale = self.stroke / (x2 - x1).hypot(y2 - y1).max(f32::EPSILON);
        let [dx, dy] = [(x2 - x1) * scale, (y2 - y1) * scale];
        move |[x, y], along, right| [x + along * dx - right * dy, y + along * dy + right * dx]
    }

    /// Draws a caption near a point, moved into the picture and below any caption that it would cover.
    fn caption(&mut self, name: &str, numbers: &str, [x, y]: Point, colour: Colour) {
        let name: String = name.chars().take(MAX_NAME_CHARS).collect();
        let with_font = |text: String| Some((self.fonts.covering(&text)?, text));
        let Some((font, text)) = with_font(format!("{name}: {numbers}")).or_else(|| with_font(numbers.into())) else {
            return;
        };
        let text_height = (7.0 * self.stroke).round();
        let scaled = font.as_scaled(text_height);
        let margin = 0.3 * text_height;
        let width = text.chars().map(|c| scaled.h_advance(scaled.glyph_id(c))).sum::<f32>() + 2.0 * margin;
        let height = (1.2 * text_height).round();
        let size = self.picture.size();
        let (x1, y1) = (x.min(size.width as f32 - width).max(0.0), y.min(size.height as f32 - height).max(0.0));
        let mut rect = Rect { x1, y1, x2: x1 + width, y2: y1 + height };
        while let Some(taken) = self.captions.iter().find(|taken| taken.shared_area(rect) > 0.0) {
            rect = Rect { y1: taken.y2, y2: taken.y2 + height, ..rect };
        }
        self.captions.push(rect);
        draw_label(self.picture, &Label { text, font, text_height, rect, margin }, colour);
    }
}
