//! Measures whether the view moves one way, or back and forth.

use super::similarity::{Similarity, difference};
use crate::geometry::Size;

/// A step that differs from the step before by this share of the diagonal is a jolt, as belts and vehicles make none.
const JOLT: f32 = 0.035;
/// A motion goes back and forth if its [`Movement::steadiness`] is below the first of these. After a drift, it must be
/// below the second.
const BACK_AND_FORTH: f32 = 0.5;
const CLEARLY_BACK_AND_FORTH: f32 = 0.25;
/// The steadiness below which a motion is no longer that of a belt alone.
const WAVERING: f32 = 0.8;
/// Fewer steps than this may go back and forth by chance, as when a camera vibrates over a belt.
const MIN_STEPS: u32 = 12;

/// How far the frame's top left and bottom right corners move, in x and y. Its length is their root mean square
/// distance, as a share of the diagonal. Unlike the shift of the centre, it also shows a zoom or a turn.
#[derive(Clone, Copy, Default)]
pub struct Displacement([f32; 4]);

/// The steps that the view has made, from frame to frame. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub struct Movement {
    pub first_time: f64,
    pub last_time: f64,
    steps: u32,
    /// The sum of the steps, each scaled to the length 1.
    directions: Displacement,
    last_step: Displacement,
    /// Whether the latest step was a jolt.
    is_jolt: bool,
    /// Whether the steps have ever strayed from one direction.
    has_wavered: bool,
}

impl Movement {
    pub fn starting_at(time: f64) -> Self {
        Self { first_time: time, last_time: time, ..Self::default() }
    }

    pub fn add(&mut self, time: f64, step: Displacement) {
        self.is_jolt = step.plus(-1.0, self.last_step).length() > JOLT;
        self.directions = self.directions.plus(1.0 / step.length().max(f32::EPSILON), step);
        self.steps = self.steps.saturating_add(1);
        self.has_wavered |= self.steadiness() < WAVERING;
        (self.last_time, self.last_step) = (time, step);
    }

    pub fn seconds(&self) -> f64 {
        self.last_time - self.first_time
    }

    /// 1 if all steps go the same way, and near 0 if as many go back as forth.
    fn steadiness(&self) -> f32 {
        self.directions.length() / self.steps.max(1) as f32
    }

    /// An early guess, which only decides where lines and zones are drawn until the movement is judged.
    pub fn looks_like_shake(&self) -> bool {
        self.has_wavered || self.is_jolt
    }

    pub fn turns_back(&self) -> bool {
        self.steadiness() < BACK_AND_FORTH
    }

    pub fn has_many_steps(&self) -> bool {
        self.steps >= MIN_STEPS
    }

    pub fn is_clearly_shake(&self) -> bool {
        self.has_many_steps() && self.steadiness() < CLEARLY_BACK_AND_FORTH
    }
}

impl Displacement {
    pub fn between(from: Similarity, to: Similarity, frame: Size) -> Self {
        let [width, height] = [frame.width as f32, frame.height as f32];
        let [[x1, y1], [x2, y2]] =
            [[0.0, 0.0], [width, height]].map(|corner| difference(to.point(corner), from.point(corner)));
        Self([x1, y1, x2, y2].map(|pixels| pixels / (width.hypot(height) * 2f32.sqrt())))
    }

    fn plus(self, weight: f32, other: Self) -> Self {
        Self(std::array::from_fn(|axis| self.0[axis] + weight * other.0[axis]))
    }

    pub fn length(self) -> f32 {
        self.0.iter().map(|part| part * part).sum::<f32>().sqrt()
    }
}
