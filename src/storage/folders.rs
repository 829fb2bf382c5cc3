//! Where the server's pictures come from, and where their results go.

use std::sync::Arc;

use super::inputs::Inputs;
use super::outputs::{Outputs, ResultPair};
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
    /// path under the outputs folder.
    pub fn store(&self, input: Option<&RelativePath>, result: &ResultPair) -> Result<RelativePath> {
        match input {
            Some(input) => self.outputs.write_pair(&self.inputs.result_stem(input), result),
            None => self.uploads.store(&result.png),
        }
    }
}
