//! One file of a redaction, from its original to its result, its JSON line and its cards for the report.

use std::sync::Arc;

use seggate_engine::pipeline::{Input, Loaded, Needs, Outcome, Permit, Prepare, Source};
use seggate_vision::codec::{Encoding, Redacted};
use seggate_vision::digest::sha256;
use seggate_vision::error::{Result, unreadable};
use seggate_vision::warning::Warning;
use serde::Serialize;
use serde_json::json;

use super::folder::{Folder, Place};
use super::frames::DoubtfulFrames;
use super::models::Models;
use super::pages::{Document, RedactedPage};
use super::report::{Card, Doubt, Report};
use crate::formats::{json_line, picture};
use crate::runs::file_run::{FileRun, Purpose, Summary};
use crate::runs::journal::Entry;
use crate::runs::picture_file::PictureFile;
use crate::runs::source_file::{FileKind, SourceFile};
use crate::runs::tools::Tools;
use crate::storage::{Claim, Location, Outputs, RelativePath, ResultStore, Role};

/// What is the same for all files of a run.
pub struct Redactor {
    pub tools: Tools,
    pub models: Models,
    pub folder: Folder,
    /// Without one, a picture keeps its own format.
    pub encoding: Option<Encoding>,
    pub skip_existing: bool,
    pub has_report: bool,
}

/// A picture, with the place of its result or the reason why it has none.
pub struct Original {
    pub picture: PictureFile,
    pub place: Result<Place>,
}

pub enum Finished {
    File(Entry),
    /// It waits for the sink, which takes a file's pages in order.
    Page(RedactedPage),
}

impl Source for Original {
    fn name(&self) -> String {
        self.picture.name()
    }

    async fn open(&self) -> Result<Input> {
        self.place.clone()?;
        self.picture.open().await
    }
}

impl Prepare<Original> for Redactor {
    type Output = (Finished, Option<Card>);

    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: true }
    }

    async fn existing(&self, original: &Original, _: &Loaded) -> Result<Option<Self::Output>> {
        Ok(self.skip(&original.place.clone()?).map(|entry| (Finished::File(entry), None)))
    }

    async fn prepare(self: Arc<Self>, original: Arc<Original>, outcome: Outcome) -> Result<Self::Output> {
        let Outcome { segmentation: found, file, picture, permit, .. } = outcome;
        let rewrite = move |permit: &Permit| {
            let Original { picture: source, place } = &*original;
            let (name, options, instances) = (place.clone()?.name, &self.models.first, &found.instances);
            let picture =
                picture::paint(picture::kept(picture)?, instances, &found, options, &self.tools.fonts, permit)?;
            let page = source.page.as_ref().map(|page| format!(", page {}", page.number)).unwrap_or_default();
            let card = || Card::new(format!("{}{page}", name.path().display()), &found).showing(&picture, &found);
            let card = self.has_report.then(card).transpose()?;

            let hidden = &picture::with_hidden_zones(instances, &found, options);
            let redacted = Redacted {
                original: file.bytes(),
                header: file.header()?,
                picture,
                instances: hidden,
                margin: options.margin,
            };
            let (detections, warnings) = (instances.len(), found.warnings.clone());
            if source.page.is_some() {
                return Ok((
                    Finished::Page(RedactedPage { page: redacted.tiff_page()?, detections, warnings }),
                    card,
                    None,
                ));
            }
            let result = match self.encoding {
                Some(encoding) => redacted.encoded(encoding),
                None => redacted.in_own_format(options.quality as u8),
            }?;
            let mut store = self.folder.store(&name, &source.location, &sha256(file.bytes()).map_err(unreadable)?);
            store.add(Role::Overlay, "", result)?;
            Ok((Finished::File(self.line(&source.location, &name, summary(detections, &warnings))?), card, Some(store)))
        };
        let (finished, card, store): (_, _, Option<ResultStore>) = permit.on_worker(rewrite).await?;
        if let Some(store) = store {
            store.commit().await?;
        }
        Ok((finished, card))
    }
}

impl Redactor {
    /// Puts a file of several pages in its place.
    pub async fn keep_document(&self, original: &Location, name: &RelativePath, document: Document) -> Result<Entry> {
        let recipe = self.folder.recipe(original, &original.sha256().await.map_err(unreadable)?);
        document.draft.keep(Claim::Vacant(recipe)).await.map_err(Outputs::unwritable)?;
        self.line(original, name, summary(document.detections, &document.warnings))
    }

    /// Its cards are added to the `report` only if it has a result.
    pub async fn video(&self, original: &Location, place: Place, report: &mut Report) -> Result<Entry> {
        if let Some(skipped) = self.skip(&place) {
            return Ok(skipped);
        }
        let mut source = SourceFile::new(original.to_string(), original.clone(), Some(FileKind::Video));
        let contents = Location::on_disk(source.local_path().await?).sha256().await.map_err(unreadable)?;
        let mut store = self.folder.store(&place.name, original, &contents);
        let purpose = Purpose::Redact { other_models: &self.models.others };
        let run = FileRun { tools: &self.tools, options: &self.models.first, request_id: "redact", purpose };
        let mut frames = DoubtfulFrames::new(&place.name, self.has_report);
        let finished =
            run.run_file(&mut source, self.tools.segmenter.long_run_slot()?, &mut store, &mut frames).await?;
        let cards = frames.finish()?;
        store.commit().await?;

        report.append(cards);
        let card = |warning: &Warning| {
            Card::text(Doubt::Warned, place.name.path().display().to_string(), warning.message.clone())
        };
        report.extend(finished.warnings().iter().map(card));
        self.line(original, &place.name, if let Summary::Video(video) = finished { Some(video) } else { None })
    }

    fn skip(&self, place: &Place) -> Option<Entry> {
        (self.skip_existing && place.is_done).then(|| Entry::Skipped(Some(self.output(&place.name))))
    }

    fn output(&self, name: &RelativePath) -> String {
        self.folder.outputs.location_of(name).to_string()
    }

    fn line(&self, original: &Location, name: &RelativePath, summary: impl Serialize) -> Result<Entry> {
        let head = json!({"request_info": {"file_id": original.to_string()}, "output": self.output(name)});
        json_line(head, summary).map(Entry::Done)
    }
}

fn summary(detections: usize, warnings: &[Warning]) -> impl Serialize {
    let mut summary = json!({"detections": detections});
    if !warnings.is_empty() {
        summary["warnings"] = json!(warnings);
    }
    summary
}
