//! The rasters that a run's files stand for: each by itself, or with `--mosaic` all as one.

use std::path::Path;

use seggate_engine::pipeline::RasterFiles;
use seggate_vision::error::{Code, Result};

use crate::runs::picture_file::STANDARD_INPUT;
use crate::runs::raster::{Opener, is_vrt};
use crate::storage::{FoundFile, Location, RelativePath};

/// The name of a mosaic whose files are in no folder of the user's.
const UNNAMED_MOSAIC: &str = "mosaic";

pub enum FoundRaster {
    File(FoundFile),
    /// The mosaic's line and its results are named after the `folder` that holds all its files.
    Mosaic {
        folder: Location,
        files: Vec<FoundFile>,
    },
}

/// A VRT that has been fetched from an address is no file of the user's, and may name no other.
pub fn is_own_vrt(file: &FoundFile) -> bool {
    is_vrt(&file.location) && file.download.is_none()
}

impl FoundRaster {
    /// The `files` that were found under the `paths`. A VRT is a mosaic of its own, and joins no other.
    pub fn list(files: Vec<FoundFile>, is_mosaic: bool, paths: &[Location]) -> Vec<Self> {
        let (members, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_mosaic && !is_own_vrt(file));
        let folder = members.first().map(|first| match paths {
            [only] if !first.named => only.clone(),
            _ => common_folder(first).unwrap_or_else(|| Location::on_disk(UNNAMED_MOSAIC)),
        });
        let mosaic = folder.map(|folder| Self::Mosaic { folder, files: members });
        mosaic.into_iter().chain(others.into_iter().map(Self::File)).collect()
    }

    pub fn file_id(&self) -> String {
        match self {
            Self::File(file) => file.file_id(),
            Self::Mosaic { folder, .. } => folder.to_string(),
        }
    }

    pub fn location(&self) -> &Location {
        match self {
            Self::File(file) => &file.location,
            Self::Mosaic { folder, .. } => folder,
        }
    }

    /// What its results are named after, and its files.
    pub async fn open(&self, opener: Opener<'_>) -> Result<(RelativePath, RasterFiles)> {
        match self {
            Self::File(file) if file.location.path() == STANDARD_INPUT => {
                Err(Code::BadOption.because("--area reads a map by windows, so it needs a file and not a pipe"))
            }
            Self::File(file) => {
                let stem = file.place()?.result_stem(&file.location).await;
                let raster = match is_own_vrt(file) {
                    true => opener.vrt(&file.location, &file.file_id()).await?,
                    false => opener.file(&file.location, file.file_id()).await?,
                };
                Ok((stem, raster))
            }
            Self::Mosaic { folder, files } => {
                // A folder that is given as `.` has a name too.
                let path = folder.path().file_name().map_or_else(|| folder.canonical_path(), Into::into);
                let stem = RelativePath::new(path.file_name().unwrap_or(UNNAMED_MOSAIC.as_ref()))?;
                Ok((stem, opener.mosaic(files, &self.file_id()).await?))
            }
        }
    }
}

/// The folder from which the names of a run's files start, going by one of them.
fn common_folder(file: &FoundFile) -> Option<Location> {
    let depth = file.name.as_ref().ok().filter(|_| file.download.is_none())?.parts().count();
    let parent = file.location.path().parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    let parent = file.location.with_path(parent.into()).canonical_path();
    Some(file.location.with_path(parent.ancestors().nth(depth - 1)?.into()))
}
