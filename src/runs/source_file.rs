//! A file that is about to be run, and whether it is a picture, a raster or a video.

use std::path::Path;

use seggate_engine::models::Profile;
use seggate_engine::options::Options;
use seggate_engine::pipeline::{Extent, Limits, LongRunSlot, MIB, Planner, RasterFiles, RetryPolicy, Segmenter};
use seggate_vision::error::{Code, Result};

use super::media::{Media, media_of};
use super::raster::{Opener, suits_rasters};
use crate::formats;
use crate::storage::{Location, Spooled, may_be_tiff};
use crate::video::Ffmpeg;

pub enum FileKind {
    Picture,
    /// A TIFF that is past the limits of a picture, a mosaic, or an area of a map. It is read window by window.
    Raster(Box<RasterFiles>),
    Video,
}

/// It is told how long a copy in the temporary folder will be, and may refuse that.
pub type AdmitCopy = Box<dyn FnMut(u64) -> Result<()> + Send + Sync>;

pub struct SourceFile {
    /// Its name as the user knows it.
    pub file_id: String,
    pub location: Location,
    /// With `None`, the run finds out.
    pub kind: Option<FileKind>,
    /// An upload or a download, which `location` leads to, or else a copy for ffmpeg.
    pub copy: Option<Spooled>,
    pub admit_copy: AdmitCopy,
}

impl SourceFile {
    pub fn new(file_id: String, location: Location, kind: Option<FileKind>) -> Self {
        Self { file_id, location, kind, copy: None, admit_copy: Box::new(|_| Ok(())) }
    }

    /// The file's path for another program. An object is copied for that, once.
    pub async fn local_path(&mut self) -> Result<&Path> {
        if self.copy.is_none() {
            self.copy = Spooled::copy_if_needed(&self.location, &mut self.admit_copy).await?;
        }
        Ok(self.copy.as_ref().map_or(self.location.path(), Spooled::path))
    }

    pub(super) async fn examine(
        &self,
        segmenter: &Segmenter,
        options: &Options,
        slot: &LongRunSlot,
    ) -> Result<FileKind> {
        if media_of(&self.location).await == Some(Media::Video) {
            return Ok(FileKind::Video);
        }
        let model = segmenter.catalog.find(options.model.as_deref())?;
        let profile =
            RetryPolicy::for_slot(&segmenter.limits, slot).until_ready(model, options.version.as_deref()).await?;
        if !is_raster(&self.location, &segmenter.limits, options, &profile).await {
            return Ok(FileKind::Picture);
        }
        let opener = Opener { limits: segmenter.limits, area: None };
        Ok(FileKind::Raster(opener.file(&self.location, self.file_id.clone()).await?.into()))
    }
}

/// Fails if an upload or a download may not reach this length.
pub fn check_length(bytes: u64, max_video_bytes: u64) -> Result<()> {
    if bytes <= max_video_bytes {
        return Ok(());
    }
    let limit = max_video_bytes / MIB;
    Err(Code::BodyTooLarge.because(format!("the file is over the limit of {limit} MiB (--max-video-mib)")))
}

/// Fails if no file of this one's kind could be run with these options.
pub async fn check_kind(file: &Location, options: &Options, ffmpeg: &Ffmpeg) -> Result<()> {
    match media_of(file).await {
        Some(Media::Picture) => formats::check_for_pictures(options),
        Some(Media::Video) => {
            formats::video_suffix(options)?;
            ffmpeg.check_installed().await
        }
        None => Ok(()),
    }
}

/// Whether a file is a TIFF that is too large to be a picture, and whose windows can give what the options ask for.
pub async fn is_raster(file: &Location, limits: &Limits, options: &Options, profile: &Profile) -> bool {
    if !suits_rasters(options) || !may_be_tiff(file.path()) {
        return false;
    }
    let extent = file.peek(true, |file| Extent::of_raster(&*file)).await;
    extent.is_some_and(|extent| Planner { limits, options }.is_past_limits(extent, formats::needs(options), profile))
}
