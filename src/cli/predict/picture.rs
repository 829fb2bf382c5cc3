//! One picture of a run: through the pipeline, onto the disk, and into a JSON line.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use tokio::task::{block_in_place, spawn_blocking};

use super::item::Item;
use super::opened::OpenedItem;
use super::results::Results;
use crate::cli::tally::{Status, error_line};
use crate::error::{Code, Result};
use crate::formats::{self, CocoMasks, DatasetEntry, ResultWriter, Sample, Written, YoloDataset, json_line};
use crate::models::Profile;
use crate::pipeline::{Job, Limits, Needs, Outcome, Patience, unreadable};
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
    /// The form of the masks, if there is a COCO dataset.
    pub coco_masks: Option<CocoMasks>,
    pub yolo_dataset: Option<YoloDataset>,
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
    pub fn has_dataset(&self) -> bool {
        self.coco_masks.is_some() || self.yolo_dataset.is_some()
    }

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
        let (outcome, entry) = self.label(task, formats::needs(options)).await?;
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
        let entry = || async { Ok(self.label(task, Needs { masks: false, pixels: false }).await?.1) };
        let entry = if self.has_dataset() { self.patience.persist(entry).await? } else { None };
        let line =
            json_line(json!({"request_info": {"file_id": task.file_id}, "skipped": true}), self.output_note(task))?;
        Ok(PictureResult { status: Status::Skipped, line, entry })
    }

    /// Runs the model, and adds what it finds to the YOLO dataset. The COCO dataset takes its entries in order, later.
    async fn label(&self, task: &Task, mut needs: Needs) -> Result<(Outcome, Option<DatasetEntry>)> {
        needs.masks |= self.has_dataset();
        needs.pixels |= self.yolo_dataset.is_some();
        let outcome = self.job.run(task.item.input()?, needs, &task.image_id.to_string()).await?;
        if self.has_dataset() && *outcome.segmentation.profile.names != *self.profile.names {
            let why = "the model's classes have changed since the run began, and a dataset has one list of them";
            return Err(Code::UnsupportedModel.because(why));
        }
        if let Some(dataset) = &self.yolo_dataset {
            let jpeg = block_in_place(|| task.item.jpeg()).map_err(unreadable)?;
            let sample = Sample::new(&outcome, jpeg, self.results.options.simplify).await?;
            let recipe = self.results.recipe(&task.item.sha256, &outcome.segmentation.profile);
            block_in_place(|| dataset.add(task.image_id, &task.item.stem, &sample, &recipe))?;
        }
        let Some(masks) = self.coco_masks else { return Ok((outcome, None)) };
        let entry = DatasetEntry::new(task.image_id, &task.item.name, &outcome, masks).await?;
        Ok((outcome, Some(entry)))
    }

    fn output_note(&self, task: &Task) -> serde_json::Value {
        json!({"output": self.results.path(&task.item).map(|path| path.display().to_string())})
    }
}
