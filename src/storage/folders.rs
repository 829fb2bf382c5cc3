//! Where the server's pictures come from, and where their results go.

use std::path::Path;
use std::sync::Arc;

use super::draft::{Claim, Draft};
use super::inputs::Inputs;
use super::outputs::{Outputs, PNG_SUFFIX, ResultFiles};
use super::relative_path::RelativePath;
use super::uploads::Uploads;
use crate::error::Result;

pub struct Folders {
    pub inputs: Inputs,
    pub outputs: Outputs,
    pub uploads: Arc<Uploads>,
}

/// A result video that is being written.
pub struct VideoDraft {
    name: RelativePath,
    draft: Draft,
    is_upload: bool,
    /// Whether a copy goes among the uploads.
    is_private: bool,
}

impl VideoDraft {
    pub fn path(&self) -> &Path {
        self.draft.path()
    }
}

impl Folders {
    /// Stores a result at its input's own place, or its picture among the uploads if there is no `input`. Returns the
    /// picture's path under the outputs folder. The next request for that input replaces the first kind, so a result
    /// that `is_private` is stored in both ways, and the path that nobody else knows is returned.
    pub fn store(&self, input: Option<&RelativePath>, files: &ResultFiles, is_private: bool) -> Result<RelativePath> {
        if let Some(input) = input {
            let stem = self.inputs.result_stem(input);
            self.outputs.write(&stem, files, Claim::Served)?;
            if !is_private {
                return Ok(stem.with_suffix(PNG_SUFFIX));
            }
        }
        self.uploads.store(files.iter().find(|(suffix, _)| *suffix == PNG_SUFFIX).map_or(&[], |(_, png)| png))
    }

    /// Stores files at their input's own place, or each among the uploads if there is no `input`. Returns their paths
    /// under the outputs folder.
    pub fn store_each(&self, input: Option<&RelativePath>, files: &ResultFiles) -> Result<Vec<RelativePath>> {
        let Some(stem) = input.map(|input| self.inputs.result_stem(input)) else {
            let extension = |suffix: &'_ str| suffix.rsplit('.').next().unwrap_or_default().to_owned();
            return files.iter().map(|(suffix, bytes)| self.uploads.store_as(&extension(suffix), bytes)).collect();
        };
        self.outputs.write(&stem, files, Claim::Served)?;
        Ok(files.iter().map(|(suffix, _)| stem.with_suffix(suffix)).collect())
    }

    /// Begins a result video, for the same places as in [`Self::store`]. `suffix` follows its input's stem.
    pub fn draft_video(&self, input: Option<&RelativePath>, suffix: &str, is_private: bool) -> Result<VideoDraft> {
        let (name, draft) = match input.map(|input| self.inputs.result_stem(input).with_suffix(suffix)) {
            Some(name) => (name.clone(), self.outputs.draft(&name)?),
            None => self.uploads.draft("mp4")?,
        };
        Ok(VideoDraft { name, draft, is_upload: input.is_none(), is_private })
    }

    /// Fails once a video is too large to be kept, so that no more work is spent on it.
    pub fn check_video(&self, video: &VideoDraft) -> Result<()> {
        if video.is_upload || video.is_private { self.uploads.size_of([&video.draft]).map(drop) } else { Ok(()) }
    }

    /// Gives the video's path under the outputs folder.
    pub fn keep_video(
        &self,
        VideoDraft { mut name, draft, is_upload, is_private }: VideoDraft,
    ) -> Result<RelativePath> {
        if is_upload {
            return self.uploads.keep(name, draft);
        }
        if is_private {
            let (private_name, copy) = self.uploads.draft("mp4")?;
            std::fs::copy(draft.path(), copy.path()).map_err(Outputs::unwritable)?;
            name = self.uploads.keep(private_name, copy)?;
        }
        draft.keep(Claim::Served).map(|()| name).map_err(Outputs::unwritable)
    }
}
