//! A video's frames, upright and as RGB, each with its time.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::clip::{self, Clip};
use super::container::Container;
use super::ffmpeg::{self, Ffmpeg};
use super::log::{self, FfmpegErrors, FrameInfo, FrameInfoSender};
use crate::error::{Code, Result};
use crate::vision::{Picture, Size};
use crate::warning::Warning;

/// A small file can hold millions of frames in one second, so the limit on length counts frames too, at this rate.
const MAX_FRAME_RATE: f64 = 240.0;
/// ffmpeg logs a frame before it writes it, and is never this many ahead.
const MAX_FRAMES_LOGGED_AHEAD: usize = 1024;
/// Diffuse white is at 203 nits in both kinds of HDR, and what is brighter rolls off.
const TONE_MAPPING: &str = "zscale=t=linear:npl=203,format=gbrpf32le,zscale=p=bt709,tonemap=mobius:desat=0,\
    zscale=t=bt709:m=bt709:r=tv,format=yuv420p";

#[derive(Clone)]
pub struct Frame {
    /// This counts from 0. The frames that a live stream drops are counted too.
    pub index: u64,
    /// In seconds from the start of the video. It never decreases.
    pub time: f64,
    /// All frames of a video have the size of its first.
    pub picture: Arc<Picture>,
    /// The width of a pixel to its height; 0 to 1 if the video does not say.
    pub(super) sample_aspect: (u32, u32),
}

/// What becomes of the colours of an HDR video.
#[derive(Clone, Copy, PartialEq)]
pub enum Tones {
    /// They are mapped to those of an ordinary screen, which are also those that models are trained on.
    Ordinary,
    AsRecorded,
}

pub struct Frames {
    /// An error is its last item.
    pub stream: BoxStream<'static, Result<Frame>>,
    /// This is complete once the stream has ended.
    pub warnings: Arc<Mutex<Vec<Warning>>>,
}

impl Frames {
    /// They are decoded one ahead of their reader.
    pub async fn of(ffmpeg: &Ffmpeg, clip: &Clip, tones: Tones) -> Result<Self> {
        let warnings = Arc::new(Mutex::new(Vec::new()));
        let mut filter = "null";
        if clip.video.is_hdr() && tones == Tones::Ordinary {
            if ffmpeg.has_filter("zscale").await? {
                filter = TONE_MAPPING;
            } else {
                let message = "the video is HDR, and looks pale because this ffmpeg lacks the zscale filter".into();
                warnings.lock().push(Warning { code: "hdr_not_mapped", message });
            }
        }
        let mut command = ffmpeg.ffmpeg();
        command.args(ffmpeg.input(&clip.path)).args(["-map", &format!("0:{}", clip.video.index)]);
        let decoder = Decoder::start(command, filter, clip.video.frame_rate())?;

        let (sender, receiver) = mpsc::channel(1);
        let reading = read_file(ffmpeg.clone(), clip.container, decoder, sender.clone());
        let found = Arc::clone(&warnings);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            match reading.await {
                Ok(warning) => found.lock().extend(warning),
                Err(error) => _ = sender.send(Err(error)).await,
            }
        }));
        let stream = stream::unfold((receiver, Some(task)), |(mut receiver, task)| async {
            // If the task has panicked, that must not look like the end of the video.
            match receiver.recv().await {
                Some(frame) => Some((frame, (receiver, task))),
                None => task?.await.err().map(|cause| (Err(cause.into()), (receiver, None))),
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
) -> Result<Option<Warning>> {
    while let Some(frame) = decoder.next(ffmpeg.deadline).await.map_err(|Stalled| ffmpeg.timed_out())? {
        if frame.time.max(frame.index as f64 / MAX_FRAME_RATE) > ffmpeg.max_length.as_secs_f64() {
            return Err(ffmpeg.too_long());
        }
        _ = frames.send(Ok(frame)).await;
    }
    let is_empty = decoder.frames == 0;
    let (has_succeeded, errors) =
        timeout(ffmpeg.deadline, decoder.finish()).await.map_err(|_| ffmpeg.timed_out())??;
    // A transport stream loses packets on its way as a matter of course, and goes on after them.
    if errors.is_truncated && container != Container::TransportStream {
        return Err(clip::truncated());
    }
    if !has_succeeded || errors.is_too_large {
        return Err(clip::decode_error(&errors));
    }
    if is_empty {
        return Err(Code::DamagedVideo.because("the video has no frame that can be decoded"));
    }
    let message = format!("some frames are damaged or missing: {}", errors.reason());
    Ok((errors.has_damaged_frames || errors.is_truncated).then_some(Warning { code: "damaged_frames", message }))
}

/// One run of ffmpeg, which writes bare pixels to its output, and their times to its log.
pub(super) struct Decoder {
    process: Child,
    pixels: ChildStdout,
    infos: mpsc::Receiver<FrameInfo>,
    log: AbortOnDropHandle<FfmpegErrors>,
    /// If the video changes its size, the log says so, but ffmpeg goes on writing this one.
    first_size: Option<Size>,
    frame_rate: f64,
    time: Option<f64>,
    frames: u64,
}

/// No frame came in time.
pub(super) struct Stalled;

impl Decoder {
    /// `command` has opened the input and chosen its track. `filter` comes before the conversion to RGB.
    pub fn start(mut command: Command, filter: &str, frame_rate: f64) -> Result<Self> {
        let showinfo = format!("showinfo@{}", uuid::Uuid::new_v4().simple());
        command.args(["-vf", &format!("{filter},format=rgb24,settb=AVTB,{showinfo}=checksum=0")]);
        // Otherwise ffmpeg repeats and drops frames to make the rate even, and writes each in 200 small pieces.
        command.args(["-fps_mode", "passthrough", "-avioflags", "direct", "-f", "rawvideo", "pipe:1"]);
        let mut process = ffmpeg::start(&mut command)?;
        let (pixels, log) =
            process.stdout.take().zip(process.stderr.take()).ok_or_else(|| ffmpeg::pipe_error("no pipe"))?;
        ffmpeg::enlarge_pipe(&pixels);
        let (sender, infos) = mpsc::channel(MAX_FRAMES_LOGGED_AHEAD);
        let log =
            AbortOnDropHandle::new(tokio::spawn(log::read(log, Some(FrameInfoSender { filter: showinfo, sender }))));
        Ok(Self { process, pixels, infos, log, first_size: None, frame_rate, time: None, frames: 0 })
    }

    /// Gives `None` once ffmpeg has stopped. [`Self::finish`] then says why.
    pub async fn next(&mut self, within: Duration) -> Result<Option<Frame>, Stalled> {
        timeout(within, self.read_frame()).await.map_err(|_| Stalled)
    }

    async fn read_frame(&mut self) -> Option<Frame> {
        let info = self.infos.recv().await?;
        let size = *self.first_size.get_or_insert(info.size);
        let length = 3 * size.pixels();
        let mut rgb = Vec::with_capacity(length as usize);
        let mut rest = (&mut self.pixels).take(length);
        while rest.limit() > 0 {
            rest.read_buf(&mut rgb).await.ok().filter(|&count| count > 0)?;
        }
        let picture = Arc::new(Picture::from_rgb(size, rgb)?);

        let guess = || self.time.map_or(0.0, |previous| previous + 1.0 / self.frame_rate);
        let time = info.time.map_or_else(guess, |micros| micros as f64 / 1e6).max(self.time.unwrap_or(0.0));
        self.time = Some(time);
        self.frames += 1;
        Some(Frame { index: self.frames - 1, time, picture, sample_aspect: info.sample_aspect })
    }

    /// Waits for the process, and says whether it succeeded.
    pub async fn finish(mut self) -> Result<(bool, FfmpegErrors)> {
        drop((self.pixels, self.infos));
        let status = self.process.wait().await.map_err(ffmpeg::pipe_error)?;
        Ok((status.success(), self.log.await?))
    }
}
