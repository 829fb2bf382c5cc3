//! Sizes, windows, boxes, and the one transform between source and input space.

use std::fmt;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    /// The next size whose sides are multiples of `stride`.
    pub fn rounded_up(self, stride: u32) -> Self {
        Self::new(self.width.next_multiple_of(stride), self.height.next_multiple_of(stride))
    }

    pub const fn pixels(self) -> u64 {
        self.width as u64 * self.height as u64
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A part of the source picture, on whole pixels. Its top left pixel is `x`, `y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Window {
    pub x: u32,
    pub y: u32,
    pub size: Size,
}

impl Window {
    pub const fn whole(picture: Size) -> Self {
        Self { x: 0, y: 0, size: picture }
    }

    /// The smallest window that holds a box.
    pub fn around(rect: Rect) -> Self {
        let (x, y) = (rect.x1 as u32, rect.y1 as u32);
        Self {
            x,
            y,
            size: Size::new((rect.x2.ceil() as u32).saturating_sub(x), (rect.y2.ceil() as u32).saturating_sub(y)),
        }
    }

    /// The intersection of two windows, if they overlap.
    pub fn shared_with(self, other: Self) -> Option<Self> {
        let (x, y) = (self.x.max(other.x), self.y.max(other.y));
        let width = (self.x + self.size.width).min(other.x + other.size.width).checked_sub(x)?;
        let height = (self.y + self.size.height).min(other.y + other.size.height).checked_sub(y)?;
        (width > 0 && height > 0).then_some(Self { x, y, size: Size::new(width, height) })
    }

    pub fn rect(self) -> Rect {
        let (x2, y2) = (self.x + self.size.width, self.y + self.size.height);
        Rect { x1: self.x as f32, y1: self.y as f32, x2: x2 as f32, y2: y2 as f32 }
    }
}

/// An axis-aligned box by its top left and bottom right corners.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rect {
    pub x1: f32,
    pub y1: f32,
    pub x2: f32,
    pub y2: f32,
}

impl Rect {
    pub fn around(cx: f32, cy: f32, width: f32, height: f32) -> Self {
        Self { x1: cx - width / 2.0, y1: cy - height / 2.0, x2: cx + width / 2.0, y2: cy + height / 2.0 }
    }

    pub fn width(self) -> f32 {
        self.x2 - self.x1
    }

    pub fn height(self) -> f32 {
        self.y2 - self.y1
    }

    pub fn area(self) -> f32 {
        self.width() * self.height()
    }

    pub fn centre(self) -> [f32; 2] {
        [(self.x1 + self.x2) / 2.0, (self.y1 + self.y2) / 2.0]
    }

    /// The box that lies `share` of the way to `other`.
    pub fn towards(self, other: Self, share: f32) -> Self {
        let between = |from: f32, to: f32| from + (to - from) * share;
        Self {
            x1: between(self.x1, other.x1),
            y1: between(self.y1, other.y1),
            x2: between(self.x2, other.x2),
            y2: between(self.y2, other.y2),
        }
    }

    /// The part of the box inside the picture, which may be empty.
    pub fn inside(self, picture: Size) -> Self {
        let column = |x: f32| x.clamp(0.0, picture.width as f32);
        let row = |y: f32| y.clamp(0.0, picture.height as f32);
        Self { x1: column(self.x1), y1: row(self.y1), x2: column(self.x2), y2: row(self.y2) }
    }

    /// Whether the box has a finite, positive area. False if any corner is NaN.
    pub fn is_proper(self) -> bool {
        self.width() > 0.0 && self.height() > 0.0 && self.area().is_finite()
    }

    /// The smallest box that holds both.
    pub fn union(self, other: Self) -> Self {
        Self {
            x1: self.x1.min(other.x1),
            y1: self.y1.min(other.y1),
            x2: self.x2.max(other.x2),
            y2: self.y2.max(other.y2),
        }
    }

    pub fn shared_area(self, other: Self) -> f32 {
        let width = self.x2.min(other.x2) - self.x1.max(other.x1);
        let height = self.y2.min(other.y2) - self.y1.max(other.y1);
        width.max(0.0) * height.max(0.0)
    }

    /// Intersection over union, from 0 to 1.
    pub fn iou(self, other: Self) -> f32 {
        let shared = self.shared_area(other);
        shared / (self.area() + other.area() - shared)
    }

    /// The columns and the rows of the pixels whose centres lie inside the box.
    pub fn pixels(self) -> (Range<u32>, Range<u32>) {
        let first_from = |edge: f32| (edge - 0.5).ceil() as u32;
        (first_from(self.x1)..first_from(self.x2), first_from(self.y1)..first_from(self.y2))
    }
}

/// How a picture is fitted to the model's input.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Resize {
    Letterbox,
    Stretch,
    /// A letterbox that is then [trimmed](Placement::trimmed) to the model's stride.
    Rect,
}

/// Where a window of the source lies in the input. Pixels, boxes and masks all go through this one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    pub x: Axis,
    pub y: Axis,
}

/// One axis of a [`Placement`]: `source` pixels from `start` on become `length` of the `input` pixels from `offset` on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Axis {
    pub start: u32,
    pub source: u32,
    pub input: u32,
    pub offset: u32,
    pub length: u32,
}

impl Placement {
    /// Neither size may be empty.
    pub fn new(window: Window, input: Size, resize: Resize) -> Self {
        let source = window.size;
        let ratio = |input: u32, source: u32| f64::from(input) / f64::from(source);
        let scale = ratio(input.width, source.width).min(ratio(input.height, source.height));
        let axis = |start: u32, source: u32, input: u32| {
            let length = match resize {
                // Ties go to the even length, as in the Python code that trained the model.
                Resize::Letterbox | Resize::Rect => {
                    ((f64::from(source) * scale).round_ties_even() as u32).clamp(1, input)
                }
                Resize::Stretch => input,
            };
            Axis { start, source, input, offset: (input - length) / 2, length }
        };
        Self { x: axis(window.x, source.width, input.width), y: axis(window.y, source.height, input.height) }
    }

    /// The same place in the input, for a window of another size whose pixels are stretched to fill it.
    pub(crate) fn for_source(self, source: Size) -> Self {
        Self { x: Axis { source: source.width, ..self.x }, y: Axis { source: source.height, ..self.y } }
    }

    /// The same picture in the smallest input whose sides are multiples of `stride`. No side grows.
    pub fn trimmed(self, stride: u32) -> Self {
        let trim = |axis: Axis| {
            let input = axis.length.next_multiple_of(stride).min(axis.input);
            Axis { input, offset: (input - axis.length) / 2, ..axis }
        };
        Self { x: trim(self.x), y: trim(self.y) }
    }

    pub fn window(self) -> Window {
        Window { x: self.x.start, y: self.y.start, size: Size::new(self.x.source, self.y.source) }
    }

    /// The placement for a smaller picture that shows just this window, on the same part of the input.
    pub fn of_reduced(self, picture: Size) -> Self {
        Self {
            x: Axis { start: 0, source: picture.width, ..self.x },
            y: Axis { start: 0, source: picture.height, ..self.y },
        }
    }

    pub fn input(self) -> Size {
        Size::new(self.x.input, self.y.input)
    }

    /// Whether a box in input space covers any of the picture. One that lies wholly in the padding does not.
    pub fn shows(self, rect: Rect) -> bool {
        rect.is_proper() && self.to_source(rect).is_proper()
    }

    /// Maps a box from input space to source space, and clips it to the window.
    pub fn to_source(self, rect: Rect) -> Rect {
        let Self { x, y } = self;
        Rect { x1: x.to_source(rect.x1), y1: y.to_source(rect.y1), x2: x.to_source(rect.x2), y2: y.to_source(rect.y2) }
    }
}

impl Axis {
    /// Rounded to a hundredth of a pixel here, so that masks are cut to the very box that clients see.
    fn to_source(self, position: f32) -> f32 {
        let share = (f64::from(position) - f64::from(self.offset)) / f64::from(self.length);
        let position = f64::from(self.start) + share.clamp(0.0, 1.0) * f64::from(self.source);
        ((position * 100.0).round() / 100.0) as f32
    }

    /// The first source pixel after the window.
    pub fn source_end(self) -> u32 {
        self.start + self.source
    }

    /// The centre of a source pixel, in input space.
    pub fn centre_in_input(self, pixel: u32) -> f64 {
        let in_window = f64::from(pixel) - f64::from(self.start) + 0.5;
        f64::from(self.offset) + in_window * f64::from(self.length) / f64::from(self.source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letterbox(width: u32, height: u32) -> Placement {
        Placement::new(Window::whole(Size::new(width, height)), Size::new(640, 640), Resize::Letterbox)
    }

    #[test]
    fn lengths_round_half_to_even_and_the_odd_pixel_pads_the_far_side() {
        let rows = |width, height| (letterbox(width, height).y.length, letterbox(width, height).y.offset);
        assert_eq!(rows(1280, 853), (426, 107));
        assert_eq!(rows(1280, 855), (428, 106));
        assert_eq!(rows(1200, 800), (427, 106));
        assert_eq!(rows(9000, 1), (1, 319));
    }

    #[test]
    fn trimming_leaves_less_than_a_stride_of_padding_and_the_same_scale() {
        assert_eq!(letterbox(1920, 1080).trimmed(32).input(), Size::new(640, 384));
        let mut rng = fastrand::Rng::with_seed(60);
        for _ in 0..2000 {
            let (square, stride) = (letterbox(rng.u32(1..6000), rng.u32(1..6000)), rng.choice([32, 64]).unwrap());
            let trimmed = square.trimmed(stride);
            for (axis, before) in [(trimmed.x, square.x), (trimmed.y, square.y)] {
                let padding = axis.input - axis.length;
                assert!(axis.length == before.length, "{axis:?}");
                assert!(axis.input % stride == 0, "{axis:?}");
                assert!(padding < stride, "{axis:?}");
                assert!(axis.offset == padding / 2, "{axis:?}");
            }
        }
    }

    #[test]
    fn each_axis_of_a_non_square_input_has_its_own_scale() {
        let placement = Placement::new(Window::whole(Size::new(100, 100)), Size::new(1280, 608), Resize::Stretch);
        let rect = placement.to_source(Rect { x1: 128.0, y1: 152.0, x2: 640.0, y2: 608.0 });
        assert_eq!(rect, Rect { x1: 10.0, y1: 25.0, x2: 50.0, y2: 100.0 });
    }

    #[test]
    fn boxes_are_clipped_to_the_picture() {
        let rect = letterbox(1280, 640).to_source(Rect { x1: -30.0, y1: 100.0, x2: 700.0, y2: 200.0 });
        assert_eq!(rect, Rect { x1: 0.0, y1: 0.0, x2: 1280.0, y2: 80.0 });
    }

    #[test]
    fn any_pixel_centre_comes_back_from_the_input() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let source = Size::new(rng.u32(1..6000), rng.u32(1..6000));
            let input = Size::new(rng.u32(1..40) * 32, rng.u32(1..40) * 32);
            let window = Window { x: rng.u32(..6000), y: rng.u32(..6000), size: source };
            let Placement { x, y } =
                Placement::new(window, input, [Resize::Letterbox, Resize::Stretch][rng.usize(..2)]);
            assert!(x.length == input.width || y.length == input.height, "{source:?} in {input:?}");
            for axis in [x, y] {
                assert!(axis.offset + axis.length <= axis.input);
                let pixel = rng.u32(axis.start..axis.source_end());
                let back = axis.to_source(axis.centre_in_input(pixel) as f32);
                assert!((back - pixel as f32 - 0.5).abs() < 0.05, "{axis:?}: {pixel} came back as {back}");
            }
        }
    }
}
