//! One picture of a run: through the pipeline, onto the disk, and into a JSON line.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::dataset::Entry;
use super::item::{Item, Opened};
use crate::error::Result;
use crate::http::{Document, ErrorBody, Report, to_json};
use crate::pipeline::{Delivery, Format, Options, Outcome, PNG_SUFFIX, Pipeline, Rendered, store_pair};
use crate::storage::{Name, Outputs};

pub struct Run {
    pub pipeline: Arc<Pipeline>,
    pub options: Options,
    pub outputs: Outputs,
    pub skip_existing: bool,
}

pub enum Status {
    Done,
    Skipped,
    Failed,
}

pub struct Finished {
    pub status: Status,
    pub line: Vec<u8>,
    pub entry: Option<Entry>,
}

/// What follows the stem in the name of a picture's result; `None` if nothing is stored.
pub fn suffix(options: &Options) -> Option<&'static str> {
    match options.format {
        Format::Json => options.stores().then_some(PNG_SUFFIX),
        Format::Png => Some(PNG_SUFFIX),
        Format::Jpeg => Some("-seg.jpg"),
        // YOLO's tools look for labels under the picture's own stem.
        Format::Yolo => Some(".txt"),
        Format::Coco => Some("-seg.json"),
    }
}

impl Run {
    /// A picture that fails is a line like any other.
    pub async fn picture(self: Arc<Self>, item: Item, image_id: u64) -> Result<Finished> {
        let file_id = item.file_id();
        self.attempt(item, file_id.clone(), image_id).await.or_else(|error| {
            let line = line(json!({"request_info": {"file_id": file_id}}), ErrorBody::from(&error))?;
            Ok(Finished { status: Status::Failed, line, entry: None })
        })
    }

    async fn attempt(self: Arc<Self>, item: Item, file_id: String, image_id: u64) -> Result<Finished> {
        let started = Instant::now();
        let Opened { source, name, stem } = spawn_blocking(|| item.open()).await??;
        let output = suffix(&self.options).map(|suffix| self.outputs.path_of(&stem.with_suffix(suffix)));
        let note = json!({"output": output.as_ref().map(|path| path.display().to_string())});

        if self.skip_existing && output.is_some_and(|path| path.is_file()) {
            // A dataset must be whole, so the model still sees the picture; nothing is drawn or written.
            let entry = if self.options.for_dataset {
                let options = Options { format: Format::Json, overlay: Delivery::None, ..self.options.clone() };
                Some(Entry::new(image_id, &name, &self.pipeline.run(source, &options, &image_id.to_string()).await?.0))
            } else {
                None
            };
            let line = line(json!({"request_info": {"file_id": file_id}, "skipped": true}), note)?;
            return Ok(Finished { status: Status::Skipped, line, entry });
        }

        let (mut outcome, memory) = self.pipeline.run(source, &self.options, &image_id.to_string()).await?;
        let finish = move || {
            let _until_saved = memory;
            self.save(&stem, &file_id, &mut outcome)?;
            let entry = self.options.for_dataset.then(|| Entry::new(image_id, &name, &outcome));
            let line = line(Report::new(&mut outcome, self.options.masks, file_id, started.elapsed()), note)?;
            Ok(Finished { status: Status::Done, line, entry })
        };
        spawn_blocking(finish).await?
    }

    fn save(&self, stem: &Name, file_id: &str, outcome: &mut Outcome) -> Result<()> {
        let Some(suffix) = suffix(&self.options) else { return Ok(()) };
        if let Some(document) = Document::take(outcome, &self.options, file_id)? {
            self.outputs.write(&[(&stem.with_suffix(suffix), &document.bytes)])?;
        } else if let Rendered::Encoded(png) = std::mem::take(&mut outcome.picture) {
            store_pair(&self.outputs, stem, &png, outcome)?;
        }
        Ok(())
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
