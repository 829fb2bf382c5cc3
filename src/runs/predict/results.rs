//! A run's files under `--outputs`: storing them, and telling which of them an earlier run has already made.

use std::path::{Path, PathBuf};

use serde_json::json;

use crate::error::Result;
use crate::formats::{self, ResultFile};
use crate::geo::Georeference;
use crate::models::Profile;
use crate::options::{Format, Options};
use crate::storage::{BOXES_SUFFIX, Claim, Mark, Outputs, RelativePath, sha256};

pub struct Results {
    pub outputs: Outputs,
    pub options: Options,
    /// The model's name on its backend.
    pub model: String,
}

impl Results {
    /// The path of a picture's result; `None` if the options store none.
    pub fn path(&self, stem: &RelativePath) -> Option<PathBuf> {
        formats::suffix(&self.options).map(|suffix| self.outputs.path_of(&stem.with_suffix(suffix)))
    }

    /// The same, for its line.
    pub fn output(&self, stem: &RelativePath) -> Option<String> {
        self.path(stem).map(|path| path.display().to_string())
    }

    /// Whether this recipe made all of a picture's files. This blocks.
    pub fn are_there(&self, stem: &RelativePath, recipe: &str) -> bool {
        let is_there = |suffix| self.is_there(&self.outputs.path_of(&stem.with_suffix(suffix)), recipe);
        let has_boxes = self.options.format == Format::Json;
        formats::suffix(&self.options).is_some_and(is_there) && (!has_boxes || is_there(BOXES_SUFFIX))
    }

    /// This blocks.
    pub fn store(&self, stem: &RelativePath, file: &ResultFile, recipe: &str) -> Result<()> {
        self.outputs.write(stem, &file.files(&self.options), Claim::Replace(recipe))
    }

    /// Whether this recipe made the file at `path`. This blocks.
    pub fn is_there(&self, path: &Path, recipe: &str) -> bool {
        // A label that someone has corrected still counts. A redaction counts only as it was written.
        let is_trusted = |mark: &Mark| !self.options.render.redacts() || mark.is_intact(path);
        Mark::of(path).is_some_and(|mark| mark.recipe == recipe && is_trusted(&mark))
    }

    /// A hiding run that fails must not leave an overlay, or a weaker result, under the name of its own. This blocks.
    pub fn withdraw_if_stale(&self, path: &Path, recipe: &str) -> Result<()> {
        if self.options.hides() && Mark::of_own(path).is_some_and(|mark| mark.recipe != recipe) {
            Mark::remove_with_file(path).map_err(Outputs::unwritable)?;
        }
        Ok(())
    }

    /// As [`Self::recipe`]. A world file decides a result as much as its picture does.
    pub fn recipe_with_place(&self, input_sha256: &str, place: Option<&Georeference>, profile: &Profile) -> String {
        self.recipe(&(input_sha256.to_owned() + &place.map(Georeference::gdal_metadata).unwrap_or_default()), profile)
    }

    /// A digest of all that decides a result. It is stored, so a change to its form makes every resumed run start over.
    pub fn recipe(&self, input_sha256: &str, profile: &Profile) -> String {
        let description = &profile.description;
        let facts = json!({
            "picture": input_sha256,
            "model": [self.model, description.digest, description.versions, description.metadata],
            "read as": [profile.head.name(), profile.input.size.width, profile.input.size.height, *profile.names],
            "options": self.options.changes(),
        });
        sha256(facts.to_string().as_bytes()).unwrap_or_default()
    }
}
