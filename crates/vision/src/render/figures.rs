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
const ARROW_OUTLINE: Colour = [0, 0, 0];
/// An arrow with its outline reaches so many strokes from its centre.
const ARROW_REACH: f32 = 8.0;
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
    /// The places of the arrows and captions so far, which no later caption may cover.
    taken: Vec<Rect>,
}

impl Figures<'_> {
    pub fn draw(&self, picture: &mut Picture, fonts: &Fonts, check_cancelled: &dyn Fn() -> Result<()>) -> Result<()> {
        let stroke = ((picture.size().pixels() as f32).sqrt() / 280.0).max(2.0);
        let mut canvas = Canvas { picture, fonts, stroke, taken: Vec::new() };
        let (mut arrows, mut captions) = (Vec::new(), Vec::new());
        for (zone, counts) in self.zones.iter().zip(&self.counts.zones) {
            check_cancelled()?;
            let corners: Vec<Point> = zone.corners.iter().map(|&corner| self.camera.point(corner)).collect();
            canvas.fill(&corners, ZONE, ZONE_OPACITY);
            canvas.closed_path(&corners, ZONE);
            let entered = if self.is_video { format!(" inside, {} entered", counts.entered()) } else { String::new() };
            captions.push((&zone.name, format!("{}{entered}", counts.inside), corners[0], ZONE));
        }
        for (index, line) in self.lines.iter().enumerate().take(self.counts.lines.len()) {
            check_cancelled()?;
            let ends = line.ends.map(|end| self.camera.point(end));
            canvas.segment(ends, LINE);
            arrows.push(ends);
            let [right, left] = self.counts.crossings(index);
            captions.push((&line.name, format!("{right} with the arrow, {left} against"), ends[0], LINE));
        }
        arrows.into_iter().for_each(|ends| canvas.arrow(ends, LINE));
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

    /// The arrow points the way that counts as `to_right`. It lies across the middle of the line's visible part, and
    /// is moved into the picture where an edge would cut it.
    fn arrow(&mut self, ends @ [from, to]: [Point; 2], colour: Colour) {
        let size = self.picture.size();
        let (sides, reach) = ([size.width as f32, size.height as f32], ARROW_REACH * self.stroke);
        let on_line =
            |percent: u8| [0, 1].map(|axis| from[axis] + (to[axis] - from[axis]) * f32::from(percent) / 100.0);
        let is_visible = |point: &Point| (0..2).all(|axis| (-reach..sides[axis] + reach).contains(&point[axis]));
        let visible: Vec<Point> = (0..=100).map(on_line).filter(is_visible).collect();
        let Some(middle) = visible.get(visible.len() / 2) else { return };
        let centre @ [x, y] = [0, 1].map(|axis| middle[axis].min(sides[axis] - reach).max(reach));

        let at = self.ruler(ends);
        let outline = [[0.0, 7.0], [4.5, 1.0], [1.2, 1.0], [1.2, -7.0], [-1.2, -7.0], [-1.2, 1.0], [-4.5, 1.0]]
            .map(|[along, right]| at(centre, along, right));
        self.closed_path(&outline, ARROW_OUTLINE);
        self.fill(&outline, colour, 1.0);
        self.taken.push(Rect::around(x, y, 2.0 * reach, 2.0 * reach));
    }

    fn closed_path(&mut self, corners: &[Point], colour: Colour) {
        corners.iter().zip(corners.iter().cycle().skip(1)).for_each(|(&from, &to)| self.segment([from, to], colour));
    }

    /// Moves a point by some strokes along a segment, and by some to its right.
    fn ruler(&self, [[x1, y1], [x2, y2]]: [Point; 2]) -> impl Fn(Point, f32, f32) -> Point + use<> {
        let scale = self.stroke / (x2 - x1).hypot(y2 - y1).max(f32::EPSILON);
        let [dx, dy] = [(x2 - x1) * scale, (y2 - y1) * scale];
        move |[x, y], along, right| [x + along * dx - right * dy, y + along * dy + right * dx]
    }

    /// Draws a caption near a point, moved into the picture, and toward its middle row past all that it would cover.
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
        let moves_down = y1 < size.height as f32 / 2.0;
        while let Some(taken) = self.taken.iter().find(|taken| taken.shared_area(rect) > 0.0) {
            let (y1, y2) = if moves_down { (taken.y2, taken.y2 + height) } else { (taken.y1 - height, taken.y1) };
            rect = Rect { y1, y2, ..rect };
        }
        self.taken.push(rect);
        draw_label(self.picture, &Label { text, font, text_height, rect, margin }, colour);
    }
}

#[cfg(test)]
mod tests {
    use image::RgbImage;

    use super::*;

    #[test]
    fn an_arrow_shows_whole_wherever_its_line_lies() {
        // The picture has the arrow's own colour, so only the arrow's outline can show.
        let outline_pixels = |ends| {
            let mut picture = Picture(RgbImage::from_pixel(320, 240, LINE.into()));
            let (lines, counts) =
                ([Line { name: "a".into(), ends }], Counts { lines: vec![[].into()], zones: Vec::new() });
            let figures =
                Figures { lines: &lines, zones: &[], counts: &counts, camera: Similarity::STILL, is_video: true };
            let fonts = Fonts::new(None).unwrap();
            figures.draw(&mut picture, &fonts, &|| Ok(())).unwrap();
            let mut uncaptioned = Picture(RgbImage::from_pixel(320, 240, LINE.into()));
            Canvas { picture: &mut uncaptioned, fonts: &fonts, stroke: 2.0, taken: Vec::new() }.arrow(ends, LINE);
            let both = picture.0.pixels().zip(uncaptioned.0.pixels());
            both.filter(|(one, other)| one.0 == ARROW_OUTLINE && one == other).count()
        };
        let whole = outline_pixels([[0.0, 120.0], [320.0, 120.0]]);
        assert!(whole > 50);
        for ends in [
            [[0.0, 240.0], [320.0, 240.0]],
            [[320.0, 0.0], [0.0, 0.0]],
            [[0.0, 0.0], [0.0, 240.0]],
            [[100.0, 100.0], [140.0, 100.0]],
            [[-900.0, 120.0], [100.0, 120.0]],
        ] {
            assert!(outline_pixels(ends).abs_diff(whole) <= whole / 5, "{ends:?}");
        }
    }
}
