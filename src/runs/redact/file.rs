//! One file of a redaction, from its original to its result, its JSON line and its cards for the report.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use tokio::task::block_in_place;

use super::folder::{Folder, Place};
use super::frames::DoubtfulFrames;
use super::models::Models;
use super::pages::{Document, RedactedPage};
use super::report::{Card, Doubt, Report};
use crate::codec::{Encoding, Redacted};
use crate::error::{Result, unreadable};
use crate::formats::{json_line, picture};
use crate::pipeline::{Input, Loaded, Needs, Outcome, Permit, Pipeline, Prepare, Source, VideoJob};
use crate::runs::journal::Entry;
use crate::runs::picture_file::PictureFile;
use crate::runs::video::{Footage, Video};
use crate::storage::{Claim, Draft, Outputs, RelativePath, Spooled, sha256, sha256_of};
use crate::video::{Clip, Encoder, Ffmpeg, Recording};
use crate::vision::Fonts;
use crate::warning::Warning;

/// What is the same for all files of a run.
pub struct Redactor {
    pub pipeline: Arc<Pipeline>,
    pub models: Models,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    pub folder: Folder,
    /// Without one, a picture keeps its own format.
    pub encoding: Option<Encoding>,
    pub is_muted: bool,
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
            let picture = picture::paint(picture::kept(picture)?, instances, &found, options, &self.fonts, permit)?;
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
                return Ok((Finished::Page(RedactedPage { page: redacted.tiff_page()?, detections, warnings }), card));
            }
            let result = match self.encoding {
                Some(encoding) => redacted.encoded(encoding),
                None => redacted.in_own_format(options.quality as u8),
            }?;
            let recipe = self.folder.recipe(&source.path, &sha256(file.bytes()).map_err(unreadable)?);
            // A picture that has been reported as failed must not appear after all.
            permit.check_cancelled()?;
            self.folder.outputs.write(&name, &[("", &result)], Claim::Vacant(&recipe))?;
            Ok((Finished::File(self.line(&source.path, &name, summary(detections, &warnings))?), card))
        };
        permit.on_worker(rewrite).await
    }
}

impl Redactor {
    /// Puts a file of several pages in its place. This blocks.
    pub fn keep_document(&self, original: &Path, name: &RelativePath, document: Document) -> Result<Entry> {
        self.keep(original, original, document.draft)?;
        self.line(original, name, summary(document.detections, &document.warnings))
    }

    /// Its cards are added to the `report` only if it has a result.
    pub async fn video(&self, original: &Path, place: Place, report: &mut Report) -> Result<Entry> {
        if let Some(skipped) = self.skip(&place) {
            return Ok(skipped);
        }
        let copy = Spooled::if_in_bucket(original, |_| Ok(())).await?;
        let on_disk = copy.as_ref().map_or(original, Spooled::path);
        let clip = Clip::open_copy(&self.ffmpeg, on_disk, original).await?;
        let draft = self.folder.outputs.draft(&place.name)?;
        let encoder = Encoder::new(&self.ffmpeg, Recording::Like(clip.clone()), draft.path().into());
        let Models { first, others, .. } = &self.models;
        let video = Video {
            job: VideoJob::open(&self.pipeline, self.pipeline.video_slot()?, first.clone(), others, "redact")?,
            ffmpeg: self.ffmpeg.clone(),
            fonts: Arc::clone(&self.fonts),
            footage: Footage::File(Box::new(clip)),
            encoder: Some(encoder.muted(self.is_muted)),
            file_id: original.display().to_string(),
            line_fields: None,
            count_log: None,
        };
        let mut frames = DoubtfulFrames::new(&place.name, self.has_report);
        let summary = video.run(&mut frames).await?;
        let cards = frames.finish()?;
        block_in_place(|| self.keep(original, on_disk, draft))?;
        report.append(cards);
        let title = || place.name.path().display().to_string();
        report
            .extend(summary.warnings.iter().map(|warning| Card::text(Doubt::Warned, title(), warning.message.clone())));
        self.line(original, &place.name, summary)
    }

    fn skip(&self, place: &Place) -> Option<Entry> {
        (self.skip_existing && place.is_done).then(|| Entry::Skipped(Some(self.output(&place.name))))
    }

    /// `copy` has the contents of the `original`, and may be nearer.
    fn keep(&self, original: &Path, copy: &Path, draft: Draft) -> Result<()> {
        let recipe = self.folder.recipe(original, &sha256_of(copy).map_err(unreadable)?);
        draft.keep(Claim::Vacant(&recipe)).map_err(Outputs::unwritable)
    }

    fn output(&self, name: &RelativePath) -> String {
        self.folder.outputs.path_of(name).display().to_string()
    }

    fn line(&self, original: &Path, name: &RelativePath, summary: impl Serialize) -> Result<Entry> {
        let file_id = original.display().to_string();
        json_line(json!({"request_info": {"file_id": file_id}, "output": self.output(name)}), summary).map(Entry::Done)
    }
}

fn summary(detections: usize, warnings: &[Warning]) -> impl Serialize {
    let mut summary = json!({"detections": detections});
    if !warnings.is_empty() {
        summary["warnings"] = json!(warnings);
    }
    summary
}
