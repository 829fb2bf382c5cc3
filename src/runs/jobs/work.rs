//! A job's work: one file's run, with its progress and its results in the job's record.

use seggate_engine::options::Options;
use seggate_vision::error::{Error, Result};
use serde_json::{Value, json};

use super::queue::Progress;
use crate::runs::file_run::{FileRun, Observer, Purpose, Summary, Workload};
use crate::runs::source_file::SourceFile;
use crate::runs::tools::Tools;
use crate::runs::video::{FrameSink, PaintedFrame};
use crate::storage::{ResultStore, Stored};

pub struct Work {
    pub tools: Tools,
    pub options: Options,
    pub request_id: String,
    pub store: ResultStore,
    pub progress: Progress,
}

impl Work {
    pub async fn run(self, mut source: SourceFile) -> Result<()> {
        let Self { tools, options, request_id, mut store, mut progress } = self;
        let slot = tools.segmenter.background_slot().await?;
        let run = FileRun { tools: &tools, options: &options, request_id: &request_id, purpose: Purpose::Job };
        let summary = run.run_file(&mut source, slot, &mut store, &mut progress).await?;
        let Stored(files) = store.commit().await?;

        let mut record = progress.0.lock();
        let files = files
            .into_iter()
            .filter_map(|(role, name)| Some((role.url_field()?.into(), name.path().display().to_string())));
        record.files.extend(files);
        record.facts.extend(facts(&summary).into_iter().map(|(name, fact)| (name.into(), fact)));
        Ok(())
    }
}

/// What a finished job has to say besides its files.
fn facts(summary: &Summary) -> Vec<(&'static str, Value)> {
    let mut facts = Vec::new();
    match summary {
        Summary::Picture(_) => {}
        Summary::Raster { features, .. } => facts.push(("features", json!(features))),
        Summary::Video(video) => {
            facts.push(("frames", json!(video.frames)));
            facts.extend(video.counted.as_ref().map(|counted| ("counts", json!(counted.counts))));
        }
    }
    facts.extend((!summary.warnings().is_empty()).then(|| ("warnings", json!(summary.warnings()))));
    facts
}

impl FrameSink for Progress {
    type Error = Error;

    async fn frame(&mut self, _: PaintedFrame) -> Result<()> {
        Ok(())
    }
}

impl Observer for Progress {
    async fn begin(&mut self, workload: Workload) -> Result<()> {
        let mut record = self.0.lock();
        record.done = 0;
        record.total = match workload {
            Workload::Picture => Some(1),
            Workload::Raster { bands } => Some(bands as u64),
            Workload::Video { frames, .. } => frames,
        };
        Ok(())
    }

    /// A video's total is an estimate, so it may have to grow.
    fn advance(&mut self) {
        let mut record = self.0.lock();
        record.done += 1;
        record.total = record.total.map(|total| total.max(record.done));
    }
}
