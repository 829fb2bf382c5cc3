//! A whole run: the pictures together, and then the rasters and the videos one by one, with all live streams beside them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::future::{self, BoxFuture};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use seggate_engine::options::{Format, Options};
use seggate_engine::pipeline::{RetryPolicy, Runner, Sink, Source};
use seggate_vision::error::Result;
use tokio_util::sync::CancellationToken;

use super::addresses::Addresses;
use super::area_file::AreaFile;
use super::coco_dataset::{CocoDataset, CocoMasks};
use super::long_runs::LongRuns;
use super::neighbours::Neighbours;
use super::picture::{Predicted, Predictor};
use super::rasters::{FoundRaster, is_own_vrt};
use super::results::Results;
use super::search::{Find, Search};
use super::shard::Shard;
use super::yolo_dataset::YoloDataset;
use crate::formats;
use crate::runs::journal::{Console, Journal, Tally};
use crate::runs::picture_file::PictureFile;
use crate::runs::raster::suits_rasters;
use crate::runs::source_file::is_raster;
use crate::runs::tools::Tools;
use crate::storage::{FoundFile, Location, Outputs};
use crate::video::Camera;

pub struct Predict {
    pub tools: Tools,
    pub options: Options,
    /// Pictures, videos, folders, and `-` for standard input.
    pub paths: Vec<Location>,
    pub addresses: Addresses,
    pub cameras: Vec<Camera>,
    pub videos_in_folders: bool,
    /// Whether all pictures are read as one raster.
    pub mosaic: bool,
    pub area: Option<AreaFile>,
    pub shard: Option<Shard>,
    pub outputs: Location,
    pub skip_existing: bool,
    pub coco: Option<(Location, CocoMasks)>,
    pub dataset: Option<PathBuf>,
}

/// Prints each picture's line, and adds it to the COCO dataset.
struct Lines<'a> {
    journal: &'a Journal<'a>,
    predictor: &'a Predictor,
    coco: Option<CocoDataset>,
}

/// What the search has come upon besides the pictures that went to the model.
#[derive(Default)]
struct Others {
    /// This counts the rasters, and the pictures of other shards too.
    pictures_found: u64,
    rasters: Vec<FoundFile>,
    videos: Vec<FoundFile>,
    earlier_results: u64,
}

impl Predict {
    /// Live streams run until they are `interrupted`, and anything else that is under way then has no result.
    pub async fn run(self, console: &dyn Console, interrupted: &CancellationToken) -> anyhow::Result<Tally> {
        ensure!(
            suits_rasters(&self.options) || !self.reads_all_as_rasters(),
            "--mosaic and --area give a GeoJSON layer, and no other format, no zone and no hiding; give --format geojson"
        );
        let journal = Journal::new(console);
        let pictures = interrupted.run_until_cancelled(self.run_pictures(&journal)).await;
        let (predictor, others) =
            pictures.context("interrupted; the pictures that have no line yet have no result")??;
        if let count @ 1.. = others.earlier_results {
            tracing::info!("passed over {count} files under --outputs that are results of earlier runs");
        }
        let mut videos = self.wanted_videos(others.videos);
        let has_work = others.pictures_found > 0 || !videos.is_empty() || !self.cameras.is_empty();
        ensure!(has_work, "there are no pictures in these folders");
        videos.retain(self.is_own());
        let has_footage = !videos.is_empty() || !self.cameras.is_empty();
        ensure!(!(has_footage && self.reads_all_as_rasters()), "--mosaic and --area are for maps, and not for videos");
        let rasters = FoundRaster::list(others.rasters, self.mosaic, &self.paths);
        LongRuns { predictor, area: self.area.as_ref(), interrupted, journal: &journal }
            .run(rasters, videos, self.cameras)
            .await?;
        Ok(journal.tally())
    }

    async fn run_pictures(&self, journal: &Journal<'_>) -> anyhow::Result<(Arc<Predictor>, Others)> {
        let coco = self.coco.as_ref().map(|(file, _)| CocoDataset::create(file));
        let coco = coco.transpose().context("cannot write the --coco file")?;
        let retry = RetryPolicy::for_long_run(&self.tools.segmenter.limits);
        let predictor = Arc::new(self.predictor(&retry).await?);
        let mut lines = Lines { journal, predictor: &predictor, coco };
        let runner = Runner::open(&self.tools.segmenter, self.options.clone(), retry, "predict")?;
        if predictor.has_dataset() {
            runner.expect_classes_of(&predictor.profile);
        }

        journal.console.begin_progress("pictures", self.picture_count());
        let others = Mutex::default();
        runner.run_all(self.pictures(&predictor, &others), Arc::clone(&predictor), &mut lines).await?;
        journal.console.end_progress();

        let others: Others = others.into_inner();
        if let Some(coco) = lines.coco.filter(|_| others.pictures_found > 0) {
            let finished = coco.finish(&predictor.profile.names, journal.tally().failed > 0).await;
            finished.context("cannot write the --coco file")?;
        }
        if let Some(dataset) = &predictor.yolo_dataset {
            dataset.warn_if_unusable();
        }
        Ok((predictor, others))
    }

    /// This shard's pictures, page by page. All else that is found on the way goes to `others`.
    fn pictures<'a>(&'a self, predictor: &'a Predictor, others: &'a Mutex<Others>) -> BoxStream<'a, PictureFile> {
        let (is_own, limits) = (self.is_own(), &self.tools.segmenter.limits);
        let pages = move |find| async move {
            match find {
                Find::EarlierResult => others.lock().earlier_results += 1,
                Find::Video(file) => others.lock().videos.push(file),
                Find::Picture(file) => {
                    others.lock().pictures_found += 1;
                    let is_own = is_own(&file);
                    if !(is_own && self.is_raster(&file, predictor).await) {
                        return PictureFile::pages_of(file, *limits)
                            .await
                            .into_iter()
                            .map(|page| (is_own, page))
                            .collect();
                    }
                    others.lock().rasters.push(file);
                }
            }
            Vec::new()
        };
        let pages = self.search().finds(self.addresses.files(is_own)).then(pages).flat_map(stream::iter);
        // Pictures are numbered before they are shared out, so that the shards' datasets have no id in common.
        let numbered = pages.zip(stream::iter(1..));
        numbered.filter_map(|((is_own, page), number)| future::ready(is_own.then(|| page.numbered(number)))).boxed()
    }

    async fn is_raster(&self, file: &FoundFile, predictor: &Predictor) -> bool {
        let (limits, options) = (&self.tools.segmenter.limits, &self.options);
        let may_be_raster = !predictor.has_dataset() && suits_rasters(options);
        may_be_raster
            && (self.reads_all_as_rasters()
                || is_own_vrt(file)
                || is_raster(&file.location, limits, options, &predictor.profile).await)
    }

    fn reads_all_as_rasters(&self) -> bool {
        self.mosaic || self.area.is_some()
    }

    /// This takes a search of its own, and counts each address as one picture.
    fn picture_count(&self) -> BoxFuture<'static, usize> {
        let (is_own, limits) = (self.is_own(), self.tools.segmenter.limits);
        let (search, addresses) = (self.search(), self.addresses.len());
        let add_pages = move |count, find| async move {
            match find {
                Find::Picture(file) if is_own(&file) => count + PictureFile::pages_of(file, limits).await.len(),
                _ => count,
            }
        };
        future::lazy(|_| search.finds(stream::empty().boxed())).flatten_stream().fold(addresses, add_pages).boxed()
    }

    fn search(&self) -> Search {
        Search { paths: self.paths.clone(), outputs: self.outputs.clone(), dataset: self.dataset.clone() }
    }

    fn is_own(&self) -> impl Fn(&FoundFile) -> bool + Copy + use<> {
        let shard = self.shard;
        move |file| shard.is_none_or(|shard| shard.has(file))
    }

    fn wanted_videos(&self, found: Vec<FoundFile>) -> Vec<FoundFile> {
        let (wanted, others): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|video| video.named || self.videos_in_folders);
        match others.len() {
            0 => {}
            1 => tracing::warn!("passed over 1 video; --videos takes it too"),
            count => tracing::warn!("passed over {count} videos; --videos takes them too"),
        }
        wanted
    }

    async fn predictor(&self, retry: &RetryPolicy) -> anyhow::Result<Predictor> {
        let options = self.options.clone();
        ensure!(
            !self.skip_existing || formats::suffix(&options).is_some() || options.counts(),
            "--skip-existing goes by stored results, and these flags store none"
        );
        let outputs = Outputs::new(self.outputs.clone());
        self.outputs.sweep(1);
        let model = self.tools.segmenter.catalog.find(None)?;
        let profile = retry.until_ready(model, options.version.as_deref()).await?;
        let yolo_dataset = self.dataset.as_deref().map(|folder| YoloDataset::open(folder, &profile.names));
        Ok(Predictor {
            profile,
            tools: self.tools.clone(),
            neighbours: (options.format == Format::Geojson && !self.mosaic).then(Neighbours::new),
            results: Results { outputs, options, model: model.id(None).name },
            skip_existing: self.skip_existing,
            coco_masks: self.coco.as_ref().map(|(_, masks)| *masks),
            yolo_dataset: yolo_dataset.transpose().context("cannot use the --dataset folder")?,
        })
    }
}

impl Sink<PictureFile, Predicted> for Lines<'_> {
    type Error = anyhow::Error;

    async fn accept(&mut self, picture: &PictureFile, mut result: Result<Predicted>) -> anyhow::Result<()> {
        let entry = result.as_mut().ok().and_then(|predicted| predicted.coco.take());
        if let Some((coco, entry)) = self.coco.as_mut().zip(entry) {
            coco.add(entry).context("cannot write the --coco file")?;
        }
        if result.is_err()
            && let Err(why) = self.predictor.withdraw_stale(picture).await
        {
            tracing::error!("an earlier result of {:?} may be left, and may not be hidden: {why}", picture.name());
        }
        self.journal.console.advance();
        self.journal.record(&picture.name(), result.map(|predicted| predicted.entry))
    }
}
