//! The library's way in: a `Runner` whose sources are the caller's pictures, and whose results are plain values.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{Stream, StreamExt};
use seggate_vision::error::{Code, Result, unreadable};
use seggate_vision::read_at::on_disk;
use seggate_vision::{Picture, Size};

use super::input::Input;
use super::memory::Needs;
use super::outcome::{Outcome, Segmentation};
use super::retry::RetryPolicy;
use super::runner::{Prepare, Runner, Source};
use super::segmenter::Segmenter;
use crate::options::Options;
use crate::tasks::blocking;

/// The id that the log and a model server get for the library's calls.
const REQUEST_ID: &str = "library";

/// A picture to segment. A path and a file's bytes convert into this, and [`PictureSource::rgb`] takes pixels.
#[derive(Clone)]
pub struct PictureSource(Origin);

#[derive(Clone)]
enum Origin {
    Bytes(Bytes),
    Path(PathBuf),
    Pixels(Arc<Picture>),
}

/// Takes the segmentation out of each outcome, and so gives the picture's permit back.
struct PlainResult;

impl Segmenter {
    /// Finds the instances in one picture, each with its mask if the model makes masks.
    ///
    /// Any number of calls may run at once. Dropping the future abandons the picture.
    pub async fn segment(
        self: &Arc<Self>,
        picture: impl Into<PictureSource>,
        options: &Options,
    ) -> Result<Segmentation> {
        self.runner(options).await?.run_one(Arc::new(picture.into()), Arc::new(PlainResult)).await
    }

    /// Segments several pictures at once, and gives one result for each, in their order.
    ///
    /// A picture that fails gives an error in its place, and the stream goes on. At most `max_running` pictures are
    /// taken from `pictures` ahead of the reader. Dropping the stream abandons them.
    pub async fn stream<Pictures>(
        self: &Arc<Self>,
        pictures: Pictures,
        options: &Options,
    ) -> Result<impl Stream<Item = Result<Segmentation>> + Unpin + use<Pictures>>
    where
        Pictures: Stream<Item: Into<PictureSource>>,
    {
        let runner = self.runner(options).await?;
        let sources = pictures.map(Into::<PictureSource>::into);
        let results = runner.results(self.limits.pictures_in_flight(), sources, Arc::new(PlainResult));
        Ok(Box::pin(results.map(|(_, result)| result)))
    }

    async fn runner(self: &Arc<Self>, options: &Options) -> Result<Arc<Runner>> {
        options.check_typed()?;
        self.ready_runner(options, REQUEST_ID).await
    }

    /// Waits for the model as a command does, and opens a runner for options that have been checked.
    #[doc(hidden)]
    pub async fn ready_runner(self: &Arc<Self>, options: &Options, request_id: &str) -> Result<Arc<Runner>> {
        let retry = RetryPolicy::for_long_run(&self.limits);
        retry.until_ready(self.catalog.find(options.model.as_deref())?, options.version.as_deref()).await?;
        Runner::open(self, options.clone(), retry, request_id)
    }
}

impl PictureSource {
    /// Upright pixels, row by row with no padding, as three bytes each: red, green and blue.
    pub fn rgb(width: u32, height: u32, pixels: Vec<u8>) -> Result<Self> {
        let (size, length) = (Size::new(width, height), pixels.len());
        let misfit = || Code::UnsupportedPicture.because(format!("{length} bytes are not an RGB picture of {size}"));
        let picture = (size.pixels() <= length as u64).then(|| Picture::from_rgb(size, pixels)).flatten();
        Ok(Self(Origin::Pixels(picture.ok_or_else(misfit)?.into())))
    }
}

impl From<Bytes> for PictureSource {
    fn from(file: Bytes) -> Self {
        Self(Origin::Bytes(file))
    }
}

impl From<Vec<u8>> for PictureSource {
    fn from(file: Vec<u8>) -> Self {
        Bytes::from(file).into()
    }
}

impl From<PathBuf> for PictureSource {
    fn from(path: PathBuf) -> Self {
        Self(Origin::Path(path))
    }
}

impl From<&Path> for PictureSource {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl Source for PictureSource {
    fn name(&self) -> String {
        match &self.0 {
            Origin::Path(path) => path.display().to_string(),
            Origin::Bytes(_) | Origin::Pixels(_) => "a picture".into(),
        }
    }

    async fn open(&self) -> Result<Input> {
        match self.0.clone() {
            Origin::Bytes(file) => Ok(Input::Bytes(file)),
            Origin::Pixels(picture) => Ok(Input::Pixels(picture)),
            Origin::Path(path) => {
                blocking(move || File::open(path).and_then(on_disk)).await?.map(Input::File).map_err(unreadable)
            }
        }
    }
}

impl Prepare<PictureSource> for PlainResult {
    type Output = Segmentation;

    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: false }
    }

    async fn prepare(self: Arc<Self>, _: Arc<PictureSource>, outcome: Outcome) -> Result<Segmentation> {
        Ok(Arc::unwrap_or_clone(outcome.segmentation))
    }
}

#[cfg(test)]
mod tests;
