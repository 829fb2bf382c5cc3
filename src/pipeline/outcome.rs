//! What comes out of the pipeline for one picture.

use std::time::Duration;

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
}

pub struct Instance {
    pub class_id: usize,
    pub class_name: String,
    pub confidence: f32,
    /// In pixels of the upright picture.
    pub rect: Rect,
    pub mask: Shape,
}

/// A mask in each form that the options need; the other forms stay empty.
#[derive(Default)]
pub struct Shape {
    pub area: u64,
    pub rle: String,
    pub polygons: Vec<Polygon>,
}

pub enum Rendered {
    Nothing,
    Encoded(Vec<u8>),
    /// Under the outputs folder.
    Stored(Name),
}

#[derive(Clone, Copy, Default)]
pub struct Timings {
    pub decode: Duration,
    pub preprocess: Duration,
    pub inference: Duration,
    pub postprocess: Duration,
    pub render: Duration,
}
