//! One picture of a run: through the pipeline, onto the disk, and into a JSON line.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tokio::task::spawn_blocking;

use super::item::Item;
use super::opened::OpenedItem;
use super::results::Results;
use crate::cli::tally::{Status, error_line};
use crate::error::{Code, Result};
use crate::formats::{self, DatasetEntry, ResultWriter, Written, json_line};
use crate::models::Profile;
use crate::pipeline::{Job, Limits, Needs, Outcome, Patience};
use crate::vision::Fonts;
use crate::warning::Warning;

pub struct Run {
    pub job: Job,
    /// The model as it was when the run began.
    pub profile: Arc<Profile>,
    pub limits: Limits,
    pub patience: Patience,
    pub fonts: Arc<Fonts>,
    pub results: Results,
    pub skip_existing: bool,
    pub has_dataset: bool,
}

/// One picture of the run.
struct Task {
    item: OpenedItem,
    file_id: String,
    image_id: u64,
    started: Instant,
}

pub struct PictureResult {
    pub status: Status,
    pub line: Vec<u8>,
    pub entry: Option<DatasetEntry>,
}

impl Run {
    /// A picture that fails is a line like any other.
    pub async fn picture(self: Arc<Self>, item: Item, image_id: u64) -> Result<PictureResult> {
        let file_id = item.file_id();
        self.attempt(item, file_id.clone(), image_id).await.or_else(|error| {
            Ok(PictureResult { status: Status::Failed, line: error_line(&file_id, &error)?, entry: None })
        })
    }

    async fn attempt(self: &Arc<Self>, item: Item, file_id: String, image_id: u64) -> Result<PictureResult> {
        formats::check_for_pictures(&self.results.options)?;
        let started = Instant::now();
        let run = Arc::clone(self);
        let open = move || -> Result<_> {
            let item = OpenedItem::open(item, run.limits)?;
            let is_done = run.skip_existing && run.results.are_there(&item, &run.profile);
            Ok((item, is_done))
        };
        let (item, is_done) = spawn_blocking(open).await??;
        let task = Arc::new(Task { item, file_id, image_id, started });
        if is_done { self.skip(&task).await } else { self.patience.persist(|| self.segment(&task)).await }
    }

    async fn segment(self: &Arc<Self>, task: &Arc<Task>) -> Result<PictureResult> {
        let options = &self.results.options;
        let mut needs = formats::needs(options);
        needs.masks |= self.has_dataset;
        let outcome = self.job.run(task.item.input()?, needs, &task.image_id.to_string()).await?;
        let entry = self.dataset_entry(task, &outcome).await?;
        let profile = Arc::clone(&outcome.segmentation.profile);

        let writer =
            ResultWriter { options: options.clone(), fonts: Arc::clone(&self.fonts), file_id: task.file_id.clone() };
        let Written { report, file, permit, .. } = writer.write(outcome).await?;
        if let Some(file) = file {
            let run = Arc::clone(self);
            let task = Arc::clone(task);
            spawn_blocking(move || run.results.store(&task.item, &profile, &file)).await??;
        }
        let mut report = report.finish(None, task.started.elapsed());
        if task.item.has_more_piped() {
            let message =
                "more pictures follow in the pipe, and only the first was read; give files, or a video".to_owned();
            tracing::warn!("{message}");
            report.warn(Warning { code: "more_pictures", message });
        }
        let note = self.output_note(task);
        let line = permit.on_worker(move |_| json_line(report, note)).await?;
        Ok(PictureResult { status: Status::Done, line, entry })
    }

    async fn skip(&self, task: &Task) -> Result<PictureResult> {
        // A dataset must be whole, so the model still sees the picture; nothing is drawn or written.
        let entry = || async move {
            let needs = Needs { masks: true, pixels: false };
            let outcome = self.job.run(task.item.input()?, needs, &task.image_id.to_string()).await?;
            self.dataset_entry(task, &outcome).await
        };
        let entry = if self.has_dataset { self.patience.persist(entry).await? } else { None };
        let line =
            json_line(json!({"request_info": {"file_id": task.file_id}, "skipped": true}), self.output_note(task))?;
        Ok(PictureResult { status: Status::Skipped, line, entry })
    }

    async fn dataset_entry(&self, task: &Task, outcome: &Outcome) -> Result<Option<DatasetEntry>> {
        if !self.has_dataset {
            return Ok(None);
        }
        if *outcome.segmentation.profile.names != *self.profile.names {
            let why = "the model's classes have changed since the run began, and a dataset has one list of them";
            return Err(Code::UnsupportedModel.because(why));
        }
        DatasetEntry::new(task.image_id, &task.item.name, outcome).await.map(Some)
    }

    fn output_note(&self, task: &Task) -> serde_json::Value {
        json!({"output": self.results.path(&task.item).map(|path| path.display().to_string())})
    }
}
