//! A whole redaction: the pictures together, and then the videos one by one.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use seggate_engine::options::{Format, Layer};
use seggate_engine::pipeline::{RetryPolicy, Runner, Sink};
use seggate_vision::codec::Encoding;
use seggate_vision::error::{Result, unreadable};
use serde_json::json;
use tokio::task::block_in_place;

use super::file::{Finished, Original, Redactor};
use super::folder::Folder;
use super::models::Models;
use super::pages::Document;
use super::report::{Card, Doubt, Report};
use crate::runs::journal::{Console, Entry, Journal, Tally};
use crate::runs::media::{Media, is_note, media_of};
use crate::runs::picture_file::PictureFile;
use crate::runs::tools::Tools;
use crate::storage::{self, Claim, Draft, FoundFile, Location, RelativePath};

pub struct Redact {
    pub tools: Tools,
    pub command_line: Layer,
    pub paths: Vec<Location>,
    pub outputs: Location,
    /// JPEG or PNG, if pictures are not to keep their own.
    pub format: Option<Format>,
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
        let retry = RetryPolicy::for_long_run(&self.tools.segmenter.limits);
        let redactor = Arc::new(self.redactor(&retry).await?);
        let Models { first, others, .. } = &redactor.models;
        let runner = Runner::with_other_models(&self.tools.segmenter, first.clone(), others, retry, "redact")?;
        self.clear(&redactor.folder).await;

        let videos = Mutex::new(Vec::new());
        let pictures = self.files().then(async |found| {
            match media_of(&found.location).await {
                Some(Media::Video) => videos.lock().push(found),
                None if !found.named && is_note(found.location.path()) => {
                    tracing::info!("passed over the text file {:?}", found.location)
                }
                // What is neither is refused as a picture, and so named.
                _ => return originals(found, &redactor).await,
            }
            Vec::new()
        });
        let journal = Journal::new(console);
        let mut lines = Lines { journal, redactor: Arc::clone(&redactor), document: None, report: Report::default() };
        runner.run_all(pictures.flat_map(stream::iter), Arc::clone(&redactor), &mut lines).await?;
        for FoundFile { location, name, .. } in videos.into_inner() {
            let name = name.map_err(unreadable);
            let redact = async {
                let place = redactor.folder.place(&location, &name.clone()?, None).await?;
                redactor.video(&location, place, &mut lines.report).await
            };
            let result = redact.await;
            lines.record(&location, name.ok(), result)?;
        }

        let tally = lines.journal.tally();
        ensure!(tally.done + tally.skipped + tally.failed > 0, "there are no pictures or videos in these folders");
        if let Some(mut draft) = self.report {
            let write = async {
                draft.write_all(lines.report.html().as_bytes())?;
                draft.keep(Claim::Replace("report".into())).await
            };
            write.await.context("cannot write the --report file")?;
        }
        Ok(tally)
    }

    async fn redactor(&self, retry: &RetryPolicy) -> anyhow::Result<Redactor> {
        let models = Models::choose(&self.tools.segmenter, &self.command_line, retry).await?;
        let settings = json!([models.facts, self.format.map(|format| format.to_string()), models.first.mute]);
        let jpeg = Encoding::Jpeg(models.first.quality as u8);
        Ok(Redactor {
            tools: self.tools.clone(),
            models,
            folder: Folder::new(self.outputs.clone(), &settings.to_string()),
            encoding: self.format.map(|format| if format == Format::Png { Encoding::Png } else { jpeg }),
            skip_existing: self.skip_existing,
            has_report: self.report.is_some(),
        })
    }

    fn files(&self) -> BoxStream<'static, FoundFile> {
        storage::walk(self.paths.clone(), vec![self.outputs.clone()])
    }

    /// Earlier results go before any new one is made, so a run that stops midway leaves no weaker one among its own.
    async fn clear(&self, folder: &Folder) {
        if self.outputs.is_missing_folder() {
            return;
        }
        block_in_place(|| self.outputs.sweep(1));
        let mut files = self.files();
        while let Some(FoundFile { location, name, .. }) = files.next().await {
            if let (Ok(name), Some(_)) = (name, media_of(&location).await) {
                // An error is met again, and told, when the file has its turn.
                _ = folder.withdraw_stale(&location, &name).await;
            }
        }
    }
}

/// The file's pages. A TIFF of several stays one, whatever the format.
async fn originals(found: FoundFile, redactor: &Redactor) -> Vec<Original> {
    let pages = PictureFile::pages_of(found, redactor.tools.segmenter.limits).await;
    let Some(first) = pages.first() else { return Vec::new() };
    let encoding = redactor.encoding.filter(|_| first.page.is_none());
    let place = async { redactor.folder.place(&first.location, &first.place()?, encoding).await }.await;
    pages.into_iter().map(|picture| Original { place: place.clone(), picture }).collect()
}

impl Lines<'_> {
    fn record(&mut self, original: &Location, name: Option<RelativePath>, result: Result<Entry>) -> anyhow::Result<()> {
        let file_id = original.to_string();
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
    async fn add_page(
        &mut self,
        Original { picture, place }: &Original,
        page: Result<Finished>,
    ) -> Option<Result<Entry>> {
        let (number, is_last) = picture.page.as_ref().map_or((1, true), |page| (page.number, page.is_last));
        let page = match page {
            Ok(Finished::File(entry)) => return is_last.then_some(Ok(entry)),
            Err(why) if picture.page.is_none() => return Some(Err(why)),
            Err(why) => Err(why.code.because(format!("on page {number}: {why}"))),
            Ok(Finished::Page(page)) => Ok(page),
        };
        let name = || place.clone().map(|place| place.name);
        let so_far = self.document.take().unwrap_or_else(|| Document::create(&self.redactor.folder.outputs, &name()?));
        let document = so_far.and_then(|document| block_in_place(|| document.with(page?)));
        if !is_last {
            self.document = Some(document);
            return None;
        }
        Some(async { self.redactor.keep_document(&picture.location, &name()?, document?).await }.await)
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
        let entry = self.add_page(original, result.map(|(finished, _)| finished)).await;
        entry.map_or(Ok(()), |entry| self.record(&original.picture.location, original.picture.place().ok(), entry))
    }
}
