//! What a job makes of a video, a picture or a raster. Its results are stored as those of uploads are.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Map, Value, json};
use tokio::task::block_in_place;

use super::queue::Progress;
use crate::error::{Code, Error, Result, unreadable};
use crate::formats::{self, Contents, ResultWriter, Written, json_line, video_suffix};
use crate::options::{Format, Options};
use crate::pipeline::{
    Extent, Input, Needs, Outcome, Pipeline, Prepare, RasterJob, RetryPolicy, Runner, Source, VideoJob, VideoSlot,
};
use crate::runs::raster::{Raster, RasterResult, open_raster, suits_rasters};
use crate::runs::video::{CountLog, Footage, FrameSink, PaintedFrame, Video, VideoSummary};
use crate::storage::{Draft, Inputs, Outputs, RelativePath, Sidecars, StoredFile, Uploads};
use crate::video::{Clip, Encoder, Ffmpeg, Recording};
use crate::vision::Fonts;

const LINES: &str = "lines_url";
const OVERLAY: &str = "overlay_url";

pub struct Work {
    pub pipeline: Arc<Pipeline>,
    pub fonts: Arc<Fonts>,
    pub ffmpeg: Ffmpeg,
    pub uploads: Arc<Uploads>,
    pub options: Options,
    pub file_id: String,
    pub request_id: String,
    pub progress: Progress,
}

/// A job's files as they are written, each with the name of the field that will give its address.
struct Results<'a> {
    work: &'a Work,
    drafts: Vec<(&'static str, RelativePath, Draft)>,
}

/// A picture, with its place under the inputs folder if it is from there.
struct JobPicture {
    file: StoredFile,
    input: Option<(Inputs, RelativePath)>,
    started: Instant,
}

impl Work {
    pub async fn video(&self, slot: VideoSlot, path: &Path) -> Result<()> {
        let is_mot = self.options.format == Format::Mot;
        let clip = Clip::open(&self.ffmpeg, path).await?;
        self.progress.begin(self.frames_in(&clip));
        let mut results = Results { work: self, drafts: Vec::new() };
        results.add(LINES, if is_mot { "txt" } else { "jsonl" }, &[])?;
        let mut encoder = None;
        if video_suffix(&self.options)?.is_some() && !is_mot {
            let target = results.add(OVERLAY, "mp4", &[])?.path().into();
            encoder = Some(Encoder::new(&self.ffmpeg, Recording::ForBrowsers(Some(clip.clone())), target));
        }
        let video = Video {
            job: VideoJob::open(&self.pipeline, slot, self.options.clone(), &[], &self.request_id)?,
            ffmpeg: self.ffmpeg.clone(),
            fonts: Arc::clone(&self.fonts),
            footage: Footage::File(clip.into()),
            encoder,
            file_id: self.file_id.clone(),
            line_fields: (!is_mot).then(Map::new),
            count_log: Some(CountLog::KEPT),
        };
        let VideoSummary { frames, warnings, counted, .. } = video.run(&mut results).await?;
        let mut facts = json!({"frames": frames, "warnings": warnings});
        if let Some(counted) = counted {
            facts["counts"] = json!(counted.counts);
            for (field, (suffix, bytes)) in ["events_url", "tracks_url", "counts_url"].into_iter().zip(counted.files())
            {
                results.add(field, suffix, bytes)?;
            }
        }
        results.keep(facts)
    }

    /// A TIFF that is past the limits of a picture is read as a raster.
    pub async fn picture(
        self: Arc<Self>,
        slot: VideoSlot,
        file: StoredFile,
        input: Option<(Inputs, RelativePath)>,
    ) -> Result<()> {
        formats::check_for_pictures(&self.options)?;
        let retry = RetryPolicy::for_slot(&self.pipeline.limits, &slot);
        let profile = retry
            .until_ready(self.pipeline.catalog.find(self.options.model.as_deref())?, self.options.version.as_deref())
            .await?;
        let runner = Runner::open(&self.pipeline, self.options.clone(), retry, &self.request_id)?;
        let picture = JobPicture { file, input, started: Instant::now() };
        let extent = block_in_place(|| Extent::of_raster(&*picture.file)).filter(|_| suits_rasters(&self.options));
        if extent.is_some_and(|extent| runner.is_past_limits(extent, formats::needs(&self.options), &profile)) {
            drop(runner);
            return self.raster(slot, picture).await;
        }
        self.progress.begin(Some(1));
        runner.run_one(picture.into(), self).await
    }

    async fn raster(&self, slot: VideoSlot, JobPicture { file, input, .. }: JobPicture) -> Result<()> {
        let raster = block_in_place(|| match &input {
            Some((inputs, name)) => open_raster(file, name.path(), &|path| inputs.open_beside(path)),
            None => open_raster(file, Path::new(""), &|_| Err(std::io::ErrorKind::NotFound.into())),
        })?;
        let job = RasterJob::open(&self.pipeline, slot, raster, &self.options, &self.request_id).await?;
        self.progress.begin(Some(job.pyramid.bands().len() as u64));
        let mut results = Results { work: self, drafts: Vec::new() };
        let advance = || self.progress.advance();
        let run =
            Raster { job, options: &self.options, file_id: self.file_id.clone(), checkpoint: None, advance: &advance };
        let geojson = Bounded { draft: results.add("result_url", "geojson", &[])?, uploads: &self.uploads };
        let RasterResult { report, features, mut overlay_files } = run.run(geojson).await?;
        let facts = json!({"features": features, "warnings": report.warnings});
        results.add(LINES, "jsonl", &json_line(report, ())?)?;
        if let Some((suffix, png)) = overlay_files.pop() {
            results.add(OVERLAY, suffix, &png)?;
        }
        results.keep(facts)
    }

    fn frames_in(&self, clip: &Clip) -> Option<u64> {
        let Options { start, end, every, .. } = self.options;
        let seconds = clip.duration?.min(end.unwrap_or(f64::INFINITY)) - start.unwrap_or(0.0);
        Some((seconds * clip.frame_rate() / every as f64).round() as u64)
    }
}

impl Results<'_> {
    /// The file's extension is the end of `suffix`.
    fn add(&mut self, field: &'static str, suffix: &str, bytes: &[u8]) -> Result<&mut Draft> {
        let (name, mut draft) =
            block_in_place(|| self.work.uploads.draft(suffix.rsplit('.').next().unwrap_or(suffix)))?;
        block_in_place(|| draft.write_all(bytes)).map_err(Outputs::unwritable)?;
        let index = self.drafts.len();
        self.drafts.push((field, name, draft));
        Ok(&mut self.drafts[index].2)
    }

    /// Fails once the results are too large to be kept, so that no more work is spent on them.
    fn add_lines(&mut self, lines: &[u8]) -> Result<()> {
        let (.., draft) =
            self.drafts.first_mut().ok_or_else(|| Code::Internal.because("a job has no lines; please report this"))?;
        block_in_place(|| draft.write_all(lines)).map_err(Outputs::unwritable)?;
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        self.work.uploads.size_of(self.drafts.iter().map(|(.., draft)| draft)).map(drop)
    }

    /// An empty list among the `facts` is left out.
    fn keep(self, facts: Value) -> Result<()> {
        self.check_size()?;
        let Work { uploads, progress, .. } = self.work;
        for (field, name, draft) in self.drafts {
            let name = block_in_place(|| uploads.keep(name, draft))?;
            progress.0.lock().files.insert(field.into(), name.path().display().to_string());
        }
        let facts = facts.as_object().into_iter().flatten().filter(|(_, fact)| **fact != json!([]));
        progress.0.lock().facts.extend(facts.map(|(name, fact)| (name.clone(), fact.clone())));
        Ok(())
    }
}

impl FrameSink for Results<'_> {
    type Error = Error;

    async fn frame(&mut self, frame: PaintedFrame) -> Result<()> {
        self.work.progress.advance();
        self.add_lines(&frame.line.unwrap_or_default())
    }

    async fn mot_rows(&mut self, rows: String) -> Result<()> {
        self.add_lines(rows.as_bytes())
    }
}

/// A draft that fails once it is too large to be kept.
struct Bounded<'a> {
    draft: &'a mut Draft,
    uploads: &'a Uploads,
}

impl Write for Bounded<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.uploads.size_of([&*self.draft]).map_err(std::io::Error::other)?;
        self.draft.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.draft.flush()
    }
}

impl Source for JobPicture {
    fn name(&self) -> String {
        "a picture".into()
    }

    async fn open(&self) -> Result<Input> {
        Ok(Input::File(Arc::clone(&self.file)))
    }

    async fn sidecars(&self) -> Result<Sidecars> {
        let Some((inputs, name)) = &self.input else { return Ok(Sidecars::default()) };
        block_in_place(|| inputs.sidecars(name)).map_err(unreadable)
    }
}

impl Prepare<JobPicture> for Work {
    type Output = ();

    fn needs(&self) -> Needs {
        formats::needs(&self.options)
    }

    async fn prepare(self: Arc<Self>, picture: Arc<JobPicture>, outcome: Outcome) -> Result<()> {
        let writer = ResultWriter {
            options: self.options.clone(),
            fonts: Arc::clone(&self.fonts),
            file_id: self.file_id.clone(),
        };
        let Written { report, file, permit: _permit, .. } = writer.write(outcome).await?;
        let mut results = Results { work: &self, drafts: Vec::new() };
        let facts = json!({"warnings": report.warnings});
        results.add(LINES, "jsonl", &json_line(report.finish(None, picture.started.elapsed()), ())?)?;
        match file.map(|file| file.contents) {
            Some(Contents::Pair { png, .. }) => _ = results.add(OVERLAY, "png", &png)?,
            Some(Contents::Document(document)) => {
                let field = if document.media_type.starts_with("image/") { OVERLAY } else { "result_url" };
                results.add(field, formats::suffix(&self.options).unwrap_or_default(), &document.bytes)?;
            }
            None => {}
        }
        self.progress.advance();
        results.keep(facts)
    }
}
