//! Where a box will be: a Kalman filter with a constant velocity.

use crate::camera::{Similarity, distance};
use crate::geometry::Rect;

/// The noises are ByteTrack's, which are shares of the box's size for each frame at this rate.
const FRAMES_A_SECOND: f32 = 30.0;
const POSITION_NOISE: f32 = 1.0 / 20.0;
const VELOCITY_NOISE: f32 = 1.0 / 160.0;
/// The variance of a detected box grows by this factor for each unit that its confidence lacks of 1.
const DOUBT: f32 = 8.0;

/// The centre's x and y, the width and the height. Their noises are independent, so each has a filter of its own.
#[derive(Clone, Copy)]
pub struct Motion([Coordinate; 4]);

/// In pixels, and pixels a frame.
#[derive(Clone, Copy)]
struct Coordinate {
    position: f32,
    velocity: f32,
    position_variance: f32,
    covariance: f32,
    velocity_variance: f32,
}

impl Motion {
    pub fn new(rect: Rect) -> Self {
        let size = longer_side(rect);
        Self(coordinates(rect).map(|position| Coordinate {
            position,
            velocity: 0.0,
            position_variance: (2.0 * POSITION_NOISE * size).powi(2),
            covariance: 0.0,
            velocity_variance: (10.0 * VELOCITY_NOISE * size).powi(2),
        }))
    }

    /// A box that has come from `before` in so many seconds, and goes on at that velocity with its present size.
    pub fn between(before: Rect, now: Rect, seconds: f32) -> Self {
        let mut motion = Self::new(now);
        let frames = seconds * FRAMES_A_SECOND;
        for (coordinate, start) in motion.0.iter_mut().zip(before.centre()).filter(|_| frames > 0.0) {
            coordinate.velocity = (coordinate.position - start) / frames;
        }
        motion
    }

    pub fn rect(&self) -> Rect {
        let [x, y, width, height] = self.0.map(|coordinate| coordinate.position);
        Rect::around(x, y, width.max(1.0), height.max(1.0))
    }

    pub fn advance(&mut self, seconds: f32) {
        let frames = seconds * FRAMES_A_SECOND;
        let size = longer_side(self.rect());
        for coordinate in &mut self.0 {
            let Coordinate { velocity, covariance, velocity_variance, .. } = *coordinate;
            coordinate.position += frames * velocity;
            coordinate.position_variance +=
                frames * (2.0 * covariance + frames * velocity_variance + (POSITION_NOISE * size).powi(2));
            coordinate.covariance += frames * velocity_variance;
            coordinate.velocity_variance += frames * (VELOCITY_NOISE * size).powi(2);
        }
    }

    /// Moves the box with the view, so that it stays where it is in the scene.
    pub fn follow_camera(&mut self, change: Similarity) {
        let [x, y, width, height] = &mut self.0;
        [x.position, y.position] = change.point([x.position, y.position]);
        [x.velocity, y.velocity] = change.direction([x.velocity, y.velocity]);
        for side in [width, height] {
            side.position *= change.scale();
            side.velocity *= change.scale();
        }
    }

    /// A box shrinks as its object is hidden. That must not go on while the object is out of sight.
    pub fn keep_size(&mut self) {
        self.0[2..].iter_mut().for_each(|side| side.velocity = 0.0);
    }

    pub fn correct(&mut self, seen: Rect, confidence: f32) {
        let doubt = 1.0 + DOUBT * (1.0 - confidence).clamp(0.0, 1.0);
        let noise = doubt * (POSITION_NOISE * longer_side(self.rect())).powi(2);
        for (coordinate, measured) in self.0.iter_mut().zip(coordinates(seen)) {
            let Coordinate { position, position_variance, covariance, .. } = *coordinate;
            let position_gain = position_variance / (position_variance + noise);
            let velocity_gain = covariance / (position_variance + noise);
            coordinate.position += position_gain * (measured - position);
            coordinate.velocity += velocity_gain * (measured - position);
            coordinate.position_variance *= 1.0 - position_gain;
            coordinate.covariance *= 1.0 - position_gain;
            coordinate.velocity_variance -= velocity_gain * covariance;
        }
    }
}

fn coordinates(rect: Rect) -> [f32; 4] {
    let [x, y] = rect.centre();
    [x, y, rect.width(), rect.height()]
}

pub fn longer_side(rect: Rect) -> f32 {
    rect.width().max(rect.height())
}

/// The distance between two boxes' centres, in units of their longest side.
pub fn separation(one: Rect, other: Rect) -> f32 {
    distance(one.centre(), other.centre()) / longer_side(one).max(longer_side(other))
}
