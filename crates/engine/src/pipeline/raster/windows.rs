//! A raster's windows as the runner's sources, and their findings gathered band by band.

use std::sync::Arc;

use image::imageops;
use parking_lot::Mutex;
use seggate_vision::codec::{Patch, RasterReader};
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::{Band, Instance, Mask, Picture, PixelAspect, Pyramid, Window};
use tokio::sync::OnceCell;

use crate::pipeline::input::Input;
use crate::pipeline::memory::Needs;
use crate::pipeline::runner::{Sink, Source};
use crate::pipeline::timings::Timings;

pub const NEEDS: Needs = Needs { masks: true, pixels: false };

/// What the model has found in one window, in source space.
pub struct Findings {
    pub window: Window,
    pub instances: Vec<Instance>,
    pub truncated: bool,
    pub timings: Timings,
}

/// Takes a raster's findings in the order of their bands, while the model goes on with later windows.
pub trait BandSink {
    /// `findings` has each of the band's windows that has data. A coarse band with any comes with its `reduced` pixels.
    async fn band(&mut self, band: Band, findings: Vec<Findings>, reduced: Option<Arc<Patch>>) -> Result<()>;
}

/// A band that is under way.
pub struct OpenBand {
    /// The band's place among the bands of this pass.
    index: usize,
    pub band: Band,
    /// The band is complete with this window.
    last: Option<Window>,
    /// For a coarse band, the rows of the reduced level that hold it. The first of its windows reads them.
    pub reduced: OnceCell<Arc<Patch>>,
}

pub struct RasterWindow {
    raster_name: Arc<str>,
    pub band: Arc<OpenBand>,
    pub window: Window,
    aspect: PixelAspect,
    /// The window's pixels and which of them have data, once they are read.
    pub patch: Mutex<Option<(Arc<Picture>, Mask)>>,
}

/// Gathers the windows of each band.
pub struct Gathering<'a, K> {
    bands: &'a [Band],
    /// How many bands have been handed to the sink.
    finished: usize,
    findings: Vec<Findings>,
    reduced: Option<Arc<Patch>>,
    sink: &'a mut K,
}

impl RasterWindow {
    /// The sources for these windows of one band, which is at this `index` among the bands of its pass.
    pub fn of_band(
        raster_name: &Arc<str>,
        index: usize,
        band: Band,
        windows: Vec<Window>,
        aspect: PixelAspect,
    ) -> Vec<Self> {
        let open = Arc::new(OpenBand { index, band, last: windows.last().copied(), reduced: OnceCell::new() });
        let source = |window| Self {
            raster_name: Arc::clone(raster_name),
            band: Arc::clone(&open),
            window,
            aspect,
            patch: Mutex::default(),
        };
        windows.into_iter().map(source).collect()
    }

    /// Gives `None` if the window has no data. This blocks.
    pub fn read(
        reader: &RasterReader,
        pyramid: Pyramid,
        window: Window,
        reduced: Option<&Patch>,
    ) -> Result<Option<Patch>> {
        let Some(rows) = reduced else { return reader.read(window) };
        let Window { x, size, .. } = pyramid.reduced(window);
        Ok(rows.data_area.reaches_into(window).then(|| Patch {
            picture: Picture(imageops::crop_imm(&rows.picture.0, x, 0, size.width, size.height).to_image()),
            data_area: rows.data_area.within(window),
            warnings: Vec::new(),
        }))
    }
}

impl Source for RasterWindow {
    fn name(&self) -> String {
        self.raster_name.to_string()
    }

    async fn open(&self) -> Result<Input> {
        let picture = self.patch.lock().as_ref().map(|(picture, _)| Arc::clone(picture));
        let picture = picture.ok_or_else(|| Code::Internal.because("a window was not read; please report this"))?;
        Ok(Input::Window { picture, size: self.window.size, aspect: self.aspect })
    }
}

impl<'a, K: BandSink> Gathering<'a, K> {
    pub fn new(bands: &'a [Band], sink: &'a mut K) -> Self {
        Self { bands, finished: 0, findings: Vec::new(), reduced: None, sink }
    }

    /// Hands the sink all earlier bands that it still lacks, including bands with no window.
    pub async fn finish_before(&mut self, index: usize) -> Result<()> {
        while self.finished < index {
            let findings = std::mem::take(&mut self.findings);
            self.sink.band(self.bands[self.finished], findings, self.reduced.take()).await?;
            self.finished += 1;
        }
        Ok(())
    }
}

impl<K: BandSink> Sink<RasterWindow, Option<Findings>> for Gathering<'_, K> {
    type Error = Error;

    async fn accept(&mut self, source: &RasterWindow, result: Result<Option<Findings>>) -> Result<()> {
        self.finish_before(source.band.index).await?;
        self.findings.extend(result?);
        if source.band.last == Some(source.window) {
            self.reduced = source.band.reduced.get().cloned();
            self.finish_before(source.band.index + 1).await?;
        }
        Ok(())
    }
}
