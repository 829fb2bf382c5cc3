//! Where the server's pictures come from, and where their results go.

use std::path::Path;
use std::sync::Arc;

use super::inputs::Inputs;
use super::outputs::{Draft, Outputs, PNG_SUFFIX, ResultPair};
use super::relative_path::RelativePath;
use super::uploads::Uploads;
use crate::error::Result;

pub struct Folders {
    pub inputs: Inputs,
    pub outputs: Outputs,
    pub uploads: Arc<Uploads>,
}

pub enum VideoDraft {
    Public(Draft),
    Private { draft: Draft, copy: Option<Draft> },
}

impl VideoDraft {
    /// Where the video is to be written.
    pub fn path(&self) -> &Path {
        let (Self::Public(draft) | Self::Private { draft, .. }) = self;
        draft.path()
    }
}

impl Folders {
    /// Stores a result at its input's own place, or among the uploads if there is no `input`. Returns the picture's
    /// path under the outputs folder. The next request for that input replaces the first kind, so a result that
    /// `is_private` is stored in both ways, and the path that nobody else knows is returned.
    pub fn store(&self, input: Option<&RelativePath>, result: &ResultPair, is_private: bool) -> Result<RelativePath> {
        if let Some(input) = input {
            let stem = self.inputs.result_stem(input);
            self.outputs.write(&stem, &result.files())?;
            if !is_private {
                return Ok(stem.with_suffix(PNG_SUFFIX));
            }
        }
        self.uploads.store(&result.png)
    }

    /// Begins a result video, for the same places as in [`Self::store`]. `suffix` follows its input's stem.
    pub fn draft_video(&self, input: Option<&RelativePath>, suffix: &str, is_private: bool) -> Result<VideoDraft> {
        let beside_input = input.map(|input| self.outputs.draft(self.inputs.result_stem(input).with_suffix(suffix)));
        Ok(match beside_input.transpose()? {
            Some(draft) if !is_private => VideoDraft::Public(draft),
            copy => VideoDraft::Private { draft: self.uploads.draft()?, copy },
        })
    }

    /// Gives the video's path under the outputs folder.
    pub fn keep_video(&self, draft: VideoDraft) -> Result<RelativePath> {
        match draft {
            VideoDraft::Public(draft) => draft.keep(None),
            VideoDraft::Private { draft, copy } => {
                if let Some(copy) = copy {
                    copy.copy_from(&draft)?;
                    copy.keep(None)?;
                }
                self.uploads.keep(draft)
            }
        }
    }
}
