//! `/video`: a video in, and a line out for each frame as it is done.

use std::sync::Arc;
use std::time::Duration;

use actix_web::{HttpRequest, HttpResponse, web};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use seggate_engine::options::{Format, Options};
use seggate_engine::pipeline::LongRunSlot;
use seggate_vision::error::{Code, Error, Result};
use seggate_vision::warning::{self, Warning};
use serde_json::Map;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use utoipa::ToSchema;

use super::outputs;
use crate::formats::{ErrorBody, json_line, video_suffix};
use crate::http::body::reply::result_head;
use crate::http::error::ApiError;
use crate::http::large_file::LargeFile;
use crate::http::query::{Pairs, query};
use crate::http::service::Service;
use crate::http::trace::{Trace, VIDEO_DURATION};
use crate::runs::{FileRun, FrameSink, Observer, PaintedFrame, Purpose, SourceFile, Summary, Workload};
use crate::storage::{ResultStore, Stored};

const NDJSON: &str = "application/x-ndjson";
/// Once the server is told to stop, a video has so long to finish. Docker kills a container after ten seconds.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// An MP4, MOV, MKV, WebM, AVI, MPEG-TS or FLV file. A job also takes a picture.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct VideoFile(Vec<u8>);

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes the body in OpenAPI")]
pub struct VideoForm {
    #[schema(inline, required = false)]
    file: VideoFile,
}

/// Segment and track a video from the inputs folder
///
/// Each line is the reply of `/inference` with `frame` and `time`, and a `track_id` in each detection.
/// The last is `{"done": true, "frames", "revision", "overlay_url"}`, or an error. The result is stored as `<stem>-seg.mp4`,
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
pub async fn by_file_id(
    request: HttpRequest,
    trace: Trace,
    service: web::Data<Service>,
) -> Result<HttpResponse, ApiError> {
    let mut pairs = query(&request);
    let source = LargeFile::named(&mut pairs, &service).await?;
    let options = options(&service, pairs)?;
    drop(service.segmenter.long_run_slot()?);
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
) -> Result<HttpResponse, ApiError> {
    // A server that is full says so before gigabytes are sent.
    drop(service.segmenter.long_run_slot()?);
    let (source, pairs) = LargeFile::posted(&request, body, &service).await?;
    let options = options(&service, pairs)?;
    answer(service, trace, options, source).await
}

fn options(service: &Service, pairs: Pairs) -> Result<Options> {
    let options = service.segmenter.catalog.options(pairs)?;
    video_suffix(&options).map(|_| options)
}

/// The status waits for the first frame, so that what is wrong from the start is an ordinary error.
async fn answer(
    service: web::Data<Service>,
    trace: Trace,
    options: Options,
    file: LargeFile,
) -> Result<HttpResponse, ApiError> {
    let model = service.segmenter.catalog.find(options.model.as_deref())?;
    trace.set_model(&model.name);
    // A video that fails must not leave a weaker result under the name of its own.
    if let Some((input, suffix)) = file.input.as_ref().zip(video_suffix(&options)?).filter(|_| options.hides()) {
        service.folders.withdraw(input, suffix).await?;
    }
    let store = service.folders.store_for(file.input.as_ref(), options.render.redacts()).await;
    let mut source = file.into_video(service.clone().into_inner()).await?;
    source.local_path().await?;
    // The slot is taken only now, so that a slow upload or download keeps nobody from it.
    let slot = service.segmenter.wait_for_long_run_slot().await?;
    let (is_mot, patience) = (options.format == Format::Mot, service.segmenter.limits.deadline / 3);
    let (sender, mut receiver) = mpsc::channel(1);
    let head = Arc::<Mutex<Head>>::default();
    let streaming = Streaming {
        service: service.clone().into_inner(),
        options,
        prefix: trace.prefix.clone(),
        request_id: trace.id.clone(),
        head: Arc::clone(&head),
        sender,
    };
    // When the client leaves, the body is dropped, and with it this task, its ffmpeg and its files.
    let task = AbortOnDropHandle::new(service.segmenter.spawn(streaming.run(source, slot, store)));
    let first =
        receiver.recv().await.ok_or_else(|| Code::Internal.because("the video stopped; please report this"))??;

    let (start, mut response) = if is_mot {
        let start = gather(first, &mut receiver, patience).await?;
        (start, result_head("text/plain; charset=utf-8", &head.lock().warnings))
    } else {
        (first, result_head(NDJSON, &[]))
    };
    trace.set_revision(head.lock().revision.clone());
    // This stops nginx from holding the lines back.
    response.insert_header(("X-Accel-Buffering", "no"));
    if let Some(seconds) = head.lock().seconds {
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

/// What the reply's head says, as far as it is known.
#[derive(Default)]
struct Head {
    seconds: Option<f64>,
    revision: Option<String>,
    /// The first of each kind so far.
    warnings: Vec<Warning>,
}

/// Runs one video, and sends the pieces of its reply.
struct Streaming {
    service: Arc<Service>,
    options: Options,
    prefix: String,
    request_id: String,
    head: Arc<Mutex<Head>>,
    sender: mpsc::Sender<Result<Bytes>>,
}

impl Streaming {
    async fn run(mut self, source: SourceFile, slot: LongRunSlot, store: ResultStore) {
        let stopping = self.service.stopping.clone();
        let stopped = async {
            stopping.cancelled().await;
            tokio::time::sleep(STOP_GRACE).await;
        };
        // The slot and the files go with this work, so a client that has read its last line can start the next video.
        let last = tokio::select! {
            last = self.stream_frames(source, slot, store) => last,
            () = stopped => Err(Code::ShuttingDown.because("the gateway is stopping; send the video again")),
        };
        let request_id = self.request_id;
        match &last {
            Ok(_) => tracing::info!(request_id, "video done"),
            Err(error) => tracing::info!(request_id, code = <&str>::from(error.code), "video failed"),
        }
        _ = self.sender.send(last.map(Bytes::from)).await;
    }

    /// Gives the last piece of the body.
    async fn stream_frames(
        &mut self,
        mut source: SourceFile,
        slot: LongRunSlot,
        mut store: ResultStore,
    ) -> Result<Vec<u8>> {
        let (tools, options, request_id) = (self.service.tools.clone(), self.options.clone(), self.request_id.clone());
        let run = FileRun { tools: &tools, options: &options, request_id: &request_id, purpose: Purpose::Stream };
        let summary = run.run_file(&mut source, slot, &mut store, self).await?;
        let Stored(files) = store.commit().await?;
        self.head.lock().warnings = summary.warnings().into();
        let (Summary::Video(video), false) = (summary, options.format == Format::Mot) else { return Ok(Vec::new()) };

        let mut last = video.last_line();
        for (field, name) in files.iter().filter_map(|(role, name)| Some((role.url_field()?, name))) {
            last[field] = outputs::url(&self.prefix, name).into();
        }
        json_line(last, ())
    }

    async fn send(&self, piece: Vec<u8>) -> Result<()> {
        let patience = self.service.outgoing.client_timeout + self.service.segmenter.limits.deadline;
        let sent = self.sender.send_timeout(Ok(piece.into()), patience).await;
        sent.map_err(|_| Code::ClientTooSlow.because(format!("no line was taken for {patience:?} (--client-timeout)")))
    }
}

impl Observer for Streaming {
    /// A video waits for a backend that goes away, but does not begin without one.
    async fn begin(&mut self, workload: Workload) -> Result<()> {
        if let Workload::Video { seconds, .. } = workload {
            self.head.lock().seconds = seconds;
        }
        let model = self.service.segmenter.catalog.find(self.options.model.as_deref())?;
        model.profile(self.options.version.as_deref()).await.map(drop)
    }
}

impl FrameSink for Streaming {
    type Error = Error;

    async fn frame(&mut self, PaintedFrame { tracked, line, .. }: PaintedFrame) -> Result<()> {
        self.head.lock().revision.get_or_insert_with(|| tracked.segmentation.revision().into());
        warning::add_new(&mut self.head.lock().warnings, tracked.segmentation.warnings.clone());
        self.send(line.unwrap_or_default()).await
    }

    async fn mot_rows(&mut self, rows: String) -> Result<()> {
        self.send(rows.into()).await
    }
}
