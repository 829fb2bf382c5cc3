//! A mask as runs of pixels, so that work on it follows its outline rather than its area.

use std::collections::BTreeMap;
use std::ops::Range;

use super::geometry::Rect;

/// The pixels `x1..x2` of row `y`, in source space.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub y: u32,
    pub x1: u32,
    pub x2: u32,
}

/// Spans in reading order. None is empty, and none touches another in its row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mask(Vec<Span>);

impl Mask {
    pub(super) fn filling(rect: Rect) -> Self {
        let (columns, rows) = rect.pixels();
        let mut mask = Self::default();
        rows.for_each(|y| mask.push(y, columns.clone()));
        mask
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

    /// The memory that its spans take.
    pub fn byte_size(&self) -> u64 {
        size_of_val(self.spans()) as u64
    }

    pub(super) fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The smallest box around its pixels; `None` if it has none.
    pub(super) fn bounds(&self) -> Option<Rect> {
        let rect = |&Span { y, x1, x2 }: &Span| Rect { x1: x1 as f32, y1: y as f32, x2: x2 as f32, y2: (y + 1) as f32 };
        self.0.iter().map(rect).reduce(Rect::union)
    }

    pub fn area(&self) -> u64 {
        self.0.iter().map(|span| u64::from(span.x2 - span.x1)).sum()
    }

    pub(super) fn contains(&self, x: u32, y: u32) -> bool {
        let next = self.0.partition_point(|span| (span.y, span.x2) <= (y, x));
        self.0.get(next).is_some_and(|span| span.y == y && span.x1 <= x)
    }

    /// The pieces whose pixels hang together by their sides, topmost first.
    pub(super) fn parts(&self) -> Vec<Mask> {
        // Each span leads, perhaps through others, to the first span of its part.
        let mut leader: Vec<usize> = (0..self.0.len()).collect();
        let first_of = |leader: &mut [usize], mut span: usize| {
            while leader[span] != span {
                leader[span] = leader[leader[span]];
                span = leader[span];
            }
            span
        };
        for (index, span) in self.0.iter().enumerate() {
            let start = self.0.partition_point(|above| (above.y + 1, above.x2) <= (span.y, span.x1));
            for above in (start..index).take_while(|&above| self.0[above].y + 1 == span.y && self.0[above].x1 < span.x2)
            {
                let (one, other) = (first_of(&mut leader, above), first_of(&mut leader, index));
                leader[one.max(other)] = one.min(other);
            }
        }
        let mut parts: BTreeMap<usize, Mask> = BTreeMap::new();
        for (index, &span) in self.0.iter().enumerate() {
            parts.entry(first_of(&mut leader, index)).or_default().0.push(span);
        }
        parts.into_values().collect()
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

#[cfg(test)]
impl Mask {
    pub(super) fn from_fn(size: super::Size, mut inside: impl FnMut(u32, u32) -> bool) -> Self {
        let mut mask = Self::default();
        for y in 0..size.height {
            (0..size.width).filter(|&x| inside(x, y)).for_each(|x| mask.push(y, x..x + 1));
        }
        mask
    }

    /// Noise of a random density, on a picture of up to 24x24.
    pub(super) fn random(rng: &mut fastrand::Rng) -> (Self, super::Size) {
        let (size, density) = (super::Size::new(rng.u32(1..25), rng.u32(1..25)), rng.f32() * 1.2 - 0.1);
        (Self::from_fn(size, |_, _| rng.f32() < density), size)
    }
}
