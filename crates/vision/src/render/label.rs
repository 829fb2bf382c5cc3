//! An instance's label: its text, and a place for it inside the picture.

use ab_glyph::{Font, FontArc, ScaleFont};

use super::fonts::Fonts;
use crate::geometry::{Rect, Size};
use crate::instance::Instance;

/// Longer class names are cut.
const MAX_NAME_CHARS: usize = 48;
/// Below this height in pixels, text cannot be read.
const MIN_TEXT_HEIGHT: f32 = 11.0;
/// The height for the text of small objects, where the picture has room.
const SMALL_TEXT_HEIGHT: f32 = 13.0;
/// A label may cover this much of another object's box.
const MAX_HIDDEN_SHARE: f32 = 0.3;
/// The gap at each end of the text, in text heights.
const PADDING: f32 = 0.3;

pub struct Label<'a> {
    pub text: String,
    pub font: &'a FontArc,
    pub text_height: f32,
    /// The label's background, on whole source pixels.
    pub rect: Rect,
    /// The gap between the label's left edge and the text.
    pub margin: f32,
}

/// Places labels one by one, each at its own box, clear of the earlier ones and of small objects.
pub struct LabelPlacer<'a> {
    fonts: &'a Fonts,
    picture: Size,
    largest_text_height: f32,
    objects: Vec<Rect>,
    taken: Vec<Rect>,
}

impl<'a> LabelPlacer<'a> {
    pub fn new(fonts: &'a Fonts, picture: Size, objects: Vec<Rect>) -> Self {
        let largest_text_height = ((picture.pixels() as f32).sqrt() / 42.0).max(14.0).round();
        Self { fonts, picture, largest_text_height, objects, taken: Vec::new() }
    }

    /// `None` if the picture is too small for a legible label, or it would hide something wherever it went.
    pub fn place(&mut self, name: &str, track_id: Option<u64>, target: &Instance) -> Option<Label<'a>> {
        let (picture_width, picture_height) = (self.picture.width as f32, self.picture.height as f32);
        let name: String = name.chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
        // A name that no font covers would be drawn as empty boxes, so the class id stands in.
        let name = if self.fonts.covering(&name).is_some() { name } else { target.class_id.to_string() };
        let track = track_id.map(|id| format!("#{id} ")).unwrap_or_default();
        let text = format!("{track}{name} {:.2}", target.confidence);
        let font = self.fonts.covering(&text)?;
        // The label's size in text heights. imageproc's `text_size` would build every glyph's outline to measure it.
        let unit = font.as_scaled(1.0);
        let across = text.chars().map(|c| unit.h_advance(unit.glyph_id(c))).sum::<f32>() + 2.0 * PADDING;
        let down = 1.15;
        // A label is about as wide as its object's longer side.
        let fitting = (target.rect.width().max(target.rect.height()) / across).round();
        let text_height = fitting
            .clamp(SMALL_TEXT_HEIGHT, self.largest_text_height)
            .min(picture_width / across)
            .min(picture_height / down);
        if text_height < MIN_TEXT_HEIGHT {
            return None;
        }

        let (width, height) = ((across * text_height).floor(), (down * text_height).floor());
        let at = |(x, y): (f32, f32)| {
            let (x1, y1) =
                (x.round().min(picture_width - width).max(0.0), y.round().min(picture_height - height).max(0.0));
            Rect { x1, y1, x2: x1 + width, y2: y1 + height }
        };
        let Rect { x1, y1, x2, y2 } = target.rect;
        let spots = [(x1, y1 - height), (x1, y1), (x2 - width, y1 - height), (x1, y2 - height), (x1, y2)].map(at);
        let rect = spots.into_iter().find(|&spot| self.hides_nothing(spot, target.rect))?;
        self.taken.push(rect);
        Some(Label { text, font, text_height, rect, margin: PADDING * text_height })
    }

    fn hides_nothing(&self, spot: Rect, own_box: Rect) -> bool {
        let is_hidden =
            |object: &Rect| *object != own_box && object.shared_area(spot) > MAX_HIDDEN_SHARE * object.area();
        self.taken.iter().all(|label| label.shared_area(spot) == 0.0) && !self.objects.iter().any(is_hidden)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(cx: f32, cy: f32) -> Instance {
        Instance { class_id: 7, confidence: 0.5, rect: Rect::around(cx, cy, 60.0, 60.0), mask: None }
    }

    #[test]
    fn any_label_lies_inside_the_picture() {
        let (mut rng, fonts) = (fastrand::Rng::with_seed(5), Fonts::new(None).unwrap());
        let mut placed = 0;
        for _ in 0..1000 {
            let size = Size::new(rng.u32(1..900), rng.u32(1..900));
            let (width, height) = (size.width as f32, size.height as f32);
            let target = at(rng.f32() * width, rng.f32() * height);
            let Some(label) =
                LabelPlacer::new(&fonts, size, Vec::new()).place(&"W".repeat(rng.usize(..60)), None, &target)
            else {
                continue;
            };
            let Rect { x1, y1, x2, y2 } = label.rect;
            assert!(x1 >= 0.0, "{:?} in {size:?}", label.rect);
            assert!(y1 >= 0.0, "{:?} in {size:?}", label.rect);
            assert!(x2 <= width, "{:?} in {size:?}", label.rect);
            assert!(y2 <= height, "{:?} in {size:?}", label.rect);
            let text_width = imageproc::drawing::text_size(label.text_height, label.font, &label.text).0;
            assert!(label.margin + text_width as f32 <= x2 - x1, "{} overflows", label.text);
            placed += 1;
        }
        assert!(placed > 500);
    }

    #[test]
    fn on_a_large_picture_a_label_suits_its_object_and_is_left_out_rather_than_hide_another() {
        let fonts = Fonts::new(None).unwrap();
        let crowd: Vec<Instance> =
            (0..400).map(|index| at((index % 20 * 41 + 99) as f32, (index / 20 * 13 + 99) as f32)).collect();
        let mut placer = LabelPlacer::new(&fonts, Size::new(5760, 3840), crowd.iter().map(|one| one.rect).collect());
        let labels: Vec<(Rect, Rect)> =
            crowd.iter().filter_map(|one| Some((placer.place("traffic light", None, one)?.rect, one.rect))).collect();
        assert!((20..400).contains(&labels.len()), "{}", labels.len());
        for (index, &(label, object)) in labels.iter().enumerate() {
            let is_at_its_box =
                label.y2 >= object.y1 && label.y1 <= object.y2 && label.x1 < object.x2 && label.x2 > object.x1;
            assert!(label.width() < 130.0, "{label:?} for {object:?}");
            assert!(is_at_its_box, "{label:?} for {object:?}");
            assert!(labels[..index].iter().all(|(earlier, _)| earlier.shared_area(label) == 0.0));
        }
    }

    #[test]
    fn labels_avoid_each_other_and_fall_back_on_the_id() {
        let fonts = Fonts::new(None).unwrap();
        let mut placer = LabelPlacer::new(&fonts, Size::new(640, 480), Vec::new());
        let [first, second] = ["человек", "사람"].map(|name| placer.place(name, None, &at(300.0, 200.0)).unwrap());
        assert_eq!(first.rect.shared_area(second.rect), 0.0);
        assert_eq!([first.text, second.text], ["человек 0.50", "7 0.50"]);
    }
}
