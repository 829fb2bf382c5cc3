//! The similarity transform (translation, rotation and uniform scale), which is what a camera's motion does to a
//! distant scene.

use crate::geometry::Rect;

/// `[x, y]` in pixels.
pub type Point = [f32; 2];

/// A translation, a rotation and a uniform scale: maps `[x, y]` to `[a x - b y, b x + a y]` plus a shift in pixels.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Similarity {
    a: f32,
    b: f32,
    shift: Point,
}

impl Default for Similarity {
    fn default() -> Self {
        Self::STILL
    }
}

impl Similarity {
    pub const STILL: Self = Self { a: 1.0, b: 0.0, shift: [0.0; 2] };

    pub fn zoom(scale: f32) -> Self {
        Self { a: scale, ..Self::STILL }
    }

    pub fn shifted(self, [x, y]: Point) -> Self {
        Self { shift: [self.shift[0] + x, self.shift[1] + y], ..self }
    }

    /// The least-squares transform from each pair's first point to its second. Gives `None` if the points determine no
    /// scale, as when they all coincide.
    pub fn between(pairs: &[[Point; 2]]) -> Option<Self> {
        let mean =
            |end: usize| [0, 1].map(|axis| pairs.iter().map(|pair| pair[end][axis]).sum::<f32>() / pairs.len() as f32);
        let (from_mean, to_mean) = (mean(0), mean(1));
        let (mut dot, mut cross, mut spread) = (0.0, 0.0, 0.0);
        for &[from, to] in pairs {
            let ([x, y], [u, v]) = (difference(from, from_mean), difference(to, to_mean));
            dot += x * u + y * v;
            cross += x * v - y * u;
            spread += x * x + y * y;
        }
        let linear = Self { a: dot / spread, b: cross / spread, shift: [0.0; 2] };
        linear.scale().is_normal().then(|| linear.shifted(difference(to_mean, linear.point(from_mean))))
    }

    pub fn scale(self) -> f32 {
        self.a.hypot(self.b)
    }

    pub fn point(self, point: Point) -> Point {
        let [x, y] = self.direction(point);
        [x + self.shift[0], y + self.shift[1]]
    }

    /// Rotates and scales a vector, such as a velocity, without the shift.
    pub fn direction(self, [x, y]: Point) -> Point {
        [self.a * x - self.b * y, self.b * x + self.a * y]
    }

    /// Transforms a box, which stays axis-aligned: its centre moves, and its sides scale.
    pub fn rect(self, rect: Rect) -> Rect {
        if self == Self::STILL {
            return rect;
        }
        let [x, y] = self.point(rect.centre());
        Rect::around(x, y, rect.width() * self.scale(), rect.height() * self.scale())
    }

    pub fn then(self, next: Self) -> Self {
        let [a, b] = next.direction([self.a, self.b]);
        Self { a, b, shift: next.point(self.shift) }
    }

    pub fn inverse(self) -> Self {
        let square = self.a * self.a + self.b * self.b;
        let linear = Self { a: self.a / square, b: -self.b / square, shift: [0.0; 2] };
        linear.shifted(linear.direction(self.shift.map(|shift| -shift)))
    }

    /// Given two transforms from scene space, the transform from the frame of `self` to the frame of `other`.
    pub fn change_to(self, other: Self) -> Self {
        if self == other { Self::STILL } else { self.inverse().then(other) }
    }

    /// The rows of the 2x3 matrix that multiplies `[x, y, 1]`.
    pub fn matrix(self) -> [[f32; 3]; 2] {
        [[self.a, 0.0 - self.b, self.shift[0]], [self.b, self.a, self.shift[1]]]
    }
}

pub fn difference([x, y]: Point, [from_x, from_y]: Point) -> Point {
    [x - from_x, y - from_y]
}

pub fn distance(one: Point, other: Point) -> f32 {
    let [x, y] = difference(one, other);
    (x * x + y * y).sqrt()
}
