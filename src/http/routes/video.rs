//! `/video`: a video in, and a line out for each frame as it is done.

use std::sync::Arc;
use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};
use tokio::sync::mpsc;
use tokio::task::{block_in_place, spawn_blocking};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use utoipa::ToSchema;

use super::outputs;
use crate::error::{Code, Error, Result};
use crate::formats::{ErrorBody, json_line, video_suffix};
use crate::http::body::reply::result_head;
use crate::http::large_file::LargeFile;
use crate::http::query::{Pairs, query};
use crate::http::service::Service;
use crate::http::trace::{Trace, VIDEO_DURATION};
use crate::options::{Format, Options};
use crate::pipeline::VideoJob;
use crate::runs::{CountLog, Counted, Footage, FrameSink, PaintedFrame, Video, VideoSummary};
use crate::storage::VideoDraft;
use crate::video::{Clip, Encoder, Recording};
use crate::warning::{self, Warning};

const NDJSON: &str = "application/x-ndjson";
/// Once the server is told to stop, a video has so long to finish. Docker kills a container after ten seconds.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// An MP4, MOV, MKV, WebM, AVI, MPEG-TS or FLV file.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct VideoFile(Vec<u8>);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct VideoForm {
    #[schema(inline)]
    file: VideoFile,
}

/// Segment and track a video from the inputs folder
///
/// Each line is the reply of `/inference` with `frame` and `time`, and a `track_id` in each detection.
/// The last is `{"done": true, "frames", "overlay_url"}`, or an error. The result is stored as `<stem>-seg.mp4`,
/// or with a hiding render as `<stem>-blur.mp4` and so on. With a `line` or a `zone`, frames gain `events`, and the last
/// line gains `counts`, `counts_url`, `events_url` and `tracks_url`.
#[utoipa::path(
    get,
    path = "/video",
    tag = "video",
    operation_id = "video_by_file_id",
    params(
        ("file_id" = Option<String>, Query, nullable = false, description = "A path under the inputs folder"),
        ("url" = Option<String>, Query, nullable = false, description = "A file to fetch instead, if the operator allows its host"),
    ),
    responses((status = OK, description = "A line for each frame; with `format=mot`, MOTChallenge text", content(
        (String = "application/x-ndjson"), (String = "text/plain"),
    ))),
)]
pub async fn by_file_id(request: HttpRequest, trace: Trace, service: web::Data<Service>) -> Result<HttpResponse> {
    let mut pairs = query(&request);
    let source = LargeFile::named(&mut pairs, &service).await?;
    let options = options(&service, pairs)?;
    drop(service.pipeline.video_slot()?);
    answer(service, trace, options, source).await
}

/// Segment and track an uploaded video
///
/// Send it in the multipart field `file`, or as the whole body. The lines are those of `GET /video`.
/// The result gets an unguessable name under `/outputs/uploads/`, and expires.
#[utoipa::path(
    post,
    path = "/video",
    tag = "video",
    operation_id = "video_by_upload",
    params(("url" = Option<String>, Query, nullable = false, description = "A file to fetch instead, if the operator allows its host")),
    request_body(content((VideoForm = "multipart/form-data"), (VideoFile = "application/octet-stream"))),
    responses((status = OK, description = "A line for each frame; with `format=mot`, MOTChallenge text", content(
        (String = "application/x-ndjson"), (String = "text/plain"),
    ))),
)]
pub async fn by_upload(
    request: HttpRequest,
    body: web::Payload,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse> {
    // A server that is full says so before gigabytes are sent.
    drop(service.pipeline.video_slot()?);
    let (source, pairs) = LargeFile::posted(&request, body, &service).await?;
    let options = options(&service, pairs)?;
    answer(service, trace, options, source).await
}

fn options(service: &Service, pairs: Pairs) -> Result<Options> {
    let options = service.pipeline.catalog.options(pairs)?;
    video_suffix(&options).map(|_| options)
}

/// The status waits for the first frame, so that what is wrong from the start is an ordinary error.
async fn answer(
    service: web::Data<Service>,
    trace: Trace,
    options: Options,
    mut source: LargeFile,
) -> Result<HttpResponse> {
    let model = service.pipeline.catalog.find(options.model.as_deref())?;
    trace.set_model(&model.name);
    let path = source.on_disk(&service).await?;
    // The slot is taken only now, so that a slow upload or download keeps nobody from it.
    let slot = service.pipeline.wait_for_video_slot().await?;
    let clip = Clip::open(&service.ffmpeg, path).await?;
    // A video waits for a backend that goes away, but does not begin without one.
    model.profile(options.version.as_deref()).await?;
    let is_mot = options.format == Format::Mot;
    let (duration, patience) = (clip.duration, service.pipeline.limits.deadline / 3);
    let (sender, mut receiver) = mpsc::channel(1);
    let job = VideoJob::open(&service.pipeline, slot, options, &[], &trace.id)?;
    let warnings = Arc::new(Mutex::default());
    let work = Work {
        service: service.clone().into_inner(),
        prefix: trace.prefix,
        job,
        clip,
        source,
        draft: None,
        warnings: Arc::clone(&warnings),
        sender,
    };
    // When the client leaves, the body is dropped, and with it this task, its ffmpeg and its files.
    let task = AbortOnDropHandle::new(service.pipeline.spawn(work.run(trace.id)));
    let first =
        receiver.recv().await.ok_or_else(|| Code::Internal.because("the video stopped; please report this"))??;

    let (start, mut response) = if is_mot {
        let start = gather(first, &mut receiver, patience).await?;
        (start, result_head("text/plain; charset=utf-8", &warnings.lock()))
    } else {
        (first, result_head(NDJSON, &[]))
    };
    // This stops nginx from holding the lines back.
    response.insert_header(("X-Accel-Buffering", "no"));
    if let Some(seconds) = duration {
        response.insert_header((VIDEO_DURATION, seconds.to_string()));
    }
    let rest = stream::poll_fn(move |context| {
        let _until_the_end = &task;
        receiver.poll_recv(context)
    });
    let in_band = move |piece: Result<Bytes>| match piece {
        // MOTChallenge text has no place for an error, so there the connection is broken off.
        Err(error) if !is_mot => json_line(ErrorBody::from(&error), Map::new()).map(Bytes::from),
        other => other,
    };
    let pieces = stream::iter([Ok(start)]).chain(rest).map(in_band);
    Ok(response.streaming(pieces.filter(|piece| std::future::ready(!piece.as_ref().is_ok_and(Bytes::is_empty)))))
}

/// MOTChallenge text has no place for warnings either. They go in the head, which waits for as much of the video as a
/// proxy will wait for.
async fn gather(first: Bytes, pieces: &mut mpsc::Receiver<Result<Bytes>>, patience: Duration) -> Result<Bytes> {
    const MAX_BYTES: usize = 4 << 20;
    let until = Instant::now() + patience;
    let mut rows = first.to_vec();
    while rows.len() < MAX_BYTES
        && let Ok(Some(piece)) = timeout_at(until, pieces.recv()).await
    {
        rows.extend_from_slice(&piece?);
    }
    Ok(rows.into())
}

struct Work {
    service: Arc<Service>,
    prefix: String,
    job: Arc<VideoJob>,
    clip: Clip,
    source: LargeFile,
    draft: Option<VideoDraft>,
    /// The first of each kind so far.
    warnings: Arc<Mutex<Vec<Warning>>>,
    sender: mpsc::Sender<Result<Bytes>>,
}

impl Work {
    async fn run(mut self, request_id: String) {
        let stopping = self.service.stopping.clone();
        let stopped = async {
            stopping.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        let last = tokio::select! {
            last = self.stream_frames() => last,
            () = stopped => Err(Code::ShuttingDown.because("the gateway is stopping; send the video again")),
        };
        match &last {
            Ok(_) => tracing::info!(request_id, "video done"),
            Err(error) => tracing::info!(request_id, code = <&str>::from(error.code), "video failed"),
        }
        // The slot and the files go first, so that a client that has read its last line can start the next video.
        let Self { sender, job, source, draft, .. } = self;
        drop((job, source, draft));
        _ = sender.send(last.map(Bytes::from)).await;
    }

    /// Gives the last piece of the body.
    async fn stream_frames(&mut self) -> Result<Vec<u8>> {
        let is_mot = self.job.options.format == Format::Mot;
        self.draft = if is_mot { None } else { self.create_draft().await? };
        let recording = Recording::ForBrowsers(Some(self.clip.clone()));
        let video = Video {
            job: Arc::clone(&self.job),
            ffmpeg: self.service.ffmpeg.clone(),
            fonts: Arc::clone(&self.service.fonts),
            footage: Footage::File(self.clip.clone().into()),
            encoder: self
                .draft
                .as_ref()
                .map(|draft| Encoder::new(&self.service.ffmpeg, recording, draft.path().into())),
            file_id: self.source.file_id.clone(),
            line_fields: (!is_mot).then(Map::new),
            count_log: Some(CountLog::KEPT),
        };
        let VideoSummary { frames, warnings, counted, .. } = video.run(self).await?;
        let counts = counted.map(|counted| block_in_place(|| self.store_counts(&counted))).transpose()?;
        if is_mot {
            *self.warnings.lock() = warnings;
            return Ok(Vec::new());
        }
        let (folders, draft) = (Arc::clone(&self.service.folders), self.draft.take());
        let stored = spawn_blocking(move || draft.map(|draft| folders.keep_video(draft)).transpose()).await??;
        let overlay_url = stored.map(|name| outputs::url(&self.prefix, &name));
        let mut more = counts.unwrap_or_default();
        if !warnings.is_empty() {
            more.insert("warnings".into(), json!(warnings));
        }
        json_line(json!({"done": true, "frames": frames, "overlay_url": overlay_url}), more)
    }

    /// Gives the fields that the last line has about them. This blocks.
    fn store_counts(&self, counted: &Counted) -> Result<Map<String, Value>> {
        let mut fields = Map::from_iter([("counts".into(), json!(counted.counts))]);
        if !counted.last_events.is_empty() {
            fields.insert("events".into(), json!(counted.last_events));
        }
        let files = counted.files();
        let names = self.service.folders.store_each(self.source.input.as_ref(), &files)?;
        for (field, name) in ["events_url", "tracks_url", "counts_url"].into_iter().zip(names) {
            fields.insert(field.into(), outputs::url(&self.prefix, &name).into());
        }
        Ok(fields)
    }

    /// Gives `None` if the options ask for no result video.
    async fn create_draft(&self) -> Result<Option<VideoDraft>> {
        let Some(suffix) = video_suffix(&self.job.options)? else { return Ok(None) };
        let (folders, input) = (Arc::clone(&self.service.folders), self.source.input.clone());
        let is_private = self.job.options.render.redacts();
        spawn_blocking(move || folders.draft_video(input.as_ref(), suffix, is_private)).await?.map(Some)
    }

    async fn send(&self, piece: Vec<u8>) -> Result<()> {
        let patience = self.service.outgoing.client_timeout + self.service.pipeline.limits.deadline;
        let sent = self.sender.send_timeout(Ok(piece.into()), patience).await;
        sent.map_err(|_| Code::ClientTooSlow.because(format!("no line was taken for {patience:?} (--client-timeout)")))
    }
}

impl FrameSink for Work {
    type Error = Error;

    async fn frame(&mut self, PaintedFrame { tracked, line, .. }: PaintedFrame) -> Result<()> {
        self.service.metrics.observe_picture(&tracked.segmentation, tracked.timings);
        warning::add_new(&mut self.warnings.lock(), tracked.segmentation.warnings.clone());
        if let Some(draft) = &self.draft {
            block_in_place(|| self.service.folders.check_video(draft))?;
        }
        self.send(line.unwrap_or_default()).await
    }

    async fn mot_rows(&mut self, rows: String) -> Result<()> {
        self.send(rows.into()).await
    }
}
