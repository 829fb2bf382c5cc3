//! A run's files under `--outputs`: storing them, and telling which of them an earlier run has already made.

use seggate_engine::models::Profile;
use seggate_engine::options::{Delivery, Format, Options};
use seggate_vision::digest::sha256;
use seggate_vision::error::Result;
use seggate_vision::geo::Georeference;
use serde_json::json;

use crate::formats;
use crate::storage::{BOXES_SUFFIX, Claim, Location, Outputs, PNG_SUFFIX, RelativePath, ResultStore};

pub struct Results {
    pub outputs: Outputs,
    pub options: Options,
    /// The model's name on its backend.
    pub model: String,
}

impl Results {
    pub fn location(&self, stem: &RelativePath, suffix: &str) -> Location {
        self.outputs.location_of(&stem.with_suffix(suffix))
    }

    /// Where a picture's result goes; `None` if the options store none.
    pub fn of_picture(&self, stem: &RelativePath) -> Option<Location> {
        formats::suffix(&self.options).map(|suffix| self.location(stem, suffix))
    }

    pub fn store(&self, stem: &RelativePath, recipe: &str) -> ResultStore {
        ResultStore::beside_input(&self.outputs, stem.clone(), Claim::Replace(recipe.into()))
    }

    /// Whether this recipe made all of a picture's files.
    pub async fn has_picture(&self, stem: &RelativePath, recipe: &str) -> bool {
        let Some(result) = self.of_picture(stem) else { return false };
        let boxes = (self.options.format == Format::Json).then(|| self.location(stem, BOXES_SUFFIX));
        self.has_all(boxes.into_iter().chain([result]).collect(), recipe).await
    }

    /// Whether this recipe made each of these files.
    pub async fn has_all(&self, files: Vec<Location>, recipe: &str) -> bool {
        for file in files {
            // A label that someone has corrected still counts. A redaction counts only as it was written.
            let mark = if self.options.render.redacts() { file.intact_mark().await } else { file.mark().await };
            if mark.is_none_or(|mark| mark.recipe != recipe) {
                return false;
            }
            file.sweep_beside().await;
        }
        true
    }

    /// A hiding run that fails must not leave an overlay, or a weaker result, under the name of its own.
    pub async fn withdraw_if_stale(&self, file: &Location, recipe: &str) -> Result<()> {
        if self.options.hides() { self.remove_if_stale(file, recipe).await } else { Ok(()) }
    }

    /// What follows the stem in the name under which a hidden picture is expected, if one is.
    pub fn hidden_suffix(&self) -> Option<&'static str> {
        let Options { format, overlay, render, .. } = self.options;
        // A raster's layer has an overlay beside it, although a picture's has none.
        if (format, overlay) == (Format::Geojson, Delivery::File) {
            return render.hides_objects().then_some(PNG_SUFFIX);
        }
        formats::suffix(&self.options).filter(|_| self.options.hides())
    }

    /// Removes a file that seggate has made by another recipe.
    pub async fn remove_if_stale(&self, file: &Location, recipe: &str) -> Result<()> {
        if file.own_mark().await.is_some_and(|mark| mark.recipe != recipe) {
            file.remove().await.map_err(Outputs::unwritable)?;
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
