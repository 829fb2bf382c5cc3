//! One file of a redaction: from its original to its result, and into a JSON line.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::json;
use tokio::task::spawn_blocking;

use crate::cli::media::Media;
use crate::cli::tally::{Status, error_line};
use crate::error::{Code, Result};
use crate::formats::json_line;
use crate::formats::redaction::{Painter, Summary};
use crate::pipeline::{Input, Job, Limits, Needs, Patience, Pipeline, VideoJob, unreadable};
use crate::storage::{FoundFile, Outputs, RelativePath};
use crate::video::{Clip, Encoder, Ffmpeg, Recording};

/// A result's mark says only that seggate wrote it. It travels with the file, so it has nothing of the original.
const RECIPE: &str = "redacted";

pub struct Run {
    pub pipeline: Arc<Pipeline>,
    /// This is for the pictures.
    pub job: Job,
    pub patience: Patience,
    pub picture_painter: Painter,
    pub video_painter: Painter,
    pub ffmpeg: Ffmpeg,
    pub outputs: Outputs,
}

impl Run {
    /// A file that fails is named in the log, and is a line like any other.
    pub async fn redact(self: Arc<Self>, found: FoundFile, media: Media) -> Result<(Status, Vec<u8>)> {
        let file_id = found.path.display().to_string();
        match self.attempt(found, media).await {
            Ok((name, summary)) => {
                summary.warnings.iter().for_each(|warning| tracing::warn!("{file_id:?}: {}", warning.message));
                let output = self.outputs.path_of(&name).display().to_string();
                Ok((Status::Done, json_line(json!({"request_info": {"file_id": file_id}, "output": output}), summary)?))
            }
            Err(error) => {
                tracing::error!("{file_id:?} has not been redacted: {error}");
                Ok((Status::Failed, error_line(&file_id, &error)?))
            }
        }
    }

    async fn attempt(&self, FoundFile { path, name, .. }: FoundFile, media: Media) -> Result<(RelativePath, Summary)> {
        let name = name.map_err(unreadable)?;
        if lies_in(&path, self.outputs.folder()) {
            return Err(Code::BadOption.because("it is a link to a file in the --outputs folder"));
        }
        let summary = match media {
            Media::Picture => self.picture(&path, name.clone()).await?,
            Media::Video => self.video(&path, name.clone()).await?,
        };
        Ok((name, summary))
    }

    async fn picture(&self, path: &Path, name: RelativePath) -> Result<Summary> {
        let (path, limits) = (path.to_owned(), self.pipeline.limits);
        let original = spawn_blocking(move || read(&path, limits)).await??;
        let attempt = || async {
            let needs = Needs { masks: true, pixels: true };
            let outcome = self.job.run(Input::Bytes(original.clone()), needs, "redact").await?;
            self.picture_painter.clone().picture(original.clone(), outcome).await
        };
        let (file, summary) = self.patience.persist(attempt).await?;
        let outputs = self.outputs.clone();
        spawn_blocking(move || outputs.write_marked(&name, &[("", &file)], RECIPE)).await??;
        Ok(summary)
    }

    async fn video(&self, path: &Path, name: RelativePath) -> Result<Summary> {
        let painter = self.video_painter.clone();
        let clip = Clip::open(&self.ffmpeg, path).await?;
        let job = VideoJob::open(&self.pipeline, self.pipeline.video_slot()?, (*painter.options).clone(), "redact")?;
        let draft = self.outputs.draft(name)?;
        let encoder = Encoder::new(&self.ffmpeg, Recording::Like(clip.clone()), draft.path().into());
        let summary = painter.video(&job, &self.ffmpeg, &clip, encoder).await?;
        spawn_blocking(move || draft.keep(Some(RECIPE))).await??;
        Ok(summary)
    }
}

fn read(path: &Path, limits: Limits) -> Result<Bytes> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limits.body_bytes + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    limits.check_body(bytes.len() as u64).map(|()| bytes.into())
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
