//! A mask as runs of pixels, so that work on it follows its outline rather than its area.

use std::ops::Range;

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
    /// Adds pixels that come after all earlier ones in reading order.
    pub(super) fn push(&mut self, y: u32, columns: Range<u32>) {
        match self.0.last_mut() {
            _ if columns.is_empty() => {}
            Some(last) if last.y == y && last.x2 == columns.start => last.x2 = columns.end,
            _ => self.0.push(Span { y, x1: columns.start, x2: columns.end }),
        }
    }

    pub(super) fn spans(&self) -> &[Span] {
        &self.0
    }

    pub fn area(&self) -> u64 {
        self.0.iter().map(|span| u64::from(span.x2 - span.x1)).sum()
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

    pub(super) fn contains(&self, x: u32, y: u32) -> bool {
        self.0.iter().any(|span| span.y == y && (span.x1..span.x2).contains(&x))
    }
}
