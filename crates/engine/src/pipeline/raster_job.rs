//! A raster that is too large to be a picture: all its windows go through the runner, and come out band by band.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use image::imageops;
use parking_lot::Mutex;
use seggate_vision::codec::{Patch, WindowedTiff};
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::geo::{Georeference, PixelSidecars};
use seggate_vision::read_at::StoredFile;
use seggate_vision::setting::Setting;
use seggate_vision::warning::{self, Warning};
use seggate_vision::{
    Band, Instance, Joiner, Mask, Overview, Picture, PixelAspect, Pyramid, Size, Tile, Tiling, Window,
};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::admission::LongRunSlot;
use super::input::Input;
use super::limits::{Limits, MIB, check_side};
use super::memory::{self, Needs};
use super::outcome::{Outcome, Segmentation};
use super::permit::Permit;
use super::pool::Reservation;
use super::retry::RetryPolicy;
use super::runner::{Prepare, Runner, Sink, Source};
use super::segmenter::Segmenter;
use super::timings::Timings;
use crate::models::{Grouping, Profile};
use crate::options::Options;
use crate::tasks::blocking;

/// Up to here, a box's 32-bit corners are exact to a sixteenth of a pixel.
const MAX_SIDE: u32 = 1_000_000;
const NEEDS: Needs = Needs { masks: true, pixels: false };

/// A TIFF of one page.
pub struct RasterFile {
    pub file: StoredFile,
    pub sidecars: PixelSidecars,
    pub size: Size,
    pub georeference: Option<Georeference>,
}

pub struct RasterJob {
    pub pyramid: Pyramid,
    pub profile: Arc<Profile>,
    tiff: Arc<WindowedTiff>,
    runner: Arc<Runner>,
    /// What is known of the raster so far, without its instances.
    summary: Mutex<Segmentation>,
    _memory: Reservation,
    _slot: LongRunSlot,
}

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
struct OpenBand {
    /// The band's place among the bands of this pass.
    index: usize,
    band: Band,
    /// The band is complete with this window.
    last: Option<Window>,
    /// For a coarse band, the rows of the reduced level that hold it. The first of its windows reads them.
    reduced: OnceCell<Arc<Patch>>,
}

struct RasterWindow {
    band: Arc<OpenBand>,
    window: Window,
    aspect: PixelAspect,
    /// The window's pixels and which of them have data, once they are read.
    patch: Mutex<Option<(Arc<Picture>, Mask)>>,
}

/// Gathers the windows of each band.
struct Gathering<'a, K> {
    bands: &'a [Band],
    /// How many bands have been handed to the sink.
    finished: usize,
    findings: Vec<Findings>,
    reduced: Option<Arc<Patch>>,
    sink: &'a mut K,
}

impl RasterJob {
    /// A raster takes a long-run slot as a video does, and keeps within one video's share of the memory.
    pub async fn open(
        segmenter: &Arc<Segmenter>,
        slot: LongRunSlot,
        raster: RasterFile,
        options: &Options,
        request_id: &str,
    ) -> Result<Arc<Self>> {
        let RasterFile { file, sidecars, size, georeference } = raster;
        check_side(size, MAX_SIDE)?;
        let retry = RetryPolicy::for_slot(&segmenter.limits, &slot);
        let model = segmenter.catalog.find(options.model.as_deref())?;
        let profile = retry.until_ready(model, options.version.as_deref()).await?;
        let tile = if matches!(options.tile, Tile::Side(_)) { options.tile } else { Tile::Auto { warn: false } };
        let aspect = georeference.as_ref().map_or(PixelAspect::SQUARE, |place| place.pixel_aspect(size));
        let tiles = Tiling::with_aspect(size, aspect, profile.input.size, tile, options.tile_overlap);
        let pyramid = Pyramid::new(tiles, options.tile_overlap);

        let reach = Size::new(
            tiles.tile().width.saturating_mul(segmenter.limits.pictures_in_flight() as u32).min(size.width),
            tiles.tile().height,
        );
        let levels = options.levels;
        let tiff = blocking(move || WindowedTiff::open(file, &sidecars, reach, pyramid.reduction, levels)).await??;
        let bytes = bytes_held(&tiff, pyramid, &profile, &segmenter.limits)?;
        let summary = Segmentation {
            model: model.name.clone(),
            version: String::new(),
            profile: Arc::clone(&profile),
            size,
            icc_profile: None,
            tiles: 0,
            instances: Vec::new(),
            in_video: None,
            counts: None,
            grouped_names: Grouping::new(&profile.names, &options.group)?.names(),
            truncated: false,
            warnings: tiles
                .warning()
                .into_iter()
                .chain(georeference.as_ref().and_then(Georeference::warning))
                .collect(),
            georeference,
        };
        let memory = retry.retry(|| segmenter.admission.reserve_work(bytes, Instant::now())).await?;
        let runner = Runner::open(segmenter, options.clone(), retry, request_id)?;
        runner.expect_classes_of(&profile);
        Ok(Arc::new(Self {
            pyramid,
            profile,
            tiff: tiff.into(),
            runner,
            summary: summary.into(),
            _memory: memory,
            _slot: slot,
        }))
    }

    pub fn joiner(&self) -> Result<Joiner> {
        Ok(Joiner::new(self.pyramid, self.profile.filter(&self.runner.request.options, true)?))
    }

    /// The pixels of a coarse band.
    pub async fn read_reduced(&self, band: Band) -> Result<Arc<Patch>> {
        let (tiff, Window { y, size, .. }) = (Arc::clone(&self.tiff), self.pyramid.reduced(band.first));
        self.runner.request.segmenter.on_worker(move || tiff.read_reduced(y..y + size.height).map(Arc::new)).await
    }

    /// Sends the windows of all these bands through the model in one stream, so that it never idles between them.
    pub async fn segment(self: &Arc<Self>, bands: &[Band], sink: &mut impl BandSink) -> Result<()> {
        let job = Arc::clone(self);
        let windows_of = move |(index, band): (usize, Band)| -> Vec<RasterWindow> {
            let windows: Vec<_> = job.pyramid.windows(band).filter(|&window| job.tiff.may_have_data(window)).collect();
            let open = Arc::new(OpenBand { index, band, last: windows.last().copied(), reduced: OnceCell::new() });
            let source = |window| RasterWindow {
                band: Arc::clone(&open),
                window,
                aspect: job.pyramid.tiles.aspect,
                patch: Mutex::default(),
            };
            windows.into_iter().map(source).collect()
        };
        let windows = stream::iter(bands.iter().copied().enumerate().flat_map(windows_of)).boxed();
        let mut gathering = Gathering { bands, finished: 0, findings: Vec::new(), reduced: None, sink };
        self.runner.run_all(windows, Arc::clone(self), &mut gathering).await?;
        gathering.finish_before(bands.len()).await
    }

    /// Adds a band's findings to the summary, whether they are new or from an earlier run.
    pub fn count(&self, findings: &[Findings]) {
        let mut summary = self.summary.lock();
        summary.tiles += findings.len();
        summary.truncated |= findings.iter().any(|window| window.truncated);
    }

    /// All that is known of the raster so far. It has no instances.
    pub fn summary(&self) -> Segmentation {
        let mut summary = self.summary.lock().clone();
        summary.warn_if_truncated();
        summary
    }

    /// A permit for work on what has been found.
    pub async fn permit(&self) -> Result<Arc<Permit>> {
        self.runner.retry.retry(|| self.runner.request.admit(0)).await
    }

    fn warn(&self, warnings: Vec<Warning>) {
        warning::add_new(&mut self.summary.lock().warnings, warnings);
    }
}

/// The memory that a raster holds from its start to its end. It must leave room for the work on one window.
fn bytes_held(tiff: &WindowedTiff, pyramid: Pyramid, profile: &Profile, limits: &Limits) -> Result<u64> {
    let (tile, coarse) = (pyramid.tiles.tile(), pyramid.coarse.window(0, 0).size);
    // The windows in flight may belong to two coarse bands.
    let reduced_rows = 2 * 3 * u64::from(tiff.size.width.div_ceil(pyramid.reduction)) * u64::from(tile.height);
    // A window is held as samples of up to 32 bits in four bands, and then as RGB.
    let windows = (3 * limits.pictures_in_flight() as u64 + 2 * 16) * tile.pixels();
    let others = reduced_rows + windows + Overview::byte_size(tiff.size, pyramid.reduction);
    let one_call = memory::plan(coarse, 0, profile, NEEDS, 0, limits).bytes;
    let room = limits.work_bytes() - (limits.videos as u64 - 1) * limits.video_share();
    let available = limits.video_share().min(room.saturating_sub(one_call));
    let bytes = tiff.byte_size().saturating_add(others);
    if bytes <= available {
        return Ok(bytes);
    }
    let (needed, left) = (bytes.div_ceil(MIB), available / MIB);
    let why = format!("to read it by windows takes {needed} MiB where {} leaves {left}", Setting("max_memory_mib"));
    Err(Code::MemoryExceeded.because(if others < available {
        let advice = "convert it first, as with `gdal_translate -of COG -co BIGTIFF=YES INPUT output.tif`";
        format!("the TIFF's strips or tiles of {} are too large: {why}; {advice}", tiff.chunk_size())
    } else {
        format!("a raster of {} with tiles of {tile} is too large: {why}", tiff.size)
    }))
}

impl RasterWindow {
    /// Gives `None` if the window has no data. This blocks.
    fn read(tiff: &WindowedTiff, pyramid: Pyramid, window: Window, reduced: Option<&Patch>) -> Result<Option<Patch>> {
        let Some(rows) = reduced else { return tiff.read(window) };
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
        "a raster".into()
    }

    async fn open(&self) -> Result<Input> {
        let picture = self.patch.lock().as_ref().map(|(picture, _)| Arc::clone(picture));
        let picture = picture.ok_or_else(|| Code::Internal.because("a window was not read; please report this"))?;
        Ok(Input::Window { picture, size: self.window.size, aspect: self.aspect })
    }
}

impl Prepare<RasterWindow> for RasterJob {
    type Output = Option<Findings>;

    fn needs(&self) -> Needs {
        NEEDS
    }

    /// Reads the window's pixels. A window with no data never reaches the model.
    async fn before(&self, source: &RasterWindow) -> Result<Option<Self::Output>> {
        let OpenBand { band, reduced, .. } = &*source.band;
        let reduced = match band.is_coarse {
            true => Some(Arc::clone(reduced.get_or_try_init(|| self.read_reduced(*band)).await?)),
            false => None,
        };
        let (tiff, pyramid, window) = (Arc::clone(&self.tiff), self.pyramid, source.window);
        // A read may wait for a bucket, so it takes no core from the others.
        let patch = blocking(move || RasterWindow::read(&tiff, pyramid, window, reduced.as_deref())).await??;
        let Some(Patch { picture, data_area, warnings }) = patch.filter(|patch| !patch.data_area.spans().is_empty())
        else {
            return Ok(Some(None));
        };
        self.warn(warnings);
        *source.patch.lock() = Some((picture.into(), data_area));
        Ok(None)
    }

    async fn prepare(self: Arc<Self>, source: Arc<RasterWindow>, outcome: Outcome) -> Result<Self::Output> {
        let Segmentation { instances, truncated, version, .. } = Arc::unwrap_or_clone(outcome.segmentation);
        self.summary.lock().version = version;
        let (window, data_area) = (source.window, source.patch.lock().take().map(|(_, area)| area).unwrap_or_default());
        let in_source =
            instances.into_iter().filter_map(|instance| instance.shifted(window.x, window.y).clipped(&data_area));
        Ok(Some(Findings { window, instances: in_source.collect(), truncated, timings: outcome.timings }))
    }
}

impl<K: BandSink> Gathering<'_, K> {
    /// Hands the sink all earlier bands that it still lacks, including bands with no window.
    async fn finish_before(&mut self, index: usize) -> Result<()> {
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
