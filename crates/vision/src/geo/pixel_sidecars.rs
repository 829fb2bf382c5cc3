//! The part of a picture's sidecar files that decides which pixels a model sees.

use std::io;

use super::band_metadata::BandMetadata;
use super::sidecar_files::Sidecars;
use crate::read_at::StoredFile;

#[derive(Clone, Default)]
pub struct PixelSidecars {
    /// What GDAL's `.aux.xml` says about the bands. It wins over a TIFF's tags.
    pub(crate) bands: BandMetadata,
    /// GDAL's `.msk`.
    pub mask: Option<StoredFile>,
    /// Whether the picture has a sidecar that only a GIS would write.
    pub(crate) is_map: bool,
}

impl PixelSidecars {
    pub fn of(Sidecars { world_file, gdal_metadata, mask, .. }: &Sidecars) -> Self {
        Self {
            bands: gdal_metadata.as_deref().map(BandMetadata::of_aux_xml).unwrap_or_default(),
            mask: mask.clone(),
            is_map: world_file.is_some() || gdal_metadata.is_some(),
        }
    }

    pub fn may_mark_no_data(&self) -> bool {
        self.mask.is_some() || self.bands.has_no_data()
    }

    /// A text that changes with the mask and the band metadata, and is empty if there is neither. This blocks.
    pub fn fingerprint(&self) -> io::Result<String> {
        let mask = self.mask.as_ref().map(|mask| mask.fingerprint()).transpose()?;
        Ok(mask.unwrap_or_default() + &self.bands.fingerprint())
    }
}
