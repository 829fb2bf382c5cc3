//! A raster from its first band to its last: segment, join, and write each object once it is final.

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use tokio::task::block_in_place;

use super::checkpoint::Checkpoint;
use crate::codec::{self, Encoding, Header};
use crate::error::{Code, Result, unreadable};
use crate::formats::geojson::{FeatureCollection, feature};
use crate::formats::{self, Report};
use crate::geo::Georeference;
use crate::options::{Delivery, Format, Masks, Options};
use crate::pipeline::{Findings, RasterFile, RasterJob, Segmentation, Timings};
use crate::storage::{Outputs, PNG_SUFFIX, Sidecars, StoredFile};
use crate::vision::{Band, Instance, MAX_MERGED, Overview, Render};
use crate::warning::Warning;

pub struct Raster<'a> {
    pub job: Arc<RasterJob>,
    pub options: &'a Options,
    pub file_id: String,
    pub checkpoint: Option<&'a mut Checkpoint>,
    /// This is called after each band.
    pub advance: &'a (dyn Fn() + Sync),
}

pub struct RasterResult {
    /// It lists boxes only.
    pub report: Report,
    pub features: u64,
    /// The overlay and the files that place it, each with what follows the stem in its name. The overlay comes last.
    pub overlay_files: Vec<(&'static str, Vec<u8>)>,
}

/// Where each final object goes.
struct Destinations<W: Write> {
    geojson: FeatureCollection<BufWriter<W>>,
    overview: Option<Overview>,
    boxes: Vec<Instance>,
}

/// Whether a raster can give what these options ask for. It is never whole in memory, and nor are its masks.
pub fn suits_rasters(options: &Options) -> bool {
    let has_format = matches!((options.format, options.masks), (Format::Geojson, _) | (Format::Json, Masks::None));
    has_format && !options.render.redacts() && options.zone.is_empty() && options.overlay != Delivery::Inline
}

/// `open` gives the files beside the one at `path`. This blocks.
pub fn open_raster(
    file: StoredFile,
    path: &Path,
    open: &dyn Fn(&Path) -> io::Result<StoredFile>,
) -> Result<RasterFile> {
    let header = Header::of_raster(&*file).ok_or_else(|| Code::DamagedPicture.because("the TIFF has changed"))?;
    let georeference = Georeference::read(&header.geo_tags(&*file)?, &Sidecars::of(path, open).map_err(unreadable)?)?;
    let mask = match open(&path.with_added_extension("msk")) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => None,
        mask => Some(mask.map_err(unreadable)?),
    };
    Ok(RasterFile { file, mask, size: header.size, georeference })
}

impl Raster<'_> {
    pub async fn run(mut self, geojson: impl Write) -> Result<RasterResult> {
        let started = Instant::now();
        let (pyramid, known) = (self.job.pyramid, self.job.summary());
        let mut destinations = Destinations {
            geojson: FeatureCollection::begin(BufWriter::new(geojson), known.georeference.as_ref())
                .map_err(Outputs::unwritable)?,
            overview: (self.options.overlay == Delivery::File).then(|| Overview::new(known.size, pyramid.reduction)),
            boxes: Vec::new(),
        };
        let mut joiner = self.job.joiner()?;
        let mut timings = Timings::default();
        let bands = pyramid.bands();
        for (index, &band) in bands.iter().enumerate() {
            for Findings { window, instances, timings: own, .. } in
                self.findings(band, destinations.overview.as_mut()).await?
            {
                timings = timings + own;
                joiner.add(window, band.is_coarse, instances);
            }
            let permit = self.job.permit().await?;
            permit.count_mask(joiner.byte_size())?;
            let frontier = bands.get(index + 1).map_or(u32::MAX, |next| next.first.y);
            block_in_place(|| {
                let objects = joiner.take_final(frontier, &|| Ok(()))?;
                objects.into_iter().try_for_each(|object| destinations.add(object, &known, self.options))
            })?;
            (self.advance)();
        }
        let Destinations { geojson, overview, mut boxes } = destinations;
        let features = geojson.count;
        block_in_place(|| geojson.finish()).map_err(Outputs::unwritable)?;
        let overlay_files = block_in_place(|| overview.map(|overview| overlay_files(overview, &known)).transpose())?;

        boxes.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));
        let mut found = self.job.summary();
        found.warnings.extend(warnings(features, self.options));
        found.instances = boxes;
        let detections = formats::detections(&found, self.options, &*self.job.permit().await?)?;
        let report = Report::new(self.file_id, &found, detections, timings).finish(None, started.elapsed());
        Ok(RasterResult { report, features, overlay_files: overlay_files.unwrap_or_default() })
    }

    /// From the checkpoint, or else from the model. A coarse band's pixels also go into the `overview`.
    async fn findings(&mut self, band: Band, overview: Option<&mut Overview>) -> Result<Vec<Findings>> {
        let recalled = block_in_place(|| self.checkpoint.as_mut().map(|checkpoint| checkpoint.recall()).transpose());
        let recalled = recalled.map_err(Outputs::unwritable)?.flatten();
        let needs_pixels = band.is_coarse && (recalled.is_none() || overview.is_some());
        let reduced = if needs_pixels { Some(self.job.read_reduced(band).await?) } else { None };
        if let Some((overview, rows)) = overview.zip(reduced.as_ref()) {
            block_in_place(|| overview.add_rows(self.job.pyramid.reduced(band.first).y, &rows.picture));
        }
        let findings = match recalled {
            Some(findings) => findings,
            None => {
                let findings = self.job.segment(band, reduced).await?;
                if let Some(checkpoint) = &mut self.checkpoint {
                    block_in_place(|| checkpoint.remember(&findings)).map_err(Outputs::unwritable)?;
                }
                findings
            }
        };
        self.job.count(&findings);
        Ok(findings)
    }
}

impl<W: Write> Destinations<W> {
    fn add(&mut self, object: Instance, raster: &Segmentation, options: &Options) -> Result<()> {
        self.geojson.add(&feature(&object, raster, options.simplify)?).map_err(Outputs::unwritable)?;
        if let Some(overview) = &mut self.overview {
            overview.draw(&object, options.opacity);
        }
        if self.boxes.len() < MAX_MERGED {
            self.boxes.push(Instance { mask: None, ..object });
        }
        Ok(())
    }
}

fn overlay_files(overview: Overview, raster: &Segmentation) -> Result<Vec<(&'static str, Vec<u8>)>> {
    let place = raster.georeference.iter().flat_map(|place| formats::place_files(&place.reduced(overview.reduction)));
    let mut files: Vec<_> = place.map(|(suffix, text)| (suffix, text.into_bytes())).collect();
    files.push((PNG_SUFFIX, codec::encode(overview.picture.into(), Encoding::Png, None)?));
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
