//! Where the server's pictures come from, and where their results go.

use std::sync::Arc;

use super::inputs::Inputs;
use super::outputs::{Outputs, PNG_SUFFIX, ResultPair};
use super::relative_path::RelativePath;
use super::uploads::Uploads;
use crate::error::Result;

pub struct Folders {
    pub inputs: Inputs,
    pub outputs: Outputs,
    pub uploads: Arc<Uploads>,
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
}
