//! A job's work: one file's run, with its progress and its results in the job's record.

use std::sync::Arc;

use seggate_engine::pipeline::LongRunSlot;
use seggate_vision::error::{Error, Result};
use serde_json::{Value, json};

use super::order::{Input, Order};
use super::record::Progress;
use crate::fetch::{Downloads, parse_url};
use crate::runs::file_run::{FileRun, Observer, Purpose, Summary, Workload};
use crate::runs::source_file::{SourceFile, check_length};
use crate::runs::tools::Tools;
use crate::runs::video::{FrameSink, PaintedFrame};
use crate::storage::{Inputs, Location, RelativePath, ResultStore, Stored};

/// What a gateway runs its jobs with.
pub struct Workshop {
    pub tools: Tools,
    pub inputs: Inputs,
    pub downloads: Arc<Downloads>,
    /// The limit for a copy in the temporary folder. Each running job may have one, whatever other clients have there.
    pub max_video_bytes: u64,
}

impl Workshop {
    /// `upload` is where the order's upload is kept, if it has one. Gives the bytes of the results.
    pub(super) async fn run(
        &self,
        order: &Order,
        upload: Location,
        slot: LongRunSlot,
        mut store: ResultStore,
        mut progress: Progress,
    ) -> Result<u64> {
        let options = order.options(&self.tools.segmenter.catalog)?;
        let mut source = self.source(order, upload).await?;
        let run =
            FileRun { tools: &self.tools, options: &options, request_id: &order.request_id, purpose: Purpose::Job };
        let summary = run.run_file(&mut source, slot, &mut store, &mut progress).await?;
        let bytes = store.byte_size()?;
        let Stored(files) = store.commit().await?;

        let mut record = progress.0.lock();
        let files = files
            .into_iter()
            .filter_map(|(role, name)| Some((role.url_field()?.into(), name.path().display().to_string())));
        record.files.extend(files);
        record.facts.extend(facts(&summary).into_iter().map(|(name, fact)| (name.into(), fact)));
        Ok(bytes)
    }

    async fn source(&self, order: &Order, upload: Location) -> Result<SourceFile> {
        let limit = self.max_video_bytes;
        let admit = move |length| check_length(length, limit);
        let (location, copy) = match &order.input {
            Input::Upload => (upload, None),
            Input::FileId => {
                let name = RelativePath::new(&order.file_id)?;
                self.inputs.open(&name).await?;
                (self.inputs.location_of(&name), None)
            }
            Input::Url(url) => {
                let url = parse_url(url)?;
                self.downloads.check(&url)?;
                let copy = self.downloads.fetch_to_disk(url, admit).await?;
                (Location::on_disk(copy.path()), Some(copy))
            }
        };
        Ok(SourceFile { file_id: order.file_id.clone(), location, kind: None, copy, admit_copy: Box::new(admit) })
    }

    pub(super) fn count_job(&self, outcome: &'static str) {
        self.tools.meter.iter().for_each(|meter| meter.observe_job(outcome));
    }
}

/// What a finished job has to say besides its files.
fn facts(summary: &Summary) -> Vec<(&'static str, Value)> {
    let mut facts = vec![("revision", json!(summary.revision()))];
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
