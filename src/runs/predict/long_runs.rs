//! The rasters, videos and live streams of a run, which each have the model for long.

use std::sync::Arc;

use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::{self, join_all};
use seggate_engine::options::Delivery;
use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Result, unreadable};
use serde_json::{Map, json};
use tokio_util::sync::CancellationToken;

use super::area_file::AreaFile;
use super::live_stream::LiveStream;
use super::picture::Predictor;
use super::rasters::FoundRaster;
use crate::formats::geojson::GEOJSON_SUFFIX;
use crate::formats::{COUNTS_SUFFIX, json_line, video_suffix};
use crate::runs::file_run::{FileRun, Observer, Purpose, Summary, Workload};
use crate::runs::journal::{Console, Entry, Journal};
use crate::runs::raster::Opener;
use crate::runs::source_file::{FileKind, SourceFile};
use crate::runs::video::{FrameSink, PaintedFrame, VideoSummary};
use crate::storage::{FoundFile, Location, PNG_SUFFIX, RelativePath};
use crate::video::Camera;

pub struct LongRuns<'a> {
    pub predictor: Arc<Predictor>,
    pub area: Option<&'a AreaFile>,
    pub interrupted: &'a CancellationToken,
    pub journal: &'a Journal<'a>,
}

/// Prints each frame's line, and shows a raster's progress.
struct Printing<'a> {
    console: &'a dyn Console,
    has_progress: bool,
}

impl LongRuns<'_> {
    /// The files go one by one, with all live streams beside them.
    pub async fn run(
        &self,
        rasters: Vec<FoundRaster>,
        videos: Vec<FoundFile>,
        cameras: Vec<Camera>,
    ) -> anyhow::Result<()> {
        let one_by_one = async {
            let rasters = rasters.into_iter().map(|raster| (raster.file_id(), self.raster(raster).boxed_local()));
            let videos = videos.into_iter().map(|video| (video.file_id(), self.video(video).boxed_local()));
            for (file_id, run) in rasters.chain(videos) {
                let result = self.interrupted.run_until_cancelled(run).await;
                let result = result.with_context(|| format!("interrupted; {file_id:?} has no result"))?;
                self.journal.record_long_run(&file_id, result)?;
            }
            anyhow::Ok(())
        };
        let live = cameras.into_iter().map(async |camera| {
            let file_id = camera.address.to_string();
            self.journal.record_long_run(&file_id, self.stream(camera, &file_id).await)
        });
        let (files, streams) = tokio::join!(one_by_one, join_all(live));
        streams.into_iter().chain([files]).collect()
    }

    async fn raster(&self, found: FoundRaster) -> anyhow::Result<Entry> {
        let Predictor { results, tools, profile, neighbours, .. } = &*self.predictor;
        let opener = Opener { limits: tools.segmenter.limits, area: self.area.map(|area| &area.outlines) };
        let (stem, raster) = found.open(opener).await?;
        if let Some(neighbours) = neighbours {
            neighbours.note(found.file_id(), raster.size, raster.georeference.as_ref());
        }
        let (fingerprint, raster) = blocking(move || (raster.fingerprint(), raster)).await?;
        let inputs = fingerprint? + self.area.map_or("", |area| &area.digest);
        let recipe = results.recipe_with_place(&inputs, raster.georeference.as_ref(), profile);
        let overlay = (results.options.overlay == Delivery::File).then_some(PNG_SUFFIX);
        let source = SourceFile::new(found.file_id(), found.location().clone(), Some(FileKind::Raster(raster.into())));
        self.file(source, &stem, [Some(GEOJSON_SUFFIX), overlay], Ok(recipe)).await
    }

    async fn video(&self, found: FoundFile) -> anyhow::Result<Entry> {
        let stem = found.place()?.result_stem(&found.location).await;
        let suffixes = [self.video_suffix()?, self.predictor.results.options.counts().then_some(COUNTS_SUFFIX)];
        let recipe = self.video_recipe(&found.location).await;
        let source = SourceFile::new(found.file_id(), found.location.clone(), Some(FileKind::Video));
        self.file(source, &stem, suffixes, recipe).await
    }

    /// The `suffixes` are of the result that the lines name, and of another that must be there too.
    async fn file(
        &self,
        mut source: SourceFile,
        stem: &RelativePath,
        suffixes: [Option<&str>; 2],
        recipe: Result<String>,
    ) -> anyhow::Result<Entry> {
        let Predictor { results, skip_existing, tools, .. } = &*self.predictor;
        let [output, other] = suffixes.map(|suffix| suffix.map(|suffix| results.location(stem, suffix)));
        if let Some(output) = &output {
            // No result can be shown to match a file that cannot be read.
            results.withdraw_if_stale(output, recipe.as_deref().unwrap_or_default()).await?;
        }
        let recipe = recipe?;
        let expected: Vec<Location> = output.iter().chain(&other).cloned().collect();
        if let Some(first) = expected.first().filter(|_| *skip_existing).map(Location::to_string)
            && results.has_all(expected, &recipe).await
        {
            return Ok(Entry::Skipped(Some(first)));
        }

        let [output, other] = [output, other].map(|file| file.map(|file| file.to_string()));
        let mut store = results.store(stem, &recipe);
        let mut printing = Printing { console: self.journal.console, has_progress: false };
        let slot = tools.segmenter.long_run_slot()?;
        let summary = self.file_run(output.clone()).run_file(&mut source, slot, &mut store, &mut printing).await?;
        drop(printing);
        store.commit().await?;
        Ok(Entry::Done(match summary {
            Summary::Raster { report, features } => {
                if let Some(missed) = report.warnings.iter().find(|warning| warning.code == "outside_area") {
                    tracing::warn!("{:?}: {}", source.file_id, missed.message);
                }
                json_line(report, json!({"features": features, "output": output, "overlay": other}))?
            }
            Summary::Picture(report) => json_line(report, json!({"output": output}))?,
            Summary::Video(video) => log_counts(&source.file_id, &video).map(|()| Vec::new())?,
        }))
    }

    async fn video_recipe(&self, file: &Location) -> Result<String> {
        let file = file.open().await.map_err(unreadable)?;
        let fingerprint = blocking(move || file.fingerprint()).await?.map_err(unreadable)?;
        Ok(self.predictor.results.recipe(&fingerprint, &self.predictor.profile))
    }

    async fn stream(&self, camera: Camera, file_id: &str) -> anyhow::Result<Entry> {
        let (predictor, console, interrupted) = (&*self.predictor, self.journal.console, self.interrupted);
        let stream = LiveStream { predictor, console, interrupted, file_id, suffix: self.video_suffix()? };
        log_counts(file_id, &stream.run(camera).await?).map(|()| Entry::Done(Vec::new()))
    }

    /// Gives `None` if the options store no video and no text.
    fn video_suffix(&self) -> Result<Option<&'static str>> {
        if self.predictor.has_dataset() {
            return Err(Code::BadOption.because("a dataset takes pictures, and this is a video"));
        }
        video_suffix(&self.predictor.results.options)
    }

    /// A video's lines name `output` as the result.
    fn file_run(&self, output: Option<String>) -> FileRun<'_> {
        let Predictor { results, skip_existing, tools, .. } = &*self.predictor;
        let line_fields = Map::from_iter([("output".into(), output.into())]);
        let purpose = Purpose::Predict { line_fields, resumes: *skip_existing };
        FileRun { tools, options: &results.options, request_id: "predict", purpose }
    }
}

fn log_counts(file_id: &str, video: &VideoSummary) -> anyhow::Result<()> {
    if let Some(counted) = &video.counted {
        tracing::info!("{file_id:?} has the counts {}", serde_json::to_string(&counted.counts)?);
    }
    Ok(())
}

impl FrameSink for Printing<'_> {
    type Error = anyhow::Error;

    async fn frame(&mut self, frame: PaintedFrame) -> anyhow::Result<()> {
        self.console.print(&frame.line.unwrap_or_default())
    }
}

impl Observer for Printing<'_> {
    async fn begin(&mut self, workload: Workload) -> anyhow::Result<()> {
        if let Workload::Raster { bands } = workload {
            self.console.begin_progress("rows of tiles", future::ready(bands).boxed());
            self.has_progress = true;
        }
        Ok(())
    }

    fn advance(&mut self) {
        if self.has_progress {
            self.console.advance();
        }
    }
}

impl Drop for Printing<'_> {
    fn drop(&mut self) {
        if self.has_progress {
            self.console.end_progress();
        }
    }
}
