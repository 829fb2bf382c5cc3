//! One still picture, from its source to its result.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use seggate_engine::options::{Delivery, Options};
use seggate_engine::pipeline::{Input, Needs, Outcome, Prepare, Source};
use seggate_vision::Picture;
use seggate_vision::error::{Code, Result, unreadable};
use seggate_vision::geo::Sidecars;

use super::found::{Found, Pixels, REQUEST_ID};
use crate::formats::{picture, to_json};
use crate::runs::tools::Tools;
use crate::storage::Location;

pub struct StillSource(Origin);

enum Origin {
    File(Location),
    Bytes(Bytes),
    Pixels(Arc<Picture>),
}

impl StillSource {
    /// A path on a disk, or an `s3://` address.
    pub fn path(path: PathBuf) -> Result<Self> {
        if path.is_dir() {
            let advice = "give its path alone to `stream`";
            return Err(Code::BadRequest.because(format!("{} is a folder; {advice}", path.display())));
        }
        super::location::parse(path).map(Self::at)
    }

    /// The contents of a picture's file.
    pub fn bytes(file: Vec<u8>) -> Self {
        Self(Origin::Bytes(file.into()))
    }

    pub fn pixels(picture: Picture) -> Self {
        Self(Origin::Pixels(picture.into()))
    }

    pub(super) fn at(file: Location) -> Self {
        Self(Origin::File(file))
    }

    pub(super) async fn segment(self, tools: Tools, options: Arc<Options>) -> Result<Found> {
        let started = Instant::now();
        let runner = tools.segmenter.ready_runner(&options, REQUEST_ID).await?;
        let (has_pixels, is_file) = (matches!(self.0, Origin::Pixels(_)), matches!(self.0, Origin::File(_)));
        let (name, keeping) = (self.name(), Keeping { tools, options, has_pixels, started });
        let found = runner.run_one(self.into(), keeping.into()).await;
        found.map_err(|why| if is_file { why.code.because(format!("{name}: {why}")) } else { why })
    }
}

impl Source for StillSource {
    fn name(&self) -> String {
        if let Origin::File(file) = &self.0 { file.to_string() } else { "picture".into() }
    }

    async fn open(&self) -> Result<Input> {
        match &self.0 {
            Origin::File(file) => file.open().await.map(Input::File).map_err(unreadable),
            Origin::Bytes(file) => Ok(Input::Bytes(file.clone())),
            Origin::Pixels(picture) => Ok(Input::Pixels(Arc::clone(picture))),
        }
    }

    async fn sidecars(&self) -> Result<Sidecars> {
        let Origin::File(file) = &self.0 else { return Ok(Sidecars::default()) };
        file.sidecars().await.map_err(unreadable)
    }
}

/// Writes the report, and keeps the masks and the pixels for later.
struct Keeping {
    tools: Tools,
    options: Arc<Options>,
    /// Whether the source is pixels already, so that the pipeline need not copy them.
    has_pixels: bool,
    started: Instant,
}

impl Prepare<StillSource> for Keeping {
    type Output = Found;

    fn needs(&self) -> Needs {
        Needs { masks: true, pixels: !self.has_pixels }
    }

    async fn prepare(self: Arc<Self>, source: Arc<StillSource>, mut outcome: Outcome) -> Result<Found> {
        let pixels = Pixels::Still(match &source.0 {
            Origin::Pixels(picture) => Arc::clone(picture),
            _ => picture::kept(outcome.picture.take())?.into(),
        });
        let (segmentation, options, tools) =
            (Arc::clone(&outcome.segmentation), Arc::clone(&self.options), self.tools.clone());
        let undrawn = Options { overlay: Delivery::None, ..Options::clone(&options) };
        let report = tools.write(outcome, &undrawn, source.name()).await?.report.finish(None, self.started.elapsed());
        Ok(Found { segmentation, report: to_json(&report)?, pixels, cover: None, options, tools })
    }
}
