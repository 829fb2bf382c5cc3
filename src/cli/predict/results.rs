//! A run's files under `--outputs`: storing them, and telling which of them an earlier run has already made.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::opened::OpenedItem;
use crate::error::Result;
use crate::formats::{self, ResultFile};
use crate::models::Profile;
use crate::options::{Format, Options};
use crate::storage::{BOXES_SUFFIX, Mark, Outputs, sha256};

pub struct Results {
    pub outputs: Outputs,
    pub options: Options,
    /// The model's name on its backend.
    pub model: String,
}

impl Results {
    /// The path of the picture's result; `None` if the options store none.
    pub fn path(&self, item: &OpenedItem) -> Option<PathBuf> {
        formats::suffix(&self.options).map(|suffix| self.outputs.path_of(&item.stem.with_suffix(suffix)))
    }

    /// Whether this very picture, model and options made the files that are there. This blocks.
    pub fn are_there(&self, item: &OpenedItem, profile: &Profile) -> bool {
        let recipe = self.recipe(&item.sha256, profile);
        let is_there = |path: PathBuf| self.is_there(&path, &recipe);
        let boxes =
            (self.options.format == Format::Json).then(|| self.outputs.path_of(&item.stem.with_suffix(BOXES_SUFFIX)));
        self.path(item).is_some_and(is_there) && boxes.is_none_or(is_there)
    }

    /// This blocks.
    pub fn store(&self, item: &OpenedItem, profile: &Profile, file: &ResultFile) -> Result<()> {
        let recipe = self.recipe(&item.sha256, profile);
        match (file, formats::suffix(&self.options)) {
            (ResultFile::Pair(pair), _) => self.outputs.write_marked(&item.stem, &pair.files(), &recipe),
            (ResultFile::Document(document), Some(suffix)) => {
                self.outputs.write_marked(&item.stem, &[(suffix, &document.bytes)], &recipe)
            }
            (ResultFile::Document(_), None) => Ok(()),
        }
    }

    /// Whether this recipe made the file at `path`. This blocks.
    pub fn is_there(&self, path: &Path, recipe: &str) -> bool {
        // A label that someone has corrected still counts. A redaction counts only as it was written.
        let is_trusted = |mark: &Mark| !self.options.render.redacts() || mark.is_intact(path);
        Mark::of(path).is_some_and(|mark| mark.recipe == recipe && is_trusted(&mark))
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
