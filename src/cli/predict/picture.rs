//! One picture of a run: through the pipeline, onto the disk, and into a JSON line.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::item::{Item, OpenedItem};
use crate::error::Result;
use crate::formats::{self, DatasetEntry, ErrorBody, ResultFile, ResultWriter, Written, to_json};
use crate::options::Options;
use crate::pipeline::{Job, Needs};
use crate::storage::{Outputs, RelativePath};
use crate::vision::Fonts;

pub struct Run {
    pub job: Job,
    pub options: Options,
    pub fonts: Arc<Fonts>,
    pub outputs: Outputs,
    pub skip_existing: bool,
    pub has_dataset: bool,
}

pub enum Status {
    Done,
    Skipped,
    Failed,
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
            let line = line(json!({"request_info": {"file_id": file_id}}), ErrorBody::from(&error))?;
            Ok(PictureResult { status: Status::Failed, line, entry: None })
        })
    }

    async fn attempt(self: Arc<Self>, item: Item, file_id: String, image_id: u64) -> Result<PictureResult> {
        let started = Instant::now();
        let OpenedItem { input, name, stem } = spawn_blocking(|| item.open()).await??;
        let output = formats::suffix(&self.options).map(|suffix| stem.with_suffix(suffix));
        let output_path = output.as_ref().map(|output| self.outputs.path_of(output));
        let note = json!({"output": output_path.as_ref().map(|path| path.display().to_string())});
        let request_id = image_id.to_string();

        if self.skip_existing && output_path.is_some_and(|path| path.is_file()) {
            let mut entry = None;
            // A dataset must be whole, so the model still sees the picture; nothing is drawn or written.
            if self.has_dataset {
                let outcome = self.job.run(input, Needs { masks: true, pixels: false }, &request_id).await?;
                entry = Some(DatasetEntry::new(image_id, &name, &outcome).await?);
            }
            let line = line(json!({"request_info": {"file_id": file_id}, "skipped": true}), note)?;
            return Ok(PictureResult { status: Status::Skipped, line, entry });
        }

        let mut needs = formats::needs(&self.options);
        needs.masks |= self.has_dataset;
        let outcome = self.job.run(input, needs, &request_id).await?;
        let entry = if self.has_dataset { Some(DatasetEntry::new(image_id, &name, &outcome).await?) } else { None };
        let writer = ResultWriter { options: self.options.clone(), fonts: Arc::clone(&self.fonts), file_id };
        let Written { report, file, permit, .. } = writer.write(outcome).await?;
        if let Some((file, output)) = file.zip(output) {
            spawn_blocking(move || self.store(&file, &stem, &output)).await??;
        }
        let line = permit.on_worker(move |_| line(report.finish(None, started.elapsed()), note)).await?;
        Ok(PictureResult { status: Status::Done, line, entry })
    }

    fn store(&self, file: &ResultFile, stem: &RelativePath, output: &RelativePath) -> Result<()> {
        match file {
            ResultFile::Pair(pair) => self.outputs.write_pair(stem, pair).map(drop),
            ResultFile::Document(document) => self.outputs.write(&[(output, &document.bytes)]),
        }
    }
}

/// The fields of both, as one object on one line.
fn line(first: impl Serialize, second: impl Serialize) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Both<A, B> {
        #[serde(flatten)]
        first: A,
        #[serde(flatten)]
        second: B,
    }
    let mut line = to_json(&Both { first, second })?;
    line.push(b'\n');
    Ok(line)
}
