//! The frames of a hidden video that go in the report.

use seggate_engine::pipeline::TrackedFrame;
use seggate_vision::error::{Error, Result};
use tokio::task::block_in_place;

use super::report::{Card, Doubt, Report};
use crate::runs::file_run::Observer;
use crate::runs::video::{FrameSink, PaintedFrame};
use crate::storage::RelativePath;

/// Keeps the most doubtful frame of each second of a video.
pub struct DoubtfulFrames<'a> {
    name: &'a RelativePath,
    /// Without one, nothing is kept.
    report: Option<Report>,
    worst_of_second: Option<(Card, TrackedFrame)>,
}

impl<'a> DoubtfulFrames<'a> {
    pub fn new(name: &'a RelativePath, are_wanted: bool) -> Self {
        Self { name, report: are_wanted.then(Report::default), worst_of_second: None }
    }

    pub fn finish(mut self) -> Result<Report> {
        self.end_second().map(|()| self.report.unwrap_or_default())
    }

    fn end_second(&mut self) -> Result<()> {
        if let Some((report, (card, tracked))) = self.report.as_mut().zip(self.worst_of_second.take()) {
            report.extend([block_in_place(|| card.showing(&tracked.frame.pixels.picture(), &tracked.segmentation))?]);
        }
        Ok(())
    }
}

impl FrameSink for DoubtfulFrames<'_> {
    type Error = Error;

    async fn frame(&mut self, PaintedFrame { tracked, has_gaps, .. }: PaintedFrame) -> Result<()> {
        if self.report.is_none() {
            return Ok(());
        }
        let time = tracked.frame.time;
        if self.worst_of_second.as_ref().is_some_and(|(_, worst)| worst.frame.time.floor() < time.floor()) {
            self.end_second()?;
        }
        let mut card = Card::new(format!("{} at {time:.2} s", self.name.path().display()), &tracked.segmentation);
        if has_gaps {
            card.doubt = card.doubt.max(Doubt::Gaps);
            card.note += "; more is hidden where it saw something only before or after";
        }
        if self.worst_of_second.as_ref().is_none_or(|(worst, _)| card.doubt > worst.doubt) {
            self.worst_of_second = Some((card, tracked));
        }
        Ok(())
    }
}

impl Observer for DoubtfulFrames<'_> {}
