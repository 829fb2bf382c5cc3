//! The files beside a picture that place it on the earth, as GDAL and QGIS name them.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::stored_file::StoredFile;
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
}

impl Sidecars {
    /// This blocks.
    pub fn of(picture: &Path, open: &dyn Fn(&Path) -> io::Result<StoredFile>) -> io::Result<Self> {
        let first_of = |paths: &[PathBuf]| paths.iter().find_map(|path| text_of(path, open).transpose()).transpose();
        let in_both_cases = |extension: &String| [extension.clone(), extension.to_uppercase()];
        let with_any = |extensions: &[String]| -> Vec<PathBuf> {
            extensions.iter().flat_map(in_both_cases).map(|extension| picture.with_extension(extension)).collect()
        };
        let own = picture.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let short: String = own.chars().take(1).chain(own.chars().last()).collect();
        let world_file = first_of(&with_any(&[format!("{short}w"), format!("{own}w"), "wld".into()]))?;
        Ok(Self {
            world_file,
            projection: first_of(&with_any(&["prj".into()]))?,
            gdal_metadata: first_of(&[picture.with_added_extension("aux.xml")])?,
        })
    }
}

/// Whether this is one of GDAL's files of overviews or of a mask. They are TIFFs, but no pictures of their own.
pub fn is_raster_sidecar(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ovr" || extension == "msk")
}

fn text_of(path: &Path, open: &dyn Fn(&Path) -> io::Result<StoredFile>) -> io::Result<Option<String>> {
    let read = || decode_text(&open(path)?.range(0, MAX_TEXT_BYTES)?).map_err(io::Error::other);
    match read() {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => Ok(None),
        Err(cause) => Err(io::Error::other(format!("{:?}: {cause}", path.file_name().unwrap_or_default()))),
        Ok(text) => Ok(Some(text)),
    }
}
