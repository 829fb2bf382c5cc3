//! What `predict` makes of one picture: its files, its part of the datasets, and its JSON line.

use std::sync::Arc;

use serde_json::json;
use tokio::task::block_in_place;

use super::coco_dataset::{CocoMasks, DatasetEntry};
use super::results::Results;
use super::yolo_dataset::{Sample, YoloDataset};
use crate::error::{Code, Result, unreadable};
use crate::formats::{self, ResultWriter, Written, json_line};
use crate::models::Profile;
use crate::pipeline::{Loaded, Needs, Outcome, Prepare, Source};
use crate::runs::journal::Entry;
use crate::runs::picture_file::PictureFile;
use crate::storage::{RelativePath, sha256};
use crate::vision::Fonts;
use crate::warning::Warning;

/// What is the same for all files of a run.
pub struct Predictor {
    /// The model as it was when the run began.
    pub profile: Arc<Profile>,
    pub fonts: Arc<Fonts>,
    pub results: Results,
    pub skip_existing: bool,
    /// The form of the masks, if there is a COCO dataset.
    pub coco_masks: Option<CocoMasks>,
    pub yolo_dataset: Option<YoloDataset>,
}

pub struct Predicted {
    pub entry: Entry,
    /// The COCO dataset takes its entries in order, so this waits for the sink.
    pub coco: Option<DatasetEntry>,
}

/// What a picture's results are named after, and what they are made from.
struct Identity {
    stem: RelativePath,
    recipe: String,
}

impl Prepare<PictureFile> for Predictor {
    type Output = Predicted;

    fn needs(&self) -> Needs {
        let Needs { masks, pixels } = formats::needs(&self.results.options);
        Needs { masks: masks || self.has_dataset(), pixels: pixels || self.yolo_dataset.is_some() }
    }

    /// A dataset must be whole, so with one the model sees even the pictures that are skipped.
    async fn existing(&self, picture: &PictureFile, file: &Loaded) -> Result<Option<Predicted>> {
        formats::check_for_pictures(&self.results.options)?;
        let may_skip = self.skip_existing && !self.has_dataset();
        if !may_skip && !self.results.options.hides() {
            return Ok(None);
        }
        let identity = self.identify(picture, file, &self.profile)?;
        if let Some(output) = self.results.path(&identity.stem) {
            block_in_place(|| self.results.withdraw_if_stale(&output, &identity.recipe))?;
        }
        let skipped = may_skip.then(|| self.skip(&identity)).flatten();
        Ok(skipped.map(|entry| Predicted { entry, coco: None }))
    }

    async fn prepare(self: Arc<Self>, picture: Arc<PictureFile>, outcome: Outcome) -> Result<Predicted> {
        let identity = self.identify(&picture, &outcome.file, &outcome.segmentation.profile)?;
        let coco = self.add_to_datasets(&picture, &identity, &outcome).await?;
        let entry = match self.skip(&identity) {
            Some(skipped) => skipped,
            None => Entry::Done(self.write(&picture, &identity, outcome).await?),
        };
        Ok(Predicted { entry, coco })
    }
}

impl Predictor {
    pub fn has_dataset(&self) -> bool {
        self.coco_masks.is_some() || self.yolo_dataset.is_some()
    }

    fn identify(&self, picture: &PictureFile, file: &Loaded, profile: &Profile) -> Result<Identity> {
        block_in_place(|| {
            let digest = sha256(file.bytes()).map_err(unreadable)?;
            Ok(Identity {
                stem: picture.stem()?,
                recipe: self.results.recipe_with_place(&digest, file.georeference.as_ref(), profile),
            })
        })
    }

    fn skip(&self, Identity { stem, recipe }: &Identity) -> Option<Entry> {
        let is_done = self.skip_existing && block_in_place(|| self.results.are_there(stem, recipe));
        is_done.then(|| Entry::Skipped(self.results.output(stem)))
    }

    async fn add_to_datasets(
        &self,
        picture: &PictureFile,
        Identity { stem, recipe }: &Identity,
        outcome: &Outcome,
    ) -> Result<Option<DatasetEntry>> {
        if self.has_dataset() && *outcome.segmentation.profile.names != *self.profile.names {
            let why = "the model's classes have changed since the run began, and a dataset has one list of them";
            return Err(Code::UnsupportedModel.because(why));
        }
        if let Some(dataset) = &self.yolo_dataset {
            let sample = Sample::new(outcome, self.results.options.simplify).await?;
            block_in_place(|| dataset.add(picture.number, stem, &sample, recipe))?;
        }
        let Some(masks) = self.coco_masks else { return Ok(None) };
        DatasetEntry::new(picture.number, &picture.listed_name()?, outcome, masks).await.map(Some)
    }

    /// Stores the picture's files, and gives its line.
    async fn write(
        &self,
        picture: &PictureFile,
        Identity { stem, recipe }: &Identity,
        outcome: Outcome,
    ) -> Result<Vec<u8>> {
        let is_told = outcome.segmentation.warnings.iter().any(|warning| warning.code == "more_pictures");
        let has_more = picture.is_piped() && !is_told && outcome.file.header()?.has_more_pictures(outcome.file.bytes());
        let options = self.results.options.clone();
        let writer = ResultWriter { options, fonts: Arc::clone(&self.fonts), file_id: picture.name() };
        let Written { report, file, permit, .. } = writer.write(outcome).await?;
        if let Some(file) = file {
            block_in_place(|| self.results.store(stem, &file, recipe))?;
        }
        let mut report = report.finish(None, picture.started.elapsed());
        if has_more {
            let message = "more pictures follow in the pipe, and only the first was read; give files, or a video";
            tracing::warn!("{message}");
            report.warn(Warning { code: "more_pictures", message: message.into() });
        }
        let output = json!({"output": self.results.output(stem)});
        permit.on_worker(move |_| json_line(report, output)).await
    }
}
