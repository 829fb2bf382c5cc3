//! A mask as runs of pixels, so that work on it follows its outline rather than its area.

use std::ops::Range;

use imageproc::union_find::DisjointSetForest;

use super::geometry::{Rect, Size, Window};

/// The pixels `x1..x2` of row `y`, in source space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub y: u32,
    pub x1: u32,
    pub x2: u32,
}

/// A binary mask as spans in reading order. None is empty, and none touches another in its row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mask(Vec<Span>);

impl Mask {
    pub(super) fn filling(rect: Rect) -> Self {
        let (columns, rows) = rect.pixels();
        let mut mask = Self::default();
        rows.for_each(|y| mask.push(y, columns.clone()));
        mask
    }

    pub fn of_windows(windows: impl Iterator<Item = Window>) -> Self {
        Self::covering(
            windows.flat_map(|Window { x, y, size }| {
                (y..y + size.height).map(move |y| Span { y, x1: x, x2: x + size.width })
            }),
        )
    }

    /// The pixels that are true. A row with more than `max_runs` has its gaps filled.
    pub fn of_rows(rows: impl Iterator<Item = impl Iterator<Item = bool>>, max_runs: usize) -> Self {
        let mut mask = Self::default();
        for (row, y) in rows.zip(0..) {
            let first = mask.0.len();
            row.zip(0..).filter(|&(is_set, _)| is_set).for_each(|(_, x)| mask.push(y, x..x + 1));
            if let [start, .., end] = mask.0[first..]
                && mask.0.len() - first > max_runs
            {
                mask.0.truncate(first);
                mask.push(y, start.x1..end.x2);
            }
        }
        mask
    }

    pub fn shifted(mut self, right: u32, down: u32) -> Self {
        for span in &mut self.0 {
            *span = Span { y: span.y + down, x1: span.x1 + right, x2: span.x2 + right };
        }
        self
    }

    /// Scales the mask from a picture of one size to another. Every pixel that the scaled mask touches is set.
    pub fn resized(self, from: Size, to: Size) -> Self {
        if from == to {
            return self;
        }
        let scaled = |pixels: Range<u32>, from: u32, to: u32| {
            let (from, to) = (u64::from(from), u64::from(to));
            (u64::from(pixels.start) * to / from) as u32..(u64::from(pixels.end) * to).div_ceil(from) as u32
        };
        Self::covering(self.0.iter().flat_map(|span| {
            let Range { start: x1, end: x2 } = scaled(span.x1..span.x2, from.width, to.width);
            scaled(span.y..span.y + 1, from.height, to.height).map(move |y| Span { y, x1, x2 })
        }))
    }

    /// Adds pixels that come after all earlier ones in reading order.
    pub(super) fn push(&mut self, y: u32, columns: Range<u32>) {
        match self.0.last_mut() {
            _ if columns.is_empty() => {}
            Some(last) if last.y == y && last.x2 == columns.start => last.x2 = columns.end,
            _ => self.0.push(Span { y, x1: columns.start, x2: columns.end }),
        }
    }

    /// Masks are kept until the reply is written, so a finished one gives back its spare room.
    pub(super) fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
    }

    /// The bytes that the mask's spans take.
    pub fn byte_size(&self) -> u64 {
        size_of_val(self.spans()) as u64
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The smallest box around the mask's pixels; `None` if it has none.
    pub fn bounds(&self) -> Option<Rect> {
        let rect = |&Span { y, x1, x2 }: &Span| Rect { x1: x1 as f32, y1: y as f32, x2: x2 as f32, y2: (y + 1) as f32 };
        self.0.iter().map(rect).reduce(Rect::union)
    }

    pub fn area(&self) -> u64 {
        self.0.iter().map(|span| u64::from(span.x2 - span.x1)).sum()
    }

    /// The mask's runs within the crop `rect`, as ranges of the crop's row-major pixel index `y * width + x`.
    pub fn runs_in(&self, rect: Rect) -> impl Iterator<Item = Range<u64>> {
        let (columns, rows) = rect.pixels();
        let (left, top, width) = (columns.start, rows.start, columns.len() as u64);
        self.0.iter().filter(move |span| rows.contains(&span.y)).filter_map(move |span| {
            let at = |x: u32| u64::from(span.y - top) * width + u64::from(x.saturating_sub(left)).min(width);
            Some(at(span.x1)..at(span.x2)).filter(|run| !run.is_empty())
        })
    }

    pub(super) fn contains(&self, x: u32, y: u32) -> bool {
        let next = self.0.partition_point(|span| (span.y, span.x2) <= (y, x));
        self.0.get(next).is_some_and(|span| span.y == y && span.x1 <= x)
    }

    pub fn reaches_into(&self, Window { x, y, size }: Window) -> bool {
        (y..y + size.height).any(|row| {
            let next = self.0.partition_point(|span| (span.y, span.x2) <= (row, x));
            self.0.get(next).is_some_and(|span| span.y == row && span.x1 < x + size.width)
        })
    }

    pub fn within(&self, window: Window) -> Self {
        let (columns, rows) = window.rect().pixels();
        let from_first_row = &self.0[self.0.partition_point(|span| span.y < rows.start)..];
        let mut part = Self::default();
        for span in from_first_row.iter().take_while(|span| span.y < rows.end) {
            part.push(span.y, span.x1.max(columns.start)..span.x2.min(columns.end));
        }
        part
    }

    pub fn union<'a>(masks: impl IntoIterator<Item = &'a Self>) -> Self {
        Self::covering(masks.into_iter().flat_map(Self::spans).copied())
    }

    /// The union of the spans, which may come in any order, overlap, or be empty.
    pub fn covering(spans: impl Iterator<Item = Span>) -> Self {
        let mut spans: Vec<Span> = spans.filter(|span| span.x1 < span.x2).collect();
        spans.sort_by_key(|span| (span.y, span.x1));
        spans.dedup_by(|next, kept| {
            let is_continuation = next.y == kept.y && next.x1 <= kept.x2;
            if is_continuation {
                kept.x2 = kept.x2.max(next.x2);
            }
            is_continuation
        });
        Self(spans)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut common = Self::default();
        let (mut ours, mut theirs) = (self.spans(), other.spans());
        while let ([our, our_rest @ ..], [their, their_rest @ ..]) = (ours, theirs) {
            if our.y == their.y {
                common.push(our.y, our.x1.max(their.x1)..our.x2.min(their.x2));
            }
            if (our.y, our.x2) < (their.y, their.x2) {
                ours = our_rest;
            } else {
                theirs = their_rest;
            }
        }
        common
    }

    /// Whether the two have a pixel in common, or two pixels side by side.
    pub(super) fn touches(&self, other: &Self) -> bool {
        Self::union([self, other]).components().len() < self.components().len() + other.components().len()
    }

    /// The mask's inner border, `thickness` pixels wide: the mask less its erosion by a cross.
    pub(super) fn outline(&self, thickness: u32) -> Self {
        let moved = |to: &dyn Fn(Span) -> Option<Span>| Self(self.0.iter().copied().filter_map(to).collect());
        let narrowed = moved(&|Span { y, x1, x2 }| {
            (x2 - x1 > 2 * thickness).then(|| Span { y, x1: x1 + thickness, x2: x2 - thickness })
        });
        let lowered = moved(&|span| Some(Span { y: span.y + thickness, ..span }));
        let raised = moved(&|span| Some(Span { y: span.y.checked_sub(thickness)?, ..span }));
        let mut interior = narrowed.intersection(&lowered).intersection(&raised).0.into_iter().peekable();

        let mut outline = Self::default();
        for &Span { y, mut x1, x2 } in &self.0 {
            while let Some(gap) = interior.next_if(|gap| gap.y == y && gap.x1 < x2) {
                outline.push(y, x1..gap.x1);
                x1 = gap.x2;
            }
            outline.push(y, x1..x2);
        }
        outline
    }

    /// The 4-connected components, topmost first.
    pub(super) fn components(&self) -> Vec<Mask> {
        let mut forest = DisjointSetForest::new(self.0.len());
        for (index, span) in self.0.iter().enumerate() {
            let start = self.0.partition_point(|above| (above.y + 1, above.x2) <= (span.y, span.x1));
            let overlaps = |&above: &usize| self.0[above].y + 1 == span.y && self.0[above].x1 < span.x2;
            (start..index).take_while(overlaps).for_each(|above| forest.union(above, index));
        }
        forest.trees().iter().map(|tree| Self(tree.iter().map(|&index| self.0[index]).collect())).collect()
    }

    /// The horizontal parts of the outline: the runs in which row `y` differs from the row above it.
    pub(super) fn horizontal_edges(&self) -> Vec<Span> {
        // A span toggles its own row and the next; equal ends cancel, and the rest pair up.
        let mut ends: Vec<(u32, u32)> =
            self.0.iter().flat_map(|&Span { y, x1, x2 }| [(y, x1), (y, x2), (y + 1, x1), (y + 1, x2)]).collect();
        ends.sort_unstable();
        let pairs = ends.as_chunks().0.iter();
        pairs.filter(|[start, end]| start != end).map(|&[(y, x1), (_, x2)]| Span { y, x1, x2 }).collect()
    }
}

impl Mask {
    /// The mask of the pixels that are `inside`, which is asked about each in turn.
    pub fn from_fn(size: Size, mut inside: impl FnMut(u32, u32) -> bool) -> Self {
        let mut mask = Self::default();
        for y in 0..size.height {
            (0..size.width).filter(|&x| inside(x, y)).for_each(|x| mask.push(y, x..x + 1));
        }
        mask
    }
}

#[cfg(test)]
impl Mask {
    /// The mask as a picture of 32x32, moved by one pixel each way, so that background lies all round it.
    pub(super) fn bitmap(&self) -> image::GrayImage {
        let is_set = |x: u32, y: u32| x > 0 && y > 0 && self.contains(x - 1, y - 1);
        image::GrayImage::from_fn(32, 32, |x, y| [255 * u8::from(is_set(x, y))].into())
    }

    /// Noise of a random density, on a picture of up to 24x24.
    pub(super) fn random(rng: &mut fastrand::Rng) -> (Self, Size) {
        let (size, density) = (Size::new(rng.u32(1..25), rng.u32(1..25)), rng.f32() * 1.2 - 0.1);
        (Self::from_fn(size, |_, _| rng.f32() < density), size)
    }
}

#[cfg(test)]
mod tests {
    use imageproc::region_labelling::{Connectivity, connected_components};

    use super::*;
    use crate::Size;

    #[test]
    fn operations_on_spans_agree_with_those_on_pixels() {
        let mut rng = fastrand::Rng::with_seed(44);
        let by_pixel = |inside: &dyn Fn(u32, u32) -> bool| Mask::from_fn(Size::new(25, 25), inside);
        for _ in 0..200 {
            let [a, b] = [(); 2].map(|()| Mask::random(&mut rng).0);
            assert_eq!(Mask::union([&a, &b]), by_pixel(&|x, y| a.contains(x, y) || b.contains(x, y)));
            assert_eq!(a.intersection(&b), by_pixel(&|x, y| a.contains(x, y) && b.contains(x, y)));

            let window = Window { x: rng.u32(..20), y: rng.u32(..20), size: Size::new(rng.u32(1..9), rng.u32(1..9)) };
            assert_eq!(a.within(window), a.intersection(&Mask::filling(window.rect())));

            let reach = rng.u32(1..4);
            let is_interior = |x: u32, y: u32| {
                x.min(y) >= reach
                    && (x - reach..=x + reach).all(|x| a.contains(x, y))
                    && a.contains(x, y - reach)
                    && a.contains(x, y + reach)
            };
            assert_eq!(a.outline(reach), by_pixel(&|x, y| a.contains(x, y) && !is_interior(x, y)));

            let eroded = imageproc::morphology::erode(&a.bitmap(), imageproc::distance_transform::Norm::L1, 1);
            assert_eq!(a.outline(1), by_pixel(&|x, y| a.contains(x, y) && eroded[(x + 1, y + 1)][0] == 0));

            let labels = connected_components(&a.bitmap(), Connectivity::Four, [0].into());
            let component = |label| by_pixel(&|x, y| labels[(x + 1, y + 1)][0] == label);
            assert_eq!(a.components(), (1..=*labels.iter().max().unwrap()).map(component).collect::<Vec<_>>());
        }
    }
}
