//! What comes out of the pipeline for one picture.

use std::time::Duration;

use super::Hold;
use crate::storage::Name;
use crate::vision::{Polygon, Rect, Size};

pub struct Outcome {
    pub model: String,
    pub version: String,
    /// Of the upright picture.
    pub size: Size,
    /// Best first.
    pub instances: Vec<Instance>,
    pub truncated: bool,
    pub picture: Rendered,
    pub timings: Timings,
    /// Counts masks that outgrew what was set aside for the picture.
    pub(super) _mask_memory: Hold,
}

pub struct Instance {
    pub class_id: usize,
    pub class_name: String,
    pub confidence: f32,
    /// In pixels of the upright picture.
    pub rect: Rect,
    /// `None` if the options need none, or the model only detects.
    pub mask: Option<Shape>,
}

/// A mask in each form that the options need; the other forms stay empty.
pub struct Shape {
    pub area: u64,
    pub rle: String,
    pub polygons: Vec<Polygon>,
}

impl Shape {
    /// In bytes, together with the text that it becomes.
    pub(super) fn memory(&self) -> u64 {
        let rings: usize = self.polygons.iter().flatten().map(|ring| 64 + 32 * ring.len()).sum();
        (3 * self.rle.len() + rings) as u64
    }
}

#[derive(Default)]
pub enum Rendered {
    #[default]
    Nothing,
    Encoded(Vec<u8>),
    /// Under the outputs folder.
    Stored(Name),
}

#[derive(Clone, Copy, Default)]
pub struct Timings {
    /// From the pipeline's door to the start of the work.
    pub queue: Duration,
    pub decode: Duration,
    pub preprocess: Duration,
    pub inference: Duration,
    pub postprocess: Duration,
    pub render: Duration,
}

impl Timings {
    pub fn by_name(self) -> [(&'static str, Duration); 6] {
        let Self { queue, decode, preprocess, inference, postprocess, render } = self;
        [
            ("queue", queue),
            ("decode", decode),
            ("preprocess", preprocess),
            ("inference", inference),
            ("postprocess", postprocess),
            ("render", render),
        ]
    }
}
