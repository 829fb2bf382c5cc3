//! The files beside a picture that place it on the earth and mask it, as GDAL and QGIS name them.

use std::io;
use std::path::{Path, PathBuf};

use crate::read_at::{ReadAt, StoredFile};
use crate::text::decode_text;

/// GDAL's histograms make an `.aux.xml` of some kilobytes for each band.
const MAX_TEXT_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Sidecars {
    /// The six numbers of `a.tfw`, `a.jgw` and their like.
    pub world_file: Option<String>,
    /// The WKT of `a.prj`.
    pub projection: Option<String>,
    /// GDAL's `a.png.aux.xml`.
    pub gdal_metadata: Option<String>,
    /// GDAL's `a.png.msk`.
    pub mask: Option<StoredFile>,
}

impl Sidecars {
    /// For each of the four fields in turn, the paths to try. The first that exists counts.
    pub fn paths(picture: &Path) -> [Vec<PathBuf>; 4] {
        let in_both_cases = |extension: &String| [extension.clone(), extension.to_uppercase()];
        let with_any = |extensions: &[String]| -> Vec<PathBuf> {
            extensions.iter().flat_map(in_both_cases).map(|extension| picture.with_extension(extension)).collect()
        };
        let own = picture.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let short: String = own.chars().take(1).chain(own.chars().last()).collect();
        [
            with_any(&[format!("{short}w"), format!("{own}w"), "wld".into()]),
            with_any(&["prj".into()]),
            vec![picture.with_added_extension("aux.xml")],
            vec![picture.with_added_extension("msk")],
        ]
    }

    /// The text of one such file. This blocks.
    pub fn text_of(file: &dyn ReadAt) -> io::Result<String> {
        decode_text(&file.range(0, MAX_TEXT_BYTES)?).map_err(io::Error::other)
    }
}

/// Whether this is one of GDAL's files of overviews or of a mask. They are TIFFs, but no pictures of their own.
pub fn is_raster_sidecar(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ovr" || extension == "msk")
}
