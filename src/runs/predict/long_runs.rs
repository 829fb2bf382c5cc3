//! The rasters, videos and live streams of a run, which each have the model for long.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::Context;
use futures_util::future::{self, join_all};
use futures_util::{FutureExt, StreamExt};
use seggate_engine::options::{Delivery, Format};
use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Error, Result, unreadable};
use serde_json::{Map, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::area_file::AreaFile;
use super::picture::Predictor;
use super::rasters::FoundRaster;
use crate::formats::geojson::GEOJSON_SUFFIX;
use crate::formats::{COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX, json_line, video_suffix};
use crate::runs::file_run::{FileRun, Observer, Purpose, Summary, Workload};
use crate::runs::journal::{Console, Entry, Journal};
use crate::runs::raster::Opener;
use crate::runs::source_file::{FileKind, SourceFile};
use crate::runs::video::{CountLog, Footage, FrameSink, PaintedFrame, VideoSummary};
use crate::storage::{FoundFile, Location, Mark, Outputs, PNG_SUFFIX, RelativePath};
use crate::video::Camera;

pub const LIVE_NEEDS_FOLDER: &str = "a live stream is recorded as it comes, so --outputs must be a folder";
/// systemd signals seggate and its ffmpeg together, and ffmpeg's end may be noticed this much sooner than the signal.
const SIGNAL_DELAY: Duration = Duration::from_millis(500);

pub struct LongRuns<'a> {
    pub predictor: Arc<Predictor>,
    pub area: Option<&'a AreaFile>,
    pub interrupted: &'a CancellationToken,
    pub journal: &'a Journal<'a>,
}

/// Prints each frame's line, and shows a raster's progress.
struct Printing<'a> {
    console: &'a dyn Console,
    /// A live stream's rows of `format=mot` are appended to this file.
    live_rows: Option<&'a Path>,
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
        let mut printing = Printing { console: self.journal.console, live_rows: None, has_progress: false };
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

    /// A recording cannot be made again. So it is written under its own name from the start, and is never deleted.
    async fn stream(&self, camera: Camera, file_id: &str) -> anyhow::Result<Entry> {
        let Predictor { results, tools, .. } = &*self.predictor;
        let folder = results.outputs.folder().require_disk(LIVE_NEEDS_FOLDER)?;
        let suffix = self.video_suffix()?;
        if suffix.is_some() || results.options.counts() {
            std::fs::create_dir_all(folder).map_err(Outputs::unwritable)?;
        }
        let stem = free_stem(folder, &camera.address.stem(), suffix)?;
        let output = suffix.map(|suffix| folder.join(format!("{stem}{suffix}")));
        let is_mot = results.options.format == Format::Mot;
        let [recording, live_rows] = [!is_mot, is_mot].map(|is_wanted| output.as_deref().filter(|_| is_wanted));

        let mut frames = camera.frames();
        frames.stream = frames.stream.take_until(self.interrupted.clone().cancelled_owned()).boxed();
        let run = self.file_run(output.as_ref().map(|path| path.display().to_string()));
        let count_log = CountLog::live(&folder.join(stem));
        let video = run.wire(file_id, Footage::Live(frames), tools.segmenter.long_run_slot()?, recording, count_log)?;
        let mut printing = Printing { console: self.journal.console, live_rows, has_progress: false };
        let ended = video.run(&mut printing).await.and_then(|summary| log_counts(file_id, &summary));
        if let Some(output) = &output {
            _ = Mark::put_on_recording(output);
        }
        let was_stopped =
            ended.as_ref().is_err_and(is_internal) && timeout(SIGNAL_DELAY, self.interrupted.cancelled()).await.is_ok();
        if was_stopped { Ok(()) } else { ended }.map(|()| Entry::Done(Vec::new()))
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

/// A recording is named by the time, or by the next second for which the folder has no file yet.
fn free_stem(folder: &Path, camera: &str, suffix: Option<&str>) -> anyhow::Result<String> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let is_free = |stem: &String| {
        let mut suffixes = suffix.into_iter().chain([COUNTS_SUFFIX, EVENTS_SUFFIX, TRACKS_SUFFIX]);
        suffixes.all(|suffix| folder.join(format!("{stem}{suffix}")).symlink_metadata().is_err())
    };
    (now..).map(|time| format!("{camera}-{time}")).find(is_free).context("no name is free")
}

fn log_counts(file_id: &str, video: &VideoSummary) -> anyhow::Result<()> {
    if let Some(counted) = &video.counted {
        tracing::info!("{file_id:?} has the counts {}", serde_json::to_string(&counted.counts)?);
    }
    Ok(())
}

fn is_internal(cause: &anyhow::Error) -> bool {
    cause.downcast_ref::<Error>().is_some_and(|error| error.code == Code::Internal)
}

impl FrameSink for Printing<'_> {
    type Error = anyhow::Error;

    async fn frame(&mut self, frame: PaintedFrame) -> anyhow::Result<()> {
        self.console.print(&frame.line.unwrap_or_default())
    }

    async fn mot_rows(&mut self, rows: String) -> anyhow::Result<()> {
        let append = |path| File::options().create(true).append(true).open(path)?.write_all(rows.as_bytes());
        Ok(self.live_rows.map_or(Ok(()), append).map_err(Outputs::unwritable)?)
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
