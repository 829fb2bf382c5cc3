//! One file of a redaction, from its original to its result and its JSON line.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;
use tokio::task::block_in_place;

use super::pages::{Document, RedactedPage};
use crate::codec::Redacted;
use crate::error::{Code, Error, Result};
use crate::formats::{json_line, picture};
use crate::options::Options;
use crate::pipeline::{Loaded, Needs, Outcome, Permit, Pipeline, Prepare, TrackedFrame, VideoJob, unreadable};
use crate::runs::journal::Entry;
use crate::runs::picture_file::PictureFile;
use crate::runs::video::{Footage, FrameSink, Video};
use crate::storage::{FoundFile, Outputs, RelativePath};
use crate::video::{Clip, Ffmpeg, Recording};
use crate::vision::Fonts;
use crate::warning::Warning;

/// A result's mark says only that seggate wrote it. It travels with the file, so it has nothing of the original.
const RECIPE: &str = "redacted";

/// What is the same for all files of a run.
pub struct Redactor {
    pub pipeline: Arc<Pipeline>,
    pub for_pictures: Options,
    pub for_videos: Options,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    pub outputs: Outputs,
}

pub enum Finished {
    File(Entry),
    /// It waits for the sink, which takes a file's pages in order.
    Page(RedactedPage),
}

/// A redaction has no line for each frame.
struct NoLines;

impl Prepare<PictureFile> for Redactor {
    type Output = Finished;

    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: true }
    }

    async fn existing(&self, picture: &PictureFile, _: &Loaded) -> Result<Option<Finished>> {
        self.check_place(&picture.path).map(|()| None)
    }

    async fn prepare(self: Arc<Self>, source: Arc<PictureFile>, outcome: Outcome) -> Result<Finished> {
        let Outcome { segmentation: found, file, picture, permit, .. } = outcome;
        let rewrite = move |permit: &Permit| {
            let (options, instances) = (&self.for_pictures, &found.instances);
            let picture = picture::paint(picture::kept(picture)?, instances, &found, options, &self.fonts, permit)?;
            let redacted =
                Redacted { original: file.bytes(), header: file.header()?, picture, instances, margin: options.margin };
            let (detections, warnings) = (instances.len(), found.warnings.clone());
            if source.page.is_some() {
                return Ok(Finished::Page(RedactedPage { page: redacted.tiff_page()?, detections, warnings }));
            }
            let name = source.place()?;
            self.outputs.write(&name, &[("", &redacted.in_own_format(options.quality as u8)?)], Some(RECIPE))?;
            self.line(&source.path, &name, summary(detections, &warnings)).map(Finished::File)
        };
        permit.on_worker(rewrite).await
    }
}

impl Redactor {
    /// Puts a file of several pages in its place. This blocks.
    pub fn keep(&self, last_page: &PictureFile, document: Document) -> Result<Entry> {
        document.draft.keep(Some(RECIPE)).map_err(Outputs::unwritable)?;
        self.line(&last_page.path, &last_page.place()?, summary(document.detections, &document.warnings))
    }

    pub async fn video(&self, FoundFile { path, name, .. }: FoundFile) -> Result<Entry> {
        let name = name.map_err(unreadable)?;
        self.check_place(&path)?;
        let clip = Clip::open(&self.ffmpeg, &path).await?;
        let draft = self.outputs.draft(&name)?;
        let video = Video {
            job: VideoJob::open(&self.pipeline, self.pipeline.video_slot()?, self.for_videos.clone(), "redact")?,
            ffmpeg: self.ffmpeg.clone(),
            fonts: Arc::clone(&self.fonts),
            footage: Footage::File(clip.clone()),
            recording: Some((Recording::Like(clip), draft.path().into())),
            file_id: path.display().to_string(),
            line_fields: None,
        };
        let summary = video.run(&mut NoLines).await?;
        block_in_place(|| draft.keep(Some(RECIPE))).map_err(Outputs::unwritable)?;
        self.line(&path, &name, summary)
    }

    fn check_place(&self, original: &Path) -> Result<()> {
        if lies_in(original, self.outputs.folder()) {
            return Err(Code::BadOption.because("it is a link to a file in the --outputs folder"));
        }
        Ok(())
    }

    fn line(&self, original: &Path, name: &RelativePath, summary: impl Serialize) -> Result<Entry> {
        let file_id = original.display().to_string();
        let output = self.outputs.path_of(name).display().to_string();
        json_line(json!({"request_info": {"file_id": file_id}, "output": output}), summary).map(Entry::Done)
    }
}

impl FrameSink for NoLines {
    type Error = Error;

    async fn frame(&mut self, _: &TrackedFrame, _: Option<Vec<u8>>) -> Result<()> {
        Ok(())
    }
}

fn summary(detections: usize, warnings: &[Warning]) -> impl Serialize {
    let mut summary = json!({"detections": detections});
    if !warnings.is_empty() {
        summary["warnings"] = json!(warnings);
    }
    summary
}

/// Whether `path`, or what it links to, is in `folder` or is that folder.
pub fn lies_in(path: &Path, folder: &Path) -> bool {
    let Ok(folder) = folder.canonicalize() else { return false };
    let own_place = path.parent().filter(|_| path.is_symlink()).map(|parent| Path::new(".").join(parent));
    own_place
        .iter()
        .map(AsRef::as_ref)
        .chain([path])
        .any(|place| place.canonicalize().is_ok_and(|place| place.starts_with(&folder)))
}
