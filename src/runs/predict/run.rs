//! A whole run: the pictures together, and then the rasters and the videos one by one, with all live streams beside them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, ensure};
use futures_util::stream;
use tokio_util::sync::CancellationToken;

use super::addresses::Addresses;
use super::coco_dataset::{CocoDataset, CocoMasks};
use super::picture::{Predicted, Predictor};
use super::results::Results;
use super::search::{self, Finds, Search};
use super::shard::Shard;
use super::video::Videos;
use super::yolo_dataset::YoloDataset;
use crate::error::Result;
use crate::formats;
use crate::options::Options;
use crate::pipeline::{Pipeline, RetryPolicy, Runner, Sink, Source};
use crate::runs::journal::{Console, Journal, Tally};
use crate::runs::picture_file::PictureFile;
use crate::storage::{FoundFile, Outputs};
use crate::video::{Camera, Ffmpeg};
use crate::vision::Fonts;

pub struct Predict {
    pub pipeline: Arc<Pipeline>,
    pub options: Options,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    /// Pictures, videos, folders, and `-` for standard input.
    pub paths: Vec<PathBuf>,
    pub addresses: Addresses,
    pub cameras: Vec<Camera>,
    pub videos_in_folders: bool,
    pub shard: Option<Shard>,
    pub outputs: PathBuf,
    pub skip_existing: bool,
    pub coco: Option<(PathBuf, CocoMasks)>,
    pub dataset: Option<PathBuf>,
}

/// Prints each picture's line, and adds it to the COCO dataset.
struct Lines<'a> {
    journal: &'a Journal<'a>,
    coco: Option<CocoDataset>,
}

impl Predict {
    /// Live streams run until they are `interrupted`, and anything else that is under way then has no result.
    pub async fn run(self, console: &dyn Console, interrupted: &CancellationToken) -> anyhow::Result<Tally> {
        let journal = Journal::new(console);
        let pictures = interrupted.run_until_cancelled(self.run_pictures(&journal, interrupted)).await;
        let (predictor, files) =
            pictures.context("interrupted; the pictures that have no line yet have no result")??;
        let Self { pipeline, ffmpeg, cameras, .. } = self;
        let videos = Videos { predictor, pipeline, ffmpeg, interrupted, journal: &journal };
        videos.run(files, cameras).await?;
        Ok(journal.tally())
    }

    /// Gives the video files that the search has come upon.
    async fn run_pictures(
        &self,
        journal: &Journal<'_>,
        interrupted: &CancellationToken,
    ) -> anyhow::Result<(Arc<Predictor>, Vec<FoundFile>)> {
        let coco = self.coco.as_ref().map(|(path, _)| CocoDataset::create(path));
        let mut lines = Lines { journal, coco: coco.transpose().context("cannot write the --coco file")? };
        let retry = RetryPolicy::for_long_run(&self.pipeline.limits);
        let predictor = Arc::new(self.predictor(&retry).await?);
        let runner = Runner::open(&self.pipeline, self.options.clone(), retry, "predict")?;

        let search = Search { paths: self.paths.clone(), outputs: self.outputs.clone(), dataset: self.dataset.clone() };
        let shard = self.shard;
        let is_own = move |file: &FoundFile| shard.is_none_or(|shard| shard.has(file));
        let again = search.clone();
        let limits = self.pipeline.limits;
        let pages = move |file: FoundFile| std::iter::repeat(is_own(&file)).zip(PictureFile::pages_of(file, limits));
        let addresses = self.addresses.len();
        let total = move || {
            addresses
                + search::find(again, std::iter::empty(), &mut Finds::default())
                    .flat_map(pages)
                    .filter(|&(is_own, _)| is_own)
                    .count()
        };
        journal.console.begin_progress("pictures", Box::new(total));
        let mut finds = Finds::default();
        let mut count = 0;
        // Pictures are numbered before they are shared out, so that the shards' datasets have no id in common.
        let mut rasters = Vec::new();
        let unless_raster = |file: FoundFile| {
            if !is_own(&file) || !predictor.takes_as_raster(&file, &runner) {
                return Some(file);
            }
            rasters.push(file);
            None
        };
        let files = search::find(search, self.addresses.files(is_own, interrupted), &mut finds)
            .inspect(|_| count += 1)
            .filter_map(unless_raster);
        let pictures = files.flat_map(pages).zip(1..);
        let pictures = pictures.filter_map(|((is_own, picture), number)| is_own.then(|| picture.numbered(number)));
        runner.run_all(stream::iter(pictures), Arc::clone(&predictor), &mut lines).await?;
        journal.console.end_progress();
        for raster in rasters {
            journal.record(&raster.file_id(), predictor.raster(raster, &self.pipeline, journal.console).await)?;
        }

        let names = &predictor.profile.names;
        if let Some(coco) = lines.coco.filter(|_| count > 0) {
            coco.finish(names, journal.tally().failed > 0).context("cannot write the --coco file")?;
        }
        if let Some(dataset) = &predictor.yolo_dataset {
            dataset.warn_if_unusable();
        }
        let videos = finds.wanted_videos(self.videos_in_folders);
        ensure!(count > 0 || !videos.is_empty() || !self.cameras.is_empty(), "there are no pictures in these folders");
        Ok((predictor, videos.into_iter().filter(is_own).collect()))
    }

    async fn predictor(&self, retry: &RetryPolicy) -> anyhow::Result<Predictor> {
        let options = self.options.clone();
        ensure!(
            !self.skip_existing || formats::suffix(&options).is_some() || options.counts(),
            "--skip-existing goes by stored results, and these flags store none"
        );
        let outputs = Outputs::new(self.outputs.clone());
        outputs.sweep(1);
        let model = self.pipeline.catalog.find(None)?;
        let profile = retry.until_ready(model, options.version.as_deref()).await?;
        let yolo_dataset = self.dataset.as_deref().map(|folder| YoloDataset::open(folder, &profile.names));
        Ok(Predictor {
            profile,
            fonts: Arc::clone(&self.fonts),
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
        self.journal.console.advance();
        self.journal.record(&picture.name(), result.map(|predicted| predicted.entry))
    }
}
