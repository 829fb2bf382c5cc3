//! A raster from its first band to its last: segment, join, and write each object once it is final.

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::Instant;

use seggate_engine::options::{Delivery, Options};
use seggate_engine::pipeline::{BandSink, Findings, RasterJob, Segmentation, Timings};
use seggate_vision::codec::{self, Encoding, Patch};
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::warning::Warning;
use seggate_vision::{Band, Instance, Joiner, MAX_MERGED, Measurement, Overview, Render};
use tokio::task::block_in_place;

use super::checkpoint::Checkpoint;
use crate::formats::geojson::{FeatureCollection, feature};
use crate::formats::{self, Report};
use crate::runs::tools::Meter;
use crate::storage::{NewFile, Outputs, PNG_SUFFIX, Role};

pub struct Raster<'a> {
    pub job: Arc<RasterJob>,
    pub options: &'a Options,
    pub file_id: String,
    pub checkpoint: Option<&'a mut Checkpoint>,
    pub meter: Option<&'a dyn Meter>,
}

pub struct RasterResult {
    /// It lists boxes and sizes, but no masks.
    pub report: Report,
    pub features: u64,
    /// The overlay, and the files that place it.
    pub overlay_files: Vec<NewFile>,
}

/// Joins each band's findings to those before, and passes on the objects that no later band can add to.
struct Joining<'a, W: Write, F> {
    job: &'a RasterJob,
    options: &'a Options,
    /// What was known of the raster at the start.
    known: &'a Segmentation,
    joiner: Joiner,
    /// The top row of each band that is still to come, after the one at hand.
    frontiers: std::vec::IntoIter<u32>,
    checkpoint: Option<&'a mut Checkpoint>,
    geojson: FeatureCollection<BufWriter<W>>,
    overview: Option<Overview>,
    /// The objects for the report. Each was measured before its mask was dropped.
    boxes: Vec<(Instance, Option<Measurement>)>,
    timings: Timings,
    advance: F,
}

/// Whether a raster can give what these options ask for.
pub fn suits_rasters(options: &Options) -> bool {
    options.changes_for_rasters().is_empty()
}

impl Raster<'_> {
    /// `advance` is called after each band.
    pub async fn run(self, geojson: impl Write, advance: impl FnMut()) -> Result<RasterResult> {
        let started = Instant::now();
        let Self { job, options, file_id, checkpoint, meter } = self;
        let (bands, known) = (job.pyramid.bands(), job.summary());
        let geojson = FeatureCollection::begin(BufWriter::new(geojson), known.georeference.as_ref());
        let mut joining = Joining {
            job: &job,
            options,
            known: &known,
            joiner: job.joiner()?,
            frontiers: bands.iter().skip(1).map(|band| band.first.y).collect::<Vec<_>>().into_iter(),
            checkpoint,
            geojson: geojson.map_err(Outputs::unwritable)?,
            overview: (options.overlay == Delivery::File).then(|| Overview::new(known.size, job.pyramid.reduction)),
            boxes: Vec::new(),
            timings: Timings::default(),
            advance,
        };
        let recalled = joining.recall(&bands).await?;
        let segmented = job.segment(&bands[recalled..], &mut joining).await;
        // A file that seems damaged may only have been written to, which is then the cause to report.
        if segmented.as_ref().err().is_none_or(|error| error.code == Code::DamagedPicture) {
            job.check_unchanged().await.inspect_err(|error| joining.forget_if_changed(error))?;
        }
        segmented?;

        let Joining { geojson, overview, mut boxes, timings, .. } = joining;
        let features = geojson.count;
        block_in_place(|| geojson.finish()).map_err(Outputs::unwritable)?;
        let overlay_files = block_in_place(|| overview.map(|overview| overlay_files(overview, &known)).transpose())?;

        boxes.sort_by(|(a, _), (b, _)| b.confidence.total_cmp(&a.confidence));
        let mut found = job.summary();
        found.warnings.extend(warnings(features, options));
        let sizes: Vec<_>;
        (found.instances, sizes) = boxes.into_iter().unzip();
        meter.inspect(|meter| meter.observe_picture(&found, timings));
        let mut detections = formats::detections(&found, options, &*job.permit().await?)?;
        detections.iter_mut().zip(sizes).for_each(|(detection, size)| detection.size = size.map(Into::into));
        let report = Report::new(file_id, &found, detections, timings).finish(None, started.elapsed());
        Ok(RasterResult { report, features, overlay_files: overlay_files.unwrap_or_default() })
    }
}

impl<W: Write, F: FnMut()> Joining<'_, W, F> {
    /// Joins the first bands as far as an earlier run has noted them, and gives their number.
    async fn recall(&mut self, bands: &[Band]) -> Result<usize> {
        for (index, &band) in bands.iter().enumerate() {
            let recalled =
                block_in_place(|| self.checkpoint.as_mut().map(|checkpoint| checkpoint.recall()).transpose());
            let Some(findings) = recalled.map_err(Outputs::unwritable)?.flatten() else { return Ok(index) };
            let needs_pixels = band.is_coarse && self.overview.is_some();
            let reduced = if needs_pixels { Some(self.job.read_reduced(band).await?) } else { None };
            self.join(band, findings, reduced).await?;
        }
        Ok(bands.len())
    }

    /// What was found in a mix of two files must not be recalled, even if the first file is put back.
    fn forget_if_changed(&self, error: &Error) {
        if let Some(checkpoint) = self.checkpoint.as_ref().filter(|_| error.code == Code::DamagedPicture) {
            _ = checkpoint.remove();
        }
    }

    async fn join(&mut self, band: Band, findings: Vec<Findings>, reduced: Option<Arc<Patch>>) -> Result<()> {
        if let Some((overview, rows)) = self.overview.as_mut().zip(reduced) {
            block_in_place(|| overview.add_rows(self.job.pyramid.reduced(band.first).y, &rows.picture));
        }
        self.job.count(&findings);
        for Findings { window, instances, timings, .. } in findings {
            self.timings = self.timings + timings;
            self.joiner.add(window, band.is_coarse, instances);
        }
        let permit = self.job.permit().await?;
        permit.count_mask(self.joiner.byte_size())?;
        let frontier = self.frontiers.next().unwrap_or(u32::MAX);
        block_in_place(|| {
            let objects = self.joiner.take_final(frontier, &|| Ok(()))?;
            let job = self.job;
            objects.into_iter().filter_map(|object| job.confine(object)).try_for_each(|object| self.add(object))
        })?;
        (self.advance)();
        Ok(())
    }

    fn add(&mut self, object: Instance) -> Result<()> {
        let size = self.known.measure(&object, self.options);
        self.geojson.add(&feature(&object, size, self.known, self.options.simplify)?).map_err(Outputs::unwritable)?;
        if let Some(overview) = &mut self.overview {
            overview.draw(&object, self.options.opacity);
        }
        if self.boxes.len() < MAX_MERGED {
            self.boxes.push((Instance { mask: None, ..object }, size));
        }
        Ok(())
    }
}

impl<W: Write, F: FnMut()> BandSink for Joining<'_, W, F> {
    async fn band(&mut self, band: Band, findings: Vec<Findings>, reduced: Option<Arc<Patch>>) -> Result<()> {
        if let Some(checkpoint) = &mut self.checkpoint {
            block_in_place(|| checkpoint.remember(&findings)).map_err(Outputs::unwritable)?;
        }
        self.join(band, findings, reduced).await
    }
}

fn overlay_files(overview: Overview, raster: &Segmentation) -> Result<Vec<NewFile>> {
    let place = raster.georeference.iter().flat_map(|place| formats::place_files(&place.reduced(overview.reduction)));
    let mut files: Vec<_> = place.collect();
    files.push((Role::Overlay, PNG_SUFFIX, codec::encode(overview.picture.into(), Encoding::Png, None)?));
    Ok(files)
}

fn warnings(features: u64, options: &Options) -> impl Iterator<Item = Warning> {
    let unlisted = (features > MAX_MERGED as u64).then(|| Warning {
        code: "more_features",
        message: format!("the line lists only the first {MAX_MERGED} objects; the GeoJSON has all {features}"),
    });
    let reduced = (options.render == Render::Mask).then(|| Warning {
        code: "reduced_overlay",
        message:
            "a raster of this size gets a reduced overlay in place of a mask; `gdal_rasterize` makes one of the GeoJSON"
                .into(),
    });
    unlisted.into_iter().chain(reduced)
}
