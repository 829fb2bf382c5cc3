//! A raster that is too large to be a picture: its windows go through the runner, one band at a time.

use std::sync::Arc;

use futures_util::stream;
use image::imageops;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::Instant;

use super::admission::VideoSlot;
use super::input::{Input, Loaded};
use super::limits::{Limits, MIB, check_side};
use super::memory::{self, Needs};
use super::outcome::{Outcome, Segmentation};
use super::permit::Permit;
use super::pool::Reservation;
use super::retry::RetryPolicy;
use super::runner::{Prepare, Runner, Sink, Source};
use super::shared::Pipeline;
use super::timings::Timings;
use crate::codec::{Patch, WindowedTiff};
use crate::error::{Code, Error, Result};
use crate::geo::Georeference;
use crate::models::{Grouping, Profile};
use crate::options::Options;
use crate::storage::StoredFile;
use crate::vision::{Band, Instance, Joiner, Mask, Overview, Picture, Pose, Pyramid, Size, Tile, Tiling, Window};
use crate::warning::{self, Warning};

/// Up to here, a box's 32-bit corners are exact to a sixteenth of a pixel.
const MAX_SIDE: u32 = 1_000_000;
const NEEDS: Needs = Needs { masks: true, pixels: false };

/// A TIFF of one page.
pub struct RasterFile {
    pub file: StoredFile,
    /// GDAL's `.msk`.
    pub mask: Option<StoredFile>,
    pub size: Size,
    pub georeference: Option<Georeference>,
}

pub struct RasterJob {
    pub pyramid: Pyramid,
    pub profile: Arc<Profile>,
    tiff: Arc<WindowedTiff>,
    runner: Arc<Runner>,
    /// What is known of it so far, but for the instances.
    summary: Mutex<Segmentation>,
    _memory: Reservation,
    _slot: VideoSlot,
}

/// What the model has found in one window, in source space.
pub struct Findings {
    pub window: Window,
    pub instances: Vec<Instance>,
    pub truncated: bool,
    pub timings: Timings,
}

struct RasterWindow {
    job: Arc<RasterJob>,
    window: Window,
    /// For a coarse window, the rows of the reduced level that hold it.
    reduced: Option<Arc<Patch>>,
    /// This is known once it has been opened.
    data_area: Mutex<Mask>,
}

impl RasterJob {
    /// Like a video, a raster takes one of their slots, and keeps within the memory that goes with it.
    pub async fn open(
        pipeline: &Arc<Pipeline>,
        slot: VideoSlot,
        raster: RasterFile,
        options: &Options,
        request_id: &str,
    ) -> Result<Arc<Self>> {
        let RasterFile { file, mask, size, georeference } = raster;
        check_side(size, MAX_SIDE)?;
        let retry = RetryPolicy::for_slot(&pipeline.limits, &slot);
        let model = pipeline.catalog.find(options.model.as_deref())?;
        let profile = retry.until_ready(model, options.version.as_deref()).await?;
        let tile = if matches!(options.tile, Tile::Side(_)) { options.tile } else { Tile::QuietAuto };
        let tiles = Tiling::new(size, profile.input.size, tile, options.tile_overlap);
        let pyramid = Pyramid::new(tiles, options.tile_overlap);

        let reach = Size::new(
            tiles.tile().width.saturating_mul(pipeline.limits.pictures_in_flight() as u32).min(size.width),
            tiles.tile().height,
        );
        let levels = options.levels;
        let tiff = spawn_blocking(move || WindowedTiff::open(file, mask, reach, pyramid.reduction, levels)).await??;
        let bytes = bytes_held(&tiff, pyramid, &profile, &pipeline.limits)?;
        let summary = Segmentation {
            model: model.name.clone(),
            version: String::new(),
            profile: Arc::clone(&profile),
            size,
            icc_profile: None,
            tiles: 0,
            instances: Vec::new(),
            tracks: None,
            unreported: Vec::new(),
            camera: Pose::STILL,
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
        let memory = retry.retry(|| pipeline.admission.reserve_work(bytes, Instant::now())).await?;
        let runner = Runner::open(pipeline, options.clone(), retry, request_id)?;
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
        Ok(Joiner::new(self.pyramid, self.profile.filter(&self.runner.job.options, true)?))
    }

    /// The pixels of a coarse band.
    pub async fn read_reduced(&self, band: Band) -> Result<Arc<Patch>> {
        let (tiff, Window { y, size, .. }) = (Arc::clone(&self.tiff), self.pyramid.reduced(band.first));
        self.runner.job.pipeline.on_worker(move || tiff.read_reduced(y..y + size.height).map(Arc::new)).await
    }

    /// The findings in each of the band's windows that has data. A coarse band comes with its `reduced` pixels.
    pub async fn segment(self: &Arc<Self>, band: Band, reduced: Option<Arc<Patch>>) -> Result<Vec<Findings>> {
        let windows = self.pyramid.windows(band).filter(|&window| self.tiff.may_have_data(window));
        let source = |window| RasterWindow {
            job: Arc::clone(self),
            window,
            reduced: reduced.clone(),
            data_area: Mutex::default(),
        };
        let sources: Vec<RasterWindow> = windows.map(source).collect();
        let mut findings = Vec::new();
        self.runner.run_all(stream::iter(sources), Arc::clone(self), &mut findings).await?;
        Ok(findings)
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
        self.runner.retry.retry(|| self.runner.job.admit(0)).await
    }

    fn warn(&self, warnings: Vec<Warning>) {
        warning::add_new(&mut self.summary.lock().warnings, warnings);
    }
}

/// The memory that a raster holds from its start to its end. It must leave room for the work on one window.
fn bytes_held(tiff: &WindowedTiff, pyramid: Pyramid, profile: &Profile, limits: &Limits) -> Result<u64> {
    let (tile, coarse) = (pyramid.tiles.tile(), pyramid.coarse.window(0, 0).size);
    let reduced_rows = 3 * u64::from(tiff.size.width.div_ceil(pyramid.reduction)) * u64::from(tile.height);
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
    let why = format!("to read it by windows takes {needed} MiB where --max-memory-mib leaves {left}");
    Err(Code::MemoryExceeded.because(if others < available {
        let advice = "convert it first, as with `gdal_translate -of COG -co BIGTIFF=YES INPUT output.tif`";
        format!("the TIFF's strips or tiles of {} are too large: {why}; {advice}", tiff.chunk_size())
    } else {
        format!("a raster of {} with tiles of {tile} is too large: {why}", tiff.size)
    }))
}

impl RasterWindow {
    /// Gives `None` if it has no data. This blocks.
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
        let (job, window, reduced) = (Arc::clone(&self.job), self.window, self.reduced.clone());
        let read = move || Self::read(&job.tiff, job.pyramid, window, reduced.as_deref());
        // A read may wait for a bucket, so it takes no core from the others.
        let Some(Patch { picture, data_area, warnings }) = spawn_blocking(read).await?? else {
            return Ok(Input::Window { picture: Picture(image::RgbImage::new(1, 1)).into(), size: window.size });
        };
        self.job.warn(warnings);
        *self.data_area.lock() = data_area;
        Ok(Input::Window { picture: picture.into(), size: window.size })
    }
}

impl Prepare<RasterWindow> for RasterJob {
    type Output = Option<Findings>;

    fn needs(&self) -> Needs {
        NEEDS
    }

    /// A window with no data never reaches the model.
    async fn existing(&self, source: &RasterWindow, _: &Loaded) -> Result<Option<Self::Output>> {
        Ok(source.data_area.lock().spans().is_empty().then_some(None))
    }

    async fn prepare(self: Arc<Self>, source: Arc<RasterWindow>, outcome: Outcome) -> Result<Self::Output> {
        let Segmentation { instances, truncated, version, profile, .. } = Arc::unwrap_or_clone(outcome.segmentation);
        if *profile.names != *self.profile.names {
            return Err(Code::UnsupportedModel.because("the model's classes have changed since the raster was begun"));
        }
        self.summary.lock().version = version;
        let (window, data_area) = (source.window, source.data_area.lock());
        let in_source =
            instances.into_iter().filter_map(|instance| instance.shifted(window.x, window.y).clipped(&data_area));
        Ok(Some(Findings { window, instances: in_source.collect(), truncated, timings: outcome.timings }))
    }
}

impl Sink<RasterWindow, Option<Findings>> for Vec<Findings> {
    type Error = Error;

    async fn accept(&mut self, _: &RasterWindow, result: Result<Option<Findings>>) -> Result<()> {
        result.map(|findings| self.extend(findings))
    }
}
