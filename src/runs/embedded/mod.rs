//! Runs for a program that embeds seggate, as the Python package does. They store nothing, and give plain values.

mod found;
mod frames;
mod location;
mod pictures;

use std::path::PathBuf;
use std::sync::Arc;

pub use found::Found;
use futures_util::stream::{self, BoxStream, StreamExt};
pub use pictures::StillSource;
use seggate_engine::options::{Delivery, Format, Options};
use seggate_engine::pipeline::RetryPolicy;
use seggate_engine::tasks::stopped;
use seggate_vision::Size;
use seggate_vision::error::{Code, Result};
use tokio_util::task::AbortOnDropHandle;

use super::predict::{Find, Search};
use super::tools::Tools;
use crate::storage::Location;
use crate::video::StreamAddress;

/// An open model, with all that its runs need.
#[derive(Clone)]
pub struct Embedded {
    tools: Tools,
    trusts_cameras: bool,
}

impl Embedded {
    pub(crate) fn new(tools: Tools, trusts_cameras: bool) -> Self {
        Self { tools, trusts_cameras }
    }

    /// A call's options, over the model's defaults.
    pub fn options(&self, pairs: Vec<(String, String)>) -> Result<Arc<Options>> {
        let options = self.tools.segmenter.catalog.options(pairs)?;
        Ok(Arc::new(Options { format: Format::Json, overlay: Delivery::File, ..options }))
    }

    /// For a caller that is about to copy a picture of this size.
    pub fn check_size(&self, size: Size) -> Result<()> {
        self.tools.segmenter.limits.check_pixels(size)
    }

    /// How many pictures keep the model busy.
    pub fn pictures_in_flight(&self) -> usize {
        self.tools.segmenter.limits.running
    }

    pub async fn class_names(self) -> Result<Vec<String>> {
        let segmenter = &self.tools.segmenter;
        let retry = RetryPolicy::for_long_run(&segmenter.limits);
        let version = segmenter.catalog.defaults.serving.version.as_deref();
        Ok(retry.until_ready(segmenter.catalog.find(None)?, version).await?.names.to_vec())
    }

    pub async fn segment(self, source: StillSource, options: Arc<Options>) -> Result<Found> {
        source.segment(self.tools, options).await
    }

    /// The results of a folder's pictures, of a picture, or of the frames of a video or a live stream, in their order.
    pub async fn stream(self, path: PathBuf, options: Arc<Options>) -> Result<BoxStream<'static, Result<Found>>> {
        if let Some(address) = StreamAddress::recognise(&path.to_string_lossy()) {
            return frames::of_camera(self.tools, address, self.trusts_cameras, options).await;
        }
        let source = location::parse(path)?;
        let search = Search { paths: vec![source.clone()], outputs: Location::on_disk("outputs"), dataset: None };
        let mut finds = search.finds(stream::empty().boxed());
        let mut advice = "";
        let first = loop {
            match finds.next().await {
                Some(Find::Video(video)) if video.named => {
                    return frames::of_file(self.tools, video.location, options).await;
                }
                Some(Find::Video(_)) => advice = "; give each of its videos to `stream` by its own path",
                Some(Find::EarlierResult) => {}
                Some(picture) => break picture,
                None => return Err(Code::FileNotFound.because(format!("there are no pictures in {source}{advice}"))),
            }
        };
        let in_flight = self.pictures_in_flight();
        let start = move |find| {
            let Find::Picture(file) = find else { return std::future::ready(None) };
            let (model, options) = (self.clone(), Arc::clone(&options));
            let segment = async move {
                file.place().map_err(|why| why.code.because(format!("{}: {why}", file.location)))?;
                model.segment(StillSource::at(file.location), options).await
            };
            // As a task of its own, a picture goes on while the caller works on an earlier result.
            let task = AbortOnDropHandle::new(tokio::spawn(segment));
            std::future::ready(Some(async { task.await.map_err(stopped)? }))
        };
        Ok(stream::iter([first]).chain(finds).filter_map(start).buffered(in_flight).boxed())
    }

    /// Gives back what model servers hold for this process, such as shared memory.
    pub async fn close(self) {
        self.tools.segmenter.close().await;
    }
}
