//! The redacted copy of a TIFF of several pages. It grows on disk, and takes its name only if every page is hidden.

use std::fs::File;

use seggate_vision::codec::{TiffPage, TiffWriter};
use seggate_vision::error::Result;
use seggate_vision::warning::{self, Warning};

use crate::storage::{Draft, Outputs, RelativePath};

pub struct RedactedPage {
    pub page: TiffPage,
    pub detections: usize,
    pub warnings: Vec<Warning>,
}

pub struct Document {
    writer: TiffWriter<File>,
    pub draft: Draft,
    /// These are of all pages so far.
    pub detections: usize,
    pub warnings: Vec<Warning>,
}

impl Document {
    /// This blocks.
    pub fn create(outputs: &Outputs, name: &RelativePath) -> Result<Self> {
        let draft = outputs.draft(name)?;
        let file = File::options().write(true).open(draft.path()).map_err(Outputs::unwritable)?;
        Ok(Self { writer: TiffWriter::new(file)?, draft, detections: 0, warnings: Vec::new() })
    }

    /// This blocks.
    pub fn with(mut self, RedactedPage { page, detections, warnings }: RedactedPage) -> Result<Self> {
        self.writer.add(&page)?;
        self.detections += detections;
        warning::add_new(&mut self.warnings, warnings);
        Ok(self)
    }
}
