//! The TIFFs of a run that are too large to be pictures: a line, GeoJSON and a reduced overlay for each.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;
use tokio::task::block_in_place;

use super::picture::Predictor;
use crate::error::{Result, unreadable};
use crate::formats::geojson::GEOJSON_SUFFIX;
use crate::formats::json_line;
use crate::options::Delivery;
use crate::pipeline::{Extent, Pipeline, Prepare, RasterJob, Runner};
use crate::runs::journal::{Console, Entry};
use crate::runs::picture_file::PictureFile;
use crate::runs::raster::{Checkpoint, Raster, RasterResult, open_raster, suits_rasters};
use crate::storage::{self, Claim, FoundFile, Outputs, PNG_SUFFIX, may_be_tiff};

impl Predictor {
    /// Whether this file is to be read window by window. This blocks.
    pub fn takes_as_raster(&self, found: &FoundFile, runner: &Runner) -> bool {
        if self.has_dataset() || !suits_rasters(&self.results.options) || !may_be_tiff(&found.path) {
            return false;
        }
        let extent = storage::open(&found.path).ok().and_then(|file| Extent::of_raster(&*file));
        extent.is_some_and(|extent| runner.is_past_limits(extent, Prepare::<PictureFile>::needs(self), &self.profile))
    }

    pub async fn raster(&self, found: FoundFile, pipeline: &Arc<Pipeline>, console: &dyn Console) -> Result<Entry> {
        let (outputs, options, file_id) = (&self.results.outputs, &self.results.options, found.file_id());
        let stem = block_in_place(|| found.name.map(|name| name.result_stem(&found.path))).map_err(unreadable)?;
        let file = block_in_place(|| {
            open_raster(storage::open(&found.path).map_err(unreadable)?, &found.path, &storage::open)
        })?;
        let (raster, mask, place) = (Arc::clone(&file.file), file.mask.clone(), file.georeference.clone());
        // A file that cannot be read by windows is refused before all of it is hashed.
        let job = RasterJob::open(pipeline, pipeline.video_slot()?, file, options, "predict").await?;
        let fingerprints: std::io::Result<String> =
            block_in_place(|| mask.iter().chain([&raster]).map(|file| file.fingerprint()).collect());
        let recipe = self.results.recipe_with_place(&fingerprints.map_err(unreadable)?, place.as_ref(), &job.profile);

        let name = stem.with_suffix(GEOJSON_SUFFIX);
        let output = outputs.path_of(&name);
        let overlay = (options.overlay == Delivery::File).then(|| outputs.path_of(&stem.with_suffix(PNG_SUFFIX)));
        let are_there = || overlay.iter().chain([&output]).all(|path| self.results.is_there(path, &recipe));
        if self.skip_existing && block_in_place(are_there) {
            return Ok(Entry::Skipped(Some(output.display().to_string())));
        }
        let mut draft = outputs.draft(&name)?;
        // With results in a bucket there may be no folder for it, and the run then cannot be resumed.
        let open_checkpoint =
            || draft.notes_path().ok().map(|path| Checkpoint::open(path, &recipe, self.skip_existing)).transpose();
        let mut checkpoint = block_in_place(open_checkpoint).map_err(Outputs::unwritable)?;

        let bands = job.pyramid.bands().len();
        console.begin_progress("rows of tiles", Box::new(move || bands));
        let run = Raster { job, options, file_id, checkpoint: checkpoint.as_mut(), advance: &|| console.advance() };
        let result = run.run(&mut draft).await;
        console.end_progress();
        let RasterResult { report, features, overlay_files } = result?;
        block_in_place(|| {
            let files: Vec<_> = overlay_files.iter().map(|(suffix, bytes)| (*suffix, &bytes[..])).collect();
            outputs.write(&stem, &files, Claim::Replace(&recipe))?;
            draft
                .keep(Claim::Replace(&recipe))
                .and_then(|()| checkpoint.map_or(Ok(()), Checkpoint::remove))
                .map_err(Outputs::unwritable)
        })?;
        let shown = |path: PathBuf| path.display().to_string();
        json_line(report, json!({"features": features, "output": shown(output), "overlay": overlay.map(shown)}))
            .map(Entry::Done)
    }
}
