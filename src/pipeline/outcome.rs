//! What comes out of the pipeline for one picture.

use std::iter::Sum;
use std::ops::Add;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::permit::Permit;
use crate::error::Result;
use crate::models::Profile;
use crate::vision::{Instance, Picture, Size, TrackRef};
use crate::warning::Warning;

pub struct Outcome {
    pub segmentation: Arc<Segmentation>,
    /// The picture is kept only if its pixels are needed.
    pub picture: Option<Picture>,
    pub timings: Timings,
    /// Whatever is made of the outcome is made under this permit.
    pub permit: Arc<Permit>,
}

/// What a model found in a picture.
#[derive(Clone)]
pub struct Segmentation {
    pub model: String,
    /// The version that answered; empty if the server does not say.
    pub version: String,
    pub profile: Arc<Profile>,
    /// The size of the upright picture.
    pub size: Size,
    /// How many tiles the model was shown besides the whole picture.
    pub tiles: usize,
    /// The best confidence comes first.
    pub instances: Vec<Instance>,
    /// In a video, the track of each instance.
    pub tracks: Option<Vec<TrackRef>>,
    /// Whether a cap dropped instances that passed the threshold.
    pub truncated: bool,
    pub warnings: Vec<Warning>,
}

/// The time spent in each stage, added up over a picture's windows.
#[derive(Clone, Copy, Default)]
pub struct Timings {
    /// This runs from the picture's arrival to its admission.
    pub queue: Duration,
    pub decode: Duration,
    pub preprocess: Duration,
    pub inference: Duration,
    pub postprocess: Duration,
    pub render: Duration,
}

impl Timings {
    pub fn by_name(self) -> [(&'static str, Duration); 6] {
        [
            ("queue", self.queue),
            ("decode", self.decode),
            ("preprocess", self.preprocess),
            ("inference", self.inference),
            ("postprocess", self.postprocess),
            ("render", self.render),
        ]
    }
}

impl Add for Timings {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            queue: self.queue + other.queue,
            decode: self.decode + other.decode,
            preprocess: self.preprocess + other.preprocess,
            inference: self.inference + other.inference,
            postprocess: self.postprocess + other.postprocess,
            render: self.render + other.render,
        }
    }
}

impl Sum for Timings {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), Add::add)
    }
}

/// The result of `work`, and how long it took.
pub fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let started = Instant::now();
    work().map(|result| (result, started.elapsed()))
}
