//! A raster's run: all its windows go through the runner, and come out band by band.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use seggate_vision::codec::{Patch, RasterReader, ReducedRows};
use seggate_vision::error::Result;
use seggate_vision::warning::{self, Warning};
use seggate_vision::{Band, Instance, Joiner, PixelAspect, Pyramid, Tile, Tiling, Window};
use tokio::time::Instant;

use super::budget::{Budget, Fitted};
use super::files::RasterFiles;
use super::windows::{BandSink, Findings, Gathering, NEEDS, OpenBand, RasterWindow};
use crate::models::{Grouping, Profile};
use crate::options::Options;
use crate::pipeline::admission::LongRunSlot;
use crate::pipeline::limits::check_side;
use crate::pipeline::memory::Needs;
use crate::pipeline::outcome::{Outcome, Segmentation, size_warning};
use crate::pipeline::permit::Permit;
use crate::pipeline::pool::Reservation;
use crate::pipeline::retry::RetryPolicy;
use crate::pipeline::runner::{Prepare, Runner};
use crate::pipeline::segmenter::Segmenter;
use crate::tasks::blocking;

/// Up to here, a box's 32-bit corners are exact to a sixteenth of a pixel.
const MAX_SIDE: u32 = 1_000_000;

pub struct RasterJob {
    pub pyramid: Pyramid,
    pub profile: Arc<Profile>,
    files: Arc<RasterFiles>,
    reader: Arc<RasterReader>,
    windows_in_flight: usize,
    runner: Arc<Runner>,
    /// What is known of the raster so far, without its instances.
    summary: Mutex<Segmentation>,
    _memory: Reservation,
    _slot: LongRunSlot,
}

impl RasterJob {
    /// A raster takes a long-run slot as a video does, and keeps within one video's share of the memory.
    pub async fn open(
        segmenter: &Arc<Segmenter>,
        slot: LongRunSlot,
        files: RasterFiles,
        options: &Options,
        request_id: &str,
    ) -> Result<Arc<Self>> {
        let (size, georeference, files) = (files.size, files.georeference.clone(), Arc::new(files));
        check_side(size, MAX_SIDE)?;
        let retry = RetryPolicy::for_slot(&segmenter.limits, &slot);
        let model = segmenter.catalog.find(options.model.as_deref())?;
        let revision = retry.until_ready_revision(model, options.version.as_deref()).await?;
        let profile = Arc::clone(&revision.profile);
        let tile = if matches!(options.tile, Tile::Side(_)) { options.tile } else { Tile::Auto { warn: false } };
        let aspect = georeference.as_ref().map_or(PixelAspect::SQUARE, |place| place.pixel_aspect(size));
        let tiles = Tiling::with_aspect(size, aspect, profile.input.size, tile, options.tile_overlap);
        let pyramid = Pyramid::new(tiles, options.tile_overlap);

        let (budget, opened, levels) =
            (Budget::new(pyramid, &profile, &segmenter.limits), Arc::clone(&files), options.levels);
        let Fitted { reader, windows_in_flight, bytes } = blocking(move || budget.open(&opened, levels)).await??;
        let unmeasured = size_warning(&profile, georeference.as_ref(), size, options);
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
            warnings: tiles.warning().into_iter().chain(files.warnings()).chain(unmeasured).collect(),
            georeference,
        };
        let memory = retry.retry(|| segmenter.admission.reserve_work(bytes, Instant::now())).await?;
        let runner = Runner::open(segmenter, options.clone(), retry, request_id)?;
        runner.keep(revision);
        runner.expect_classes_of(&profile);
        Ok(Arc::new(Self {
            pyramid,
            profile,
            files,
            reader: reader.into(),
            windows_in_flight,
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
        let (reader, files, pyramid) = (Arc::clone(&self.reader), Arc::clone(&self.files), self.pyramid);
        let read = move || {
            let Window { y, size, .. } = pyramid.reduced(band.first);
            let is_wanted = &|window| files.is_wanted(window);
            let rows =
                ReducedRows { rows: y..y + size.height, size: files.size, reduction: pyramid.reduction, is_wanted };
            reader.read_reduced(&rows).map(Arc::new)
        };
        self.runner.request.segmenter.on_worker(read).await
    }

    /// Sends the windows of all these bands through the model in one stream, so that it never idles between them.
    pub async fn segment(self: &Arc<Self>, bands: &[Band], sink: &mut impl BandSink) -> Result<()> {
        let job = Arc::clone(self);
        let windows_of = move |(index, band): (usize, Band)| -> Vec<RasterWindow> {
            let is_needed = |&window: &Window| job.files.is_wanted(window) && job.reader.may_have_data(window);
            let windows = job.pyramid.windows(band).filter(is_needed).collect();
            RasterWindow::of_band(&job.files.name, index, band, windows, job.pyramid.tiles.aspect)
        };
        let windows = stream::iter(bands.iter().copied().enumerate().flat_map(windows_of)).boxed();
        let mut gathering = Gathering::new(bands, sink);
        self.runner.run_at_most(self.windows_in_flight, windows, Arc::clone(self), &mut gathering).await?;
        gathering.finish_before(bands.len()).await
    }

    /// The part of a joined object that lies in the raster's area. Windows are shown to the model whole, so that it
    /// judges an object on the area's edge as it would with no area.
    pub fn confine(&self, object: Instance) -> Option<Instance> {
        match &self.files.area {
            Some(area) => area.clip(object),
            None => Some(object),
        }
    }

    /// Fails with `Code::DamagedPicture` if one of the raster's files has been written to since it was opened.
    pub async fn check_unchanged(&self) -> Result<()> {
        let files = Arc::clone(&self.files);
        blocking(move || files.check_unchanged()).await?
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
        let (reader, pyramid, window) = (Arc::clone(&self.reader), self.pyramid, source.window);
        // A read may wait for a bucket, so it takes no core from the others.
        let patch = blocking(move || RasterWindow::read(&reader, pyramid, window, reduced.as_deref())).await??;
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
