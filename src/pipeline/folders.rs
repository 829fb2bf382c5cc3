//! Where the server's pictures come from, and where their results go. Calls block.

use super::{Outcome, Rendered};
use crate::error::Result;
use crate::storage::{Inputs, Name, Outputs, Uploads};

/// What follows the stem in a result picture's name.
pub const PNG_SUFFIX: &str = "-seg.png";

pub struct Folders {
    pub inputs: Inputs,
    pub outputs: Outputs,
    pub uploads: Uploads,
}

impl Folders {
    /// Stores the result picture: at the input's own place, or among the uploads if there is no `input`.
    pub fn store(&self, input: Option<&Name>, outcome: &mut Outcome) -> Result<()> {
        if let Rendered::Encoded(png) = &outcome.picture {
            outcome.picture = Rendered::Stored(match input {
                Some(name) => store_pair(&self.outputs, &self.inputs.result_stem(name), png, outcome)?,
                None => self.uploads.store(png)?,
            });
        }
        Ok(())
    }
}

/// Writes `-seg.txt` and then `-seg.png`, so that the picture, whose name is returned, vouches for both.
pub fn store_pair(outputs: &Outputs, stem: &Name, png: &[u8], outcome: &Outcome) -> Result<Name> {
    let (boxes, picture) = (stem.with_suffix("-seg.txt"), stem.with_suffix(PNG_SUFFIX));
    outputs.write(&[(&boxes, outcome.box_lines().as_bytes()), (&picture, png)])?;
    Ok(picture)
}
