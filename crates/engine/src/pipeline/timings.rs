//! How long a picture's stages take.

use std::iter::Sum;
use std::ops::Add;
use std::time::{Duration, Instant};

use seggate_vision::error::Result;

/// The time spent in each stage, added up over a picture's windows.
#[derive(Clone, Copy, Default)]
pub struct Timings {
    /// The time from the picture's arrival to its admission.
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
