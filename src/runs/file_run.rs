//! The one way from a file to its results: as a picture, as a raster or as a video, into one store.

use std::io::Write;
use std::sync::Arc;
use std::time::Instant;

use seggate_engine::options::{Format, Options};
use seggate_engine::pipeline::{
    Input, LongRunSlot, Needs, Outcome, Prepare, RasterFiles, RasterJob, RetryPolicy, Runner, Source, VideoJob,
};
use seggate_vision::error::{Error, Result, unreadable};
use seggate_vision::geo::Sidecars;
use seggate_vision::warning::Warning;
use serde_json::{Map, Value};
use tokio::task::block_in_place;

use super::raster::{Checkpoint, Raster, RasterResult};
use super::source_file::{FileKind, SourceFile};
use super::tools::Tools;
use super::video::{CountLog, Footage, FrameSink, PaintedFrame, Video, VideoSummary};
use crate::formats::geojson::GEOJSON_SUFFIX;
use crate::formats::{self, Report, Written, json_line, video_suffix};
use crate::storage::{Location, Outputs, ResultStore, Role};
use crate::video::{Clip, Encoder, Recording};

pub struct FileRun<'a> {
    pub tools: &'a Tools,
    pub options: &'a Options,
    /// The backend and the log get this.
    pub request_id: &'a str,
    pub purpose: Purpose<'a>,
}

/// What differs between the ways in, apart from where results are stored.
pub enum Purpose<'a> {
    /// Each frame's line goes to the observer with these fields added. A raster goes on from its checkpoint if it `resumes`.
    Predict { line_fields: Map<String, Value>, resumes: bool },
    /// A video keeps its own format and name, gets what `other_models` find too, and is neither listed nor counted.
    Redact { other_models: &'a [Options] },
    /// The lines, or the rows of `format=mot`, go to the observer alone.
    Stream,
    /// The lines, or the rows of `format=mot`, are one of the results.
    Job,
}

/// Follows a run. It holds no permit, so it may wait for a disk or a client.
pub trait Observer: FrameSink {
    /// The file has been opened, and the work is about to begin.
    async fn begin(&mut self, _: Workload) -> Result<(), Self::Error> {
        Ok(())
    }

    /// One more step of the workload is done.
    fn advance(&mut self) {}
}

#[derive(Clone, Copy)]
pub enum Workload {
    Picture,
    Raster {
        bands: usize,
    },
    /// Both are unknown if the file does not give its length. The frames are an estimate.
    Video {
        frames: Option<u64>,
        seconds: Option<f64>,
    },
}

pub enum Summary {
    Picture(Report),
    Raster { report: Report, features: u64 },
    Video(VideoSummary),
}

impl Summary {
    /// The revision of the model that has answered.
    pub fn revision(&self) -> Option<&str> {
        match self {
            Self::Picture(report) | Self::Raster { report, .. } => Some(report.revision()),
            Self::Video(video) => video.revision.as_deref(),
        }
    }

    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::Picture(report) | Self::Raster { report, .. } => &report.warnings,
            Self::Video(video) => &video.warnings,
        }
    }
}

impl FileRun<'_> {
    /// Adds the file's results to the `store`, which is the caller's to commit.
    pub async fn run_file<O: Observer>(
        &self,
        source: &mut SourceFile,
        slot: LongRunSlot,
        store: &mut ResultStore,
        observer: &mut O,
    ) -> Result<Summary, O::Error> {
        let kind = match source.kind.take() {
            Some(known) => known,
            None => source.examine(&self.tools.segmenter, self.options, &slot).await?,
        };
        let summary = match kind {
            FileKind::Picture => self.picture(source, slot, store, observer).await?,
            FileKind::Raster(raster) => self.raster(source, *raster, slot, store, observer).await?,
            FileKind::Video => Summary::Video(self.video(source, slot, store, observer).await?),
        };
        if let (Purpose::Job, Summary::Picture(report) | Summary::Raster { report, .. }) = (&self.purpose, &summary) {
            store.add(Role::Lines, ".jsonl", json_line(report, ())?)?;
        }
        Ok(summary)
    }

    /// The wiring of a file's or a camera's frames. The result video, if there is to be one, is written by the `encoder`.
    pub(super) fn wire(
        &self,
        file_id: &str,
        footage: Footage,
        slot: LongRunSlot,
        encoder: Option<Encoder>,
        count_log: CountLog,
    ) -> Result<Video> {
        let Tools { segmenter, fonts, ffmpeg, meter } = self.tools;
        let (other_models, count_log) = match self.purpose {
            Purpose::Redact { other_models } => (other_models, None),
            _ => (&[][..], Some(count_log)),
        };
        let line_fields = match &self.purpose {
            Purpose::Predict { line_fields, .. } => Some(line_fields.clone()),
            Purpose::Redact { .. } => None,
            Purpose::Stream | Purpose::Job => (self.options.format != Format::Mot).then(Map::new),
        };
        Ok(Video {
            job: VideoJob::open(segmenter, slot, self.options.clone(), other_models, self.request_id)?,
            ffmpeg: ffmpeg.clone(),
            fonts: Arc::clone(fonts),
            meter: meter.clone(),
            footage,
            encoder,
            is_drawn_later: false,
            file_id: file_id.into(),
            line_fields,
            count_log,
        })
    }

    async fn video<O: Observer>(
        &self,
        source: &mut SourceFile,
        slot: LongRunSlot,
        store: &mut ResultStore,
        observer: &mut O,
    ) -> Result<VideoSummary, O::Error> {
        let is_mot = self.options.format == Format::Mot;
        let suffix = if let Purpose::Redact { .. } = self.purpose { Some("") } else { video_suffix(self.options)? };
        let original = source.location.path().to_owned();
        let clip = Clip::open(&self.tools.ffmpeg, source.local_path().await?, &original).await?;
        observer.begin(Workload::Video { frames: self.frames_in(&clip), seconds: clip.duration }).await?;

        let text = match self.purpose {
            Purpose::Job => Some((Role::Lines, if is_mot { ".txt" } else { ".jsonl" })),
            Purpose::Predict { .. } if is_mot => suffix.map(|suffix| (Role::Labels, suffix)),
            _ => None,
        };
        if let Some((role, suffix)) = text {
            store.draft(role, suffix).await?;
        }
        let target = match suffix.filter(|_| !is_mot) {
            Some(suffix) => Some(store.draft(Role::Overlay, suffix).await?),
            None => None,
        };
        let recording = match self.purpose {
            Purpose::Redact { .. } => Recording::Like(clip.clone()),
            _ => Recording::ForBrowsers(Some(clip.clone())),
        };
        let encoder = target.map(|target| Encoder::new(&self.tools.ffmpeg, recording, target).muted(self.options.mute));
        let video = self.wire(&source.file_id, Footage::File(clip.into()), slot, encoder, CountLog::KEPT)?;
        let mut summary = video.run(&mut Storing { store, observer }).await?;
        for (role, suffix, bytes) in summary.counted.iter_mut().flat_map(|counted| counted.files.drain(..)) {
            store.add(role, suffix, bytes)?;
        }
        Ok(summary)
    }

    fn frames_in(&self, clip: &Clip) -> Option<u64> {
        let Options { start, end, every, .. } = *self.options;
        let seconds = clip.duration?.min(end.unwrap_or(f64::INFINITY)) - start.unwrap_or(0.0);
        Some((seconds * clip.frame_rate() / every as f64).round() as u64)
    }

    async fn raster<O: Observer>(
        &self,
        source: &SourceFile,
        raster: RasterFiles,
        slot: LongRunSlot,
        store: &mut ResultStore,
        observer: &mut O,
    ) -> Result<Summary, O::Error> {
        let job = RasterJob::open(&self.tools.segmenter, slot, raster, self.options, self.request_id).await?;
        observer.begin(Workload::Raster { bands: job.pyramid.bands().len() }).await?;
        store.draft(Role::Labels, GEOJSON_SUFFIX).await?;
        let resumes = matches!(self.purpose, Purpose::Predict { resumes: true, .. });
        let open_checkpoint = |(path, recipe): (_, &str)| block_in_place(|| Checkpoint::open(path, recipe, resumes));
        let mut checkpoint = store.notes(Role::Labels).map(open_checkpoint).transpose().map_err(Outputs::unwritable)?;

        let run = Raster {
            job,
            options: self.options,
            file_id: source.file_id.clone(),
            checkpoint: checkpoint.as_mut(),
            meter: self.tools.meter.as_deref(),
        };
        let geojson = Appending { store, role: Role::Labels };
        let RasterResult { report, features, overlay_files } = run.run(geojson, || observer.advance()).await?;
        overlay_files.into_iter().try_for_each(|(role, suffix, bytes)| store.add(role, suffix, bytes))?;
        if let Some(checkpoint) = checkpoint {
            store.after_commit(move || _ = checkpoint.remove());
        }
        Ok(Summary::Raster { report, features })
    }

    async fn picture<O: Observer>(
        &self,
        source: &SourceFile,
        slot: LongRunSlot,
        store: &mut ResultStore,
        observer: &mut O,
    ) -> Result<Summary, O::Error> {
        formats::check_for_pictures(self.options)?;
        observer.begin(Workload::Picture).await?;
        let (started, segmenter) = (Instant::now(), &self.tools.segmenter);
        let retry = RetryPolicy::for_slot(&segmenter.limits, &slot);
        let runner = Runner::open(segmenter, self.options.clone(), retry, self.request_id)?;
        let writing =
            Writing { tools: self.tools.clone(), options: self.options.clone(), file_id: source.file_id.clone() };
        let Written { report, file, .. } =
            runner.run_one(StoredPicture(source.location.clone()).into(), writing.into()).await?;
        file.map_or(Ok(()), |file| file.add_to(store, self.options))?;
        observer.advance();
        Ok(Summary::Picture(report.finish(None, started.elapsed())))
    }
}

struct StoredPicture(Location);

struct Writing {
    tools: Tools,
    options: Options,
    file_id: String,
}

impl Source for StoredPicture {
    fn name(&self) -> String {
        "a picture".into()
    }

    async fn open(&self) -> Result<Input> {
        self.0.open().await.map(Input::File).map_err(unreadable)
    }

    async fn sidecars(&self) -> Result<Sidecars> {
        self.0.sidecars().await.map_err(unreadable)
    }
}

impl Prepare<StoredPicture> for Writing {
    type Output = Written;

    fn needs(&self) -> Needs {
        formats::needs(&self.options)
    }

    async fn prepare(self: Arc<Self>, _: Arc<StoredPicture>, outcome: Outcome) -> Result<Written> {
        self.tools.write(outcome, &self.options, self.file_id.clone()).await
    }
}

/// Adds a video's text to whichever draft the store has for it, and passes it on.
struct Storing<'a, O> {
    store: &'a mut ResultStore,
    observer: &'a mut O,
}

impl<O: Observer> FrameSink for Storing<'_, O> {
    type Error = O::Error;

    async fn frame(&mut self, frame: PaintedFrame) -> Result<(), O::Error> {
        block_in_place(|| {
            self.store.append(Role::Lines, frame.line.as_deref().unwrap_or_default())?;
            self.store.check_size()
        })?;
        self.observer.advance();
        self.observer.frame(frame).await
    }

    async fn mot_rows(&mut self, rows: String) -> Result<(), O::Error> {
        block_in_place(|| {
            [Role::Lines, Role::Labels].into_iter().try_for_each(|role| self.store.append(role, rows.as_bytes()))
        })?;
        self.observer.mot_rows(rows).await
    }
}

/// One of a store's drafts as a writer, which fails once the result is too large to be kept.
struct Appending<'a> {
    store: &'a mut ResultStore,
    role: Role,
}

impl Write for Appending<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let appended: Result<(), Error> = self.store.check_size().and_then(|()| self.store.append(self.role, bytes));
        appended.map(|()| bytes.len()).map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
