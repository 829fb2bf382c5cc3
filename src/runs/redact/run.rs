//! A whole redaction: the pictures together, and then the videos one by one.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::stream;
use serde_json::json;
use tokio::task::block_in_place;

use super::file::{Finished, Original, Redactor};
use super::folder::Folder;
use super::models::Models;
use super::pages::Document;
use super::report::{Card, Doubt, Report};
use crate::codec::Encoding;
use crate::error::{Result, unreadable};
use crate::options::{Format, Layer};
use crate::pipeline::{Pipeline, RetryPolicy, Runner, Sink};
use crate::runs::journal::{Console, Entry, Journal, Tally};
use crate::runs::media::{Media, is_note, media_of};
use crate::runs::picture_file::PictureFile;
use crate::storage::{self, Claim, Draft, FoundFile, RelativePath};
use crate::video::Ffmpeg;
use crate::vision::Fonts;

pub struct Redact {
    pub pipeline: Arc<Pipeline>,
    pub command_line: Layer,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    pub paths: Vec<PathBuf>,
    pub outputs: PathBuf,
    /// JPEG or PNG, if pictures are not to keep their own.
    pub format: Option<Format>,
    pub is_muted: bool,
    pub skip_existing: bool,
    /// This becomes the HTML page.
    pub report: Option<Draft>,
}

/// Each file gets a line. One that fails is also named in the log, and in the report.
struct Lines<'a> {
    journal: Journal<'a>,
    redactor: Arc<Redactor>,
    /// The file of several pages that is under way, or why it has failed.
    document: Option<Result<Document>>,
    report: Report,
}

impl Redact {
    pub async fn run(self, console: &dyn Console) -> anyhow::Result<Tally> {
        let retry = RetryPolicy::for_long_run(&self.pipeline.limits);
        let redactor = Arc::new(self.redactor(&retry).await?);
        let Models { first, others, .. } = &redactor.models;
        let runner = Runner::with_other_models(&self.pipeline, first.clone(), others, retry, "redact")?;
        block_in_place(|| self.clear(&redactor.folder));

        let mut videos = Vec::new();
        let pictures = self.files().filter_map(|found| {
            match media_of(&found.path) {
                Some(Media::Video) => videos.push(found),
                None if !found.named && is_note(&found.path) => {
                    tracing::info!("passed over the text file {:?}", found.path)
                }
                // What is neither is refused as a picture, and so named.
                _ => return Some(originals(found, &redactor)),
            }
            None
        });
        let journal = Journal::new(console);
        let mut lines = Lines { journal, redactor: Arc::clone(&redactor), document: None, report: Report::default() };
        runner.run_all(stream::iter(pictures.flatten()), Arc::clone(&redactor), &mut lines).await?;
        for FoundFile { path, name, .. } in videos {
            let name = name.map_err(unreadable);
            let result =
                match name.clone().and_then(|name| block_in_place(|| redactor.folder.place(&path, &name, None))) {
                    Ok(place) => redactor.video(&path, place, &mut lines.report).await,
                    Err(why) => Err(why),
                };
            lines.record(&path, name.ok(), result)?;
        }

        let tally = lines.journal.tally();
        ensure!(tally.done + tally.skipped + tally.failed > 0, "there are no pictures or videos in these folders");
        if let Some(mut draft) = self.report {
            let written =
                draft.write_all(lines.report.html().as_bytes()).and_then(|()| draft.keep(Claim::Replace("report")));
            written.context("cannot write the --report file")?;
        }
        Ok(tally)
    }

    async fn redactor(&self, retry: &RetryPolicy) -> anyhow::Result<Redactor> {
        let models = Models::choose(&self.pipeline, &self.command_line, retry).await?;
        let settings = json!([models.facts, self.format.map(|format| format.to_string()), self.is_muted]);
        let jpeg = Encoding::Jpeg(models.first.quality as u8);
        Ok(Redactor {
            pipeline: Arc::clone(&self.pipeline),
            models,
            fonts: Arc::clone(&self.fonts),
            ffmpeg: self.ffmpeg.clone(),
            folder: Folder::new(self.outputs.clone(), &settings.to_string()),
            encoding: self.format.map(|format| if format == Format::Png { Encoding::Png } else { jpeg }),
            is_muted: self.is_muted,
            skip_existing: self.skip_existing,
            has_report: self.report.is_some(),
        })
    }

    fn files(&self) -> impl Iterator<Item = FoundFile> + use<> {
        storage::walk(self.paths.clone(), vec![self.outputs.clone()])
    }

    /// Earlier results go before any new one is made, so a run that stops midway leaves no weaker one among its own.
    fn clear(&self, folder: &Folder) {
        if !self.outputs.is_dir() && !storage::is_in_bucket(&self.outputs) {
            return;
        }
        folder.outputs.sweep(1);
        for found in self.files().filter(|found| media_of(&found.path).is_some()) {
            // An error is met again, and told, when the file has its turn.
            _ = found.name.map(|name| folder.withdraw_stale(&found.path, &name));
        }
    }
}

/// The file's pages. A TIFF of several stays one, whatever the format. This blocks.
fn originals(found: FoundFile, redactor: &Redactor) -> impl Iterator<Item = Original> {
    let mut place = None;
    PictureFile::pages_of(found, redactor.pipeline.limits).map(move |picture| {
        let encoding = redactor.encoding.filter(|_| picture.page.is_none());
        let find = || redactor.folder.place(&picture.path, &picture.place()?, encoding);
        Original { place: place.get_or_insert_with(find).clone(), picture }
    })
}

impl Lines<'_> {
    fn record(&mut self, original: &Path, name: Option<RelativePath>, result: Result<Entry>) -> anyhow::Result<()> {
        let file_id = original.display().to_string();
        let title = name.map_or_else(|| file_id.clone(), |name| name.path().display().to_string());
        match &result {
            Ok(Entry::Done(_)) => {}
            Ok(Entry::Skipped(_)) => {
                self.report.extend([Card::text(Doubt::Skipped, title, "an earlier run made it".into())])
            }
            Err(why) => {
                tracing::error!("{file_id:?} has not been redacted: {why}");
                self.report.extend([Card::text(Doubt::Failed, title, format!("not redacted: {why}"))]);
            }
        }
        self.journal.record(&file_id, result)
    }

    /// Gives the file's entry with its last page.
    fn add_page(&mut self, Original { picture, place }: &Original, page: Result<Finished>) -> Option<Result<Entry>> {
        let (number, is_last) = picture.page.as_ref().map_or((1, true), |page| (page.number, page.is_last));
        let page = match page {
            Ok(Finished::File(entry)) => return is_last.then_some(Ok(entry)),
            Err(why) if picture.page.is_none() => return Some(Err(why)),
            Err(why) => Err(why.code.because(format!("on page {number}: {why}"))),
            Ok(Finished::Page(page)) => Ok(page),
        };
        let name = || place.clone().map(|place| place.name);
        let so_far = self.document.take().unwrap_or_else(|| Document::create(&self.redactor.folder.outputs, &name()?));
        let document = so_far.and_then(|document| document.with(page?));
        if !is_last {
            self.document = Some(document);
            return None;
        }
        Some(document.and_then(|document| self.redactor.keep_document(&picture.path, &name()?, document)))
    }
}

impl Sink<Original, (Finished, Option<Card>)> for Lines<'_> {
    type Error = anyhow::Error;

    async fn accept(
        &mut self,
        original: &Original,
        mut result: Result<(Finished, Option<Card>)>,
    ) -> anyhow::Result<()> {
        self.report.extend(result.as_mut().ok().and_then(|(_, card)| card.take()));
        let entry = block_in_place(|| self.add_page(original, result.map(|(finished, _)| finished)));
        entry.map_or(Ok(()), |entry| self.record(&original.picture.path, original.picture.place().ok(), entry))
    }
}
