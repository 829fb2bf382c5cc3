//! A clip's frames, each with its time.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use seggate_engine::pipeline::Frame;
use seggate_engine::tasks::stopped;
use seggate_vision::codec::FaintAlpha;
use seggate_vision::error::{Code, Result};
use seggate_vision::warning::Warning;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::clip::{self, Clip};
use super::container::Container;
use super::decoder::{Conversion, Decoder};
use super::ffmpeg::Ffmpeg;
use super::hdr::ToneMap;
use super::pixels::PixelFormat;

/// A small file can hold millions of frames in one second, so the limit on length counts frames too, at this rate.
const MAX_FRAME_RATE: f64 = 240.0;

/// What becomes of the colours of an HDR video.
#[derive(Clone, Copy, PartialEq)]
pub enum Tones {
    /// The colours are tone-mapped to SDR, which is also what models are trained on.
    Ordinary,
    AsRecorded,
}

pub struct Frames {
    /// The frames in order. The stream ends after its first error.
    pub stream: BoxStream<'static, Result<Frame>>,
    /// This is complete once the stream has ended.
    pub warnings: Arc<Mutex<Vec<Warning>>>,
}

impl Frames {
    /// Starts decoding a clip, one frame ahead of the reader.
    pub async fn of(ffmpeg: &Ffmpeg, clip: &Clip, tones: Tones, faint: FaintAlpha) -> Result<Self> {
        let Clip { video, view, canvas, .. } = clip;
        let mut command = ffmpeg.ffmpeg();
        let mut filters = view.open(ffmpeg, &mut command, &clip.path)?;
        // ffmpeg would take the matrix of standard-definition television.
        if video.is_hdr() && !video.states_matrix() {
            filters.push("scale=in_color_matrix=bt2020".into());
        }
        let is_mapped = video.is_hdr() && tones == Tones::Ordinary;
        let tones = is_mapped.then(|| ToneMap::new(video.transfer(), video.primaries()));
        let allows_yuv = video.is_yuv420() && !video.is_hdr() && view.alpha.is_none();
        let format = PixelFormat { allows_yuv, alpha: view.alpha, faint, tones };
        let conversion = Conversion { filters, format, canvas: *canvas, frame_rate: video.frame_rate() };
        let decoder = Decoder::start(ffmpeg, command, clip.version, conversion)?;

        let (sender, receiver) = mpsc::channel(1);
        let reading = read_file(ffmpeg.clone(), clip.container, decoder, sender.clone());
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let found = Arc::clone(&warnings);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            match reading.await {
                Ok(warnings) => found.lock().extend(warnings),
                Err(error) => _ = sender.send(Err(error)).await,
            }
        }));
        let stream = stream::unfold((receiver, Some(task)), |(mut receiver, task)| async {
            // If the task has panicked, that must not look like the end of the video.
            match receiver.recv().await {
                Some(frame) => Some((frame, (receiver, task))),
                None => task?.await.err().map(|cause| (Err(stopped(cause)), (receiver, None))),
            }
        });
        Ok(Self { stream: stream.boxed(), warnings })
    }
}

async fn read_file(
    ffmpeg: Ffmpeg,
    container: Container,
    mut decoder: Decoder,
    frames: mpsc::Sender<Result<Frame>>,
) -> Result<Vec<Warning>> {
    while let Some(frame) = ffmpeg.in_time(decoder.next()).await?? {
        if frame.time.max(frame.index as f64 / MAX_FRAME_RATE) > ffmpeg.max_length.as_secs_f64() {
            return Err(ffmpeg.too_long());
        }
        _ = frames.send(Ok(frame)).await;
    }
    let is_empty = decoder.frames == 0;
    let mut warnings = Vec::from_iter(decoder.shrunk.take());
    let (status, errors) = ffmpeg.in_time(decoder.finish()).await??;
    ffmpeg.check_end(status, &errors)?;
    // A transport stream loses packets on its way as a matter of course, and goes on after them.
    if errors.is_truncated && container != Container::TransportStream {
        return Err(clip::truncated());
    }
    if !status.success() {
        return Err(clip::damaged(&errors));
    }
    if is_empty {
        return Err(Code::DamagedVideo.because("the video has no frame that can be decoded"));
    }
    if errors.has_damaged_frames || errors.is_truncated {
        let message = format!("some frames are damaged or missing: {}", errors.reason());
        warnings.push(Warning { code: "damaged_frames", message });
    }
    Ok(warnings)
}
