//! What `predict` makes of one picture: its files, its part of the datasets, and its JSON line.

use std::sync::Arc;

use seggate_engine::models::Profile;
use seggate_engine::pipeline::{Loaded, Needs, Outcome, Prepare, Source};
use seggate_vision::digest::sha256;
use seggate_vision::error::{Result, unreadable};
use seggate_vision::warning::Warning;
use serde_json::json;
use tokio::task::block_in_place;

use super::coco_dataset::{CocoMasks, DatasetEntry};
use super::neighbours::Neighbours;
use super::results::Results;
use super::yolo_dataset::{Sample, YoloDataset};
use crate::formats::{self, Written, json_line};
use crate::runs::journal::Entry;
use crate::runs::picture_file::{PictureFile, page_stem};
use crate::runs::tools::Tools;
use crate::storage::{Outputs, RelativePath};

/// What is the same for all files of a run.
pub struct Predictor {
    /// The model as it was when the run began.
    pub profile: Arc<Profile>,
    pub tools: Tools,
    pub results: Results,
    pub skip_existing: bool,
    /// The form of the masks, if there is a COCO dataset.
    pub coco_masks: Option<CocoMasks>,
    pub yolo_dataset: Option<YoloDataset>,
    /// Only a run that writes a layer for each map looks out for them.
    pub neighbours: Option<Neighbours>,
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
        // A bucket may keep this waiting, so it is asked before the picture's deadline begins.
        picture.stem().await?;
        let may_skip = self.skip_existing && !self.has_dataset();
        if !may_skip && !self.results.options.hides() {
            return Ok(None);
        }
        let identity = self.identify(picture, file, &self.profile).await?;
        if let Some(output) = self.results.of_picture(&identity.stem) {
            self.results.withdraw_if_stale(&output, &identity.recipe).await?;
        }
        let skipped = if may_skip { self.skip(&identity).await } else { None };
        Ok(skipped.map(|entry| Predicted { entry, coco: None }))
    }

    async fn prepare(self: Arc<Self>, picture: Arc<PictureFile>, outcome: Outcome) -> Result<Predicted> {
        let identity = self.identify(&picture, &outcome.file, &outcome.segmentation.profile).await?;
        if let Some(neighbours) = self.neighbours.as_ref().filter(|_| picture.page.is_none()) {
            neighbours.note(picture.name(), outcome.segmentation.size, outcome.segmentation.georeference.as_ref());
        }
        let coco = self.add_to_datasets(&picture, &identity, &outcome).await?;
        let entry = self.write(&picture, &identity, outcome).await?;
        Ok(Predicted { entry, coco })
    }
}

impl Predictor {
    pub fn has_dataset(&self) -> bool {
        self.coco_masks.is_some() || self.yolo_dataset.is_some()
    }

    /// For a picture that has failed, perhaps before [`Prepare::existing`] could withdraw its earlier result.
    pub async fn withdraw_stale(&self, picture: &PictureFile) -> Result<()> {
        let (Some(suffix), Ok(place)) = (self.results.hidden_suffix(), picture.place()) else { return Ok(()) };
        let mut earlier = Vec::new();
        // A file that is refused as a whole may have had a result for each of its pages.
        let pages = (1..).map(|number| page_stem(&place, number)).take_while(|_| picture.page.is_none());
        for (stem, index) in std::iter::once(picture.stem().await?).chain(pages).zip(0..) {
            let result = self.results.location(&stem, suffix);
            if result.exists().await.map_err(Outputs::unwritable)? {
                earlier.push(result);
            } else if index > 0 {
                break;
            }
        }
        if earlier.is_empty() {
            return Ok(());
        }
        // No result can be shown to match a file that cannot be read.
        let recipe = self.results.recipe(&picture.location.sha256().await.unwrap_or_default(), &self.profile);
        for result in earlier {
            self.results.remove_if_stale(&result, &recipe).await?;
        }
        Ok(())
    }

    async fn identify(&self, picture: &PictureFile, file: &Loaded, profile: &Profile) -> Result<Identity> {
        let digest =
            block_in_place(|| Ok(file.sidecars.fingerprint()? + &sha256(file.bytes())?)).map_err(unreadable)?;
        let recipe = self.results.recipe_with_place(&digest, file.georeference.as_ref(), profile);
        Ok(Identity { stem: picture.stem().await?, recipe })
    }

    async fn skip(&self, Identity { stem, recipe }: &Identity) -> Option<Entry> {
        let is_done = self.skip_existing && self.results.has_picture(stem, recipe).await;
        is_done.then(|| Entry::Skipped(self.output(stem)))
    }

    fn output(&self, stem: &RelativePath) -> Option<String> {
        self.results.of_picture(stem).map(|output| output.to_string())
    }

    async fn add_to_datasets(
        &self,
        picture: &PictureFile,
        Identity { stem, recipe }: &Identity,
        outcome: &Outcome,
    ) -> Result<Option<DatasetEntry>> {
        if let Some(dataset) = &self.yolo_dataset {
            let sample = Sample::new(outcome, self.results.options.simplify).await?;
            block_in_place(|| dataset.add(picture.number, stem, &sample, recipe))?;
        }
        let Some(masks) = self.coco_masks else { return Ok(None) };
        DatasetEntry::new(picture.number, &picture.listed_name()?, outcome, masks).await.map(Some)
    }

    /// Stores the picture's files, and gives its line. All work with a deadline comes before the first call to the store.
    async fn write(&self, picture: &PictureFile, identity: &Identity, outcome: Outcome) -> Result<Entry> {
        let is_told = outcome.segmentation.warnings.iter().any(|warning| warning.code == "more_pictures");
        let has_more = picture.is_piped() && !is_told && outcome.file.header()?.has_more_pictures(outcome.file.bytes());
        let options = &self.results.options;
        let Written { report, file, permit: _memory, .. } = self.tools.write(outcome, options, picture.name()).await?;
        if self.has_dataset()
            && let Some(skipped) = self.skip(identity).await
        {
            return Ok(skipped);
        }
        if let Some(file) = file {
            let mut store = self.results.store(&identity.stem, &identity.recipe);
            file.add_to(&mut store, options)?;
            store.commit().await?;
        }
        let mut report = report.finish(None, picture.started.elapsed());
        if has_more {
            let message = "more pictures follow in the pipe, and only the first was read; give files, or a video";
            tracing::warn!("{message}");
            report.warn(Warning { code: "more_pictures", message: message.into() });
        }
        let output = json!({"output": self.output(&identity.stem)});
        block_in_place(|| json_line(report, output)).map(Entry::Done)
    }
}
