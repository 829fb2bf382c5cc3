//! The tag that names a detection: its text, and a place for it inside the picture.

use ab_glyph::FontArc;
use imageproc::drawing::text_size;

use super::{Rect, Size};

/// Longer class names are cut.
const MAX_NAME_CHARS: usize = 48;
/// Below this height in pixels, text cannot be read.
const MIN_TEXT_HEIGHT: f32 = 11.0;

pub struct Label {
    pub text: String,
    pub text_height: f32,
    /// The tag's background, on whole source pixels.
    pub rect: Rect,
    /// Between the tag's left edge and the text.
    pub margin: f32,
}

/// Places labels one by one, each clear of the earlier ones where there is room.
pub struct Typesetter<'a> {
    font: &'a FontArc,
    picture: Size,
    text_height: f32,
    taken: Vec<Rect>,
}

impl<'a> Typesetter<'a> {
    pub fn new(font: &'a FontArc, picture: Size) -> Self {
        let text_height = ((picture.pixels() as f32).sqrt() / 42.0).max(14.0).round();
        Self { font, picture, text_height, taken: Vec::new() }
    }

    /// `None` if the picture is too small for a legible label.
    pub fn place(&mut self, name: &str, confidence: f32, target: Rect) -> Option<Label> {
        let (room_across, room_down) = (self.picture.width as f32, self.picture.height as f32);
        let name: String = name.chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
        let text = format!("{name} {confidence:.2}");
        // The tag's width and height for text one pixel high.
        let across = text_size(self.text_height, self.font, &text).0 as f32 / self.text_height + 0.6;
        let down = 1.15;
        let text_height = self.text_height.min(room_across / across).min(room_down / down);
        if text_height < MIN_TEXT_HEIGHT {
            return None;
        }

        let (width, height) = ((across * text_height).floor(), (down * text_height).floor());
        let at = |(x, y): (f32, f32)| {
            let (x1, y1) = (x.round().min(room_across - width).max(0.0), y.round().min(room_down - height).max(0.0));
            Rect { x1, y1, x2: x1 + width, y2: y1 + height }
        };
        let Rect { x1, y1, x2, y2 } = target;
        let spots = [(x1, y1 - height), (x1, y1), (x2 - width, y1 - height), (x1, y2 - height), (x1, y2)].map(at);
        let free = |spot: &Rect| self.taken.iter().all(|other| other.shared_area(*spot) == 0.0);
        let rect = spots.into_iter().find(free).unwrap_or(spots[0]);
        self.taken.push(rect);
        Some(Label { text, text_height, rect, margin: 0.3 * text_height })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vision::overlay::built_in_font;

    #[test]
    fn any_label_lies_inside_the_picture() {
        let (mut rng, font) = (fastrand::Rng::with_seed(5), built_in_font());
        let mut placed = 0;
        for _ in 0..1000 {
            let size = Size::new(rng.u32(1..900), rng.u32(1..900));
            let (width, height) = (size.width as f32, size.height as f32);
            let target = Rect::around(rng.f32() * width, rng.f32() * height, 30.0, 30.0);
            let Some(label) = Typesetter::new(&font, size).place(&"W".repeat(rng.usize(..60)), 0.5, target) else {
                continue;
            };
            let Rect { x1, y1, x2, y2 } = label.rect;
            assert!(x1 >= 0.0 && y1 >= 0.0 && x2 <= width && y2 <= height, "{:?} in {size:?}", label.rect);
            placed += 1;
        }
        assert!(placed > 500);
    }

    #[test]
    fn two_labels_for_one_place_do_not_cover_each_other() {
        let font = built_in_font();
        let mut typesetter = Typesetter::new(&font, Size::new(640, 480));
        let mut place = || typesetter.place("person", 0.9, Rect::around(300.0, 200.0, 100.0, 100.0)).unwrap().rect;
        assert_eq!(place().shared_area(place()), 0.0);
    }
}
