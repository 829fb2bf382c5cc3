//! What the counter is given for each frame.

use crate::camera::FigurePose;
use crate::geometry::{Rect, Size};
use crate::instance::Instance;
use crate::tracking::TrackRef;

/// One frame of the video.
#[derive(Clone, Copy)]
pub struct CountedFrame {
    pub index: u64,
    /// In seconds.
    pub time: f64,
    /// How many outages a live stream has had before this frame. No track lasts through one.
    pub outages: u64,
    pub size: Size,
    pub figures: FigurePose,
}

/// One detection of a track, in one frame.
#[derive(Clone, Copy)]
pub struct Observation {
    pub track: TrackRef,
    /// The box, in the frame's source space.
    pub rect: Rect,
    pub class_id: usize,
    pub confidence: f32,
    /// False for a detection that is too weak, or of a class that is not asked for. Such a detection only shows where
    /// the track is.
    pub is_reported: bool,
}

impl Observation {
    pub fn of(&Instance { rect, class_id, confidence, .. }: &Instance, track: TrackRef, is_reported: bool) -> Self {
        Self { track, rect, class_id, confidence, is_reported }
    }
}
