//! A whole redaction: the pictures together, and then the videos one by one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::ensure;
use futures_util::stream;
use tokio::task::block_in_place;

use super::file::{Finished, Redactor, lies_in};
use super::pages::Document;
use crate::error::Result;
use crate::options::Options;
use crate::pipeline::{Pipeline, RetryPolicy, Runner, Sink};
use crate::runs::journal::{Console, Entry, Journal, Tally};
use crate::runs::media::{Media, media_of};
use crate::runs::picture_file::{PictureFile, STANDARD_INPUT};
use crate::storage::{self, Outputs};
use crate::video::{Ffmpeg, StreamAddress};
use crate::vision::Fonts;

/// Such files lie among pictures, and show none.
const NOTES: [&str; 10] = ["txt", "md", "csv", "json", "xml", "xmp", "yaml", "yml", "srt", "log"];

pub struct Redact {
    pub pipeline: Arc<Pipeline>,
    pub for_pictures: Options,
    pub for_videos: Options,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    pub paths: Vec<PathBuf>,
    pub outputs: PathBuf,
}

/// A file that fails is also named in the log.
struct Lines<'a> {
    journal: Journal<'a>,
    redactor: Arc<Redactor>,
    /// The file of several pages that is under way, or why it has failed.
    document: Option<Result<Document>>,
}

impl Redact {
    pub async fn run(self, console: &dyn Console) -> anyhow::Result<Tally> {
        let Self { pipeline, for_pictures, for_videos, fonts, ffmpeg, paths, outputs } = self;
        let limits = pipeline.limits;
        let retry = RetryPolicy::for_long_run(&limits);
        let profile = retry.until_ready(pipeline.catalog.find(None)?, for_pictures.version.as_deref()).await?;
        profile.filter(&for_pictures, true)?;
        let runner = Runner::open(&pipeline, for_pictures.clone(), retry, "redact")?;

        let mut videos = Vec::new();
        let pictures = storage::walk(paths, vec![outputs.clone()]).filter_map(|found| {
            match media_of(&found) {
                Some(Media::Video) => videos.push(found),
                None if !found.named && is_note(&found.path) => {
                    tracing::info!("passed over the text file {:?}", found.path)
                }
                // What is neither is refused as a picture, and so named.
                _ => return Some(PictureFile::pages_of(found, limits)),
            }
            None
        });
        let redactor = Redactor { pipeline, for_pictures, for_videos, fonts, ffmpeg, outputs: Outputs::new(outputs) };
        let redactor = Arc::new(redactor);
        let mut lines = Lines { journal: Journal::new(console), redactor: Arc::clone(&redactor), document: None };
        runner.run_all(stream::iter(pictures.flatten()), Arc::clone(&redactor), &mut lines).await?;
        for found in videos {
            let file_id = found.path.display().to_string();
            lines.record(&file_id, redactor.video(found).await)?;
        }
        let tally = lines.journal.tally();
        ensure!(tally.done + tally.failed > 0, "there are no pictures or videos in these folders");
        Ok(tally)
    }
}

impl Lines<'_> {
    fn record(&self, file_id: &str, result: Result<Entry>) -> anyhow::Result<()> {
        self.journal
            .record(file_id, result.inspect_err(|why| tracing::error!("{file_id:?} has not been redacted: {why}")))
    }
}

impl Sink<PictureFile, Finished> for Lines<'_> {
    type Error = anyhow::Error;

    async fn accept(&mut self, picture: &PictureFile, result: Result<Finished>) -> anyhow::Result<()> {
        let file_id = picture.path.display().to_string();
        let (page, redacted) = match (&picture.page, result) {
            (_, Ok(Finished::File(entry))) => return self.record(&file_id, Ok(entry)),
            (page, Ok(Finished::Page(redacted))) => (page, Ok(redacted)),
            (Some(page), Err(why)) => (&picture.page, Err(why.code.because(format!("on page {}: {why}", page.number)))),
            (None, Err(why)) => return self.record(&file_id, Err(why)),
        };
        block_in_place(|| {
            let so_far =
                self.document.take().unwrap_or_else(|| Document::create(&self.redactor.outputs, &picture.place()?));
            let document = so_far.and_then(|document| document.with(redacted?));
            if page.as_ref().is_some_and(|page| !page.is_last) {
                self.document = Some(document);
                return Ok(());
            }
            self.record(&file_id, document.and_then(|document| self.redactor.keep(picture, document)))
        })
    }
}

fn is_note(path: &Path) -> bool {
    path.extension().is_some_and(|own| NOTES.iter().any(|note| own.eq_ignore_ascii_case(note)))
}

/// Results keep their names, so the outputs folder must hold no input. It may itself lie in a folder of inputs.
pub fn check_paths(paths: &[PathBuf], outputs: &Path) -> anyhow::Result<()> {
    for path in paths {
        let is_file = path != STANDARD_INPUT && StreamAddress::recognise(&path.to_string_lossy()).is_none();
        ensure!(is_file, "redact takes files and folders, and neither standard input nor a live stream");
        ensure!(
            !lies_in(path, outputs),
            "{path:?} lies in the --outputs folder, where results could take the place of their originals; give another"
        );
    }
    Ok(())
}
