//! What comes out of the pipeline for one picture.

use std::fmt::Write;
use std::time::Duration;

use crate::storage::Name;
use crate::vision::{Rect, Size};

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
    pub mask: Option<Shape>,
}

/// A mask in the form that was asked for.
pub struct Shape {
    pub area: u64,
    pub rle: String,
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

impl Outcome {
    /// The text of `-seg.txt`: `class cx cy w h confidence` on each line, as shares of the picture's sides.
    pub fn box_lines(&self) -> String {
        let (across, down) = (self.size.width as f32, self.size.height as f32);
        self.instances.iter().fold(String::new(), |mut lines, Instance { class_id, confidence, rect, .. }| {
            let (cx, cy) = ((rect.x1 + rect.x2) / 2.0 / across, (rect.y1 + rect.y2) / 2.0 / down);
            let (width, height) = (rect.width() / across, rect.height() / down);
            let _ = writeln!(lines, "{class_id} {cx:.6} {cy:.6} {width:.6} {height:.6} {confidence:.6}");
            lines
        })
    }
}
