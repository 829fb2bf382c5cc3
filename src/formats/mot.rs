//! A video's tracks as MOTChallenge text: `frame, id, left, top, width, height, confidence, -1, -1, -1`.

use seggate_engine::pipeline::TrackedFrame;
use seggate_vision::{TrackBox, TrackBuffer, hindsight};

/// A frame's rows come a few seconds late. By then it is known which tracks were false, and which were only out of sight.
#[derive(Default)]
pub struct Mot(TrackBuffer);

impl Mot {
    pub fn add(&mut self, TrackedFrame { frame, segmentation, .. }: &TrackedFrame) {
        self.0.add(
            frame.index,
            frame.time,
            segmentation.camera(),
            &segmentation.instances,
            segmentation.tracks().unwrap_or_default(),
        );
    }

    pub fn byte_size(&self) -> u64 {
        self.0.byte_size()
    }

    /// The rows that have become certain since the last call.
    pub fn rows(&mut self, has_ended: bool) -> String {
        let mut rows = String::new();
        while let Some(frame) = self.0.next(has_ended) {
            for TrackBox { id, rect, confidence } in hindsight(&frame) {
                let place = format!("{:.2},{:.2},{:.2},{:.2}", rect.x1, rect.y1, rect.width(), rect.height());
                rows += &format!("{},{id},{place},{confidence:.4},-1,-1,-1\n", frame.index + 1);
            }
        }
        rows
    }
}
