//! One run of ffmpeg, which writes bare pixels to its output, and each frame's time and size to its log.

use std::process::ExitStatus;
use std::sync::Arc;

use seggate_engine::pipeline::Frame;
use seggate_engine::tasks::{blocking, stopped};
use seggate_vision::error::{Code, Result};
use seggate_vision::warning::Warning;
use seggate_vision::{FramePixels, Picture, Size, Yuv};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::ffmpeg::Ffmpeg;
use super::letterbox::{letterbox, shown_size};
use super::log::{self, FfmpegErrors, FrameInfo, FrameInfoSender};
use super::pixels::PixelFormat;
use super::process;
use super::version::Version;

/// ffmpeg logs a frame before it writes it, and is never this many ahead.
const MAX_FRAMES_LOGGED_AHEAD: usize = 1024;

/// A run of ffmpeg that logs each frame.
pub(super) struct Logged {
    process: Child,
    pub infos: mpsc::Receiver<FrameInfo>,
    log: AbortOnDropHandle<FfmpegErrors>,
}

impl Logged {
    /// `command` has opened the input and chosen its track.
    pub fn start(mut command: Command, version: Version, mut filters: Vec<String>, output: &[&str]) -> Result<Self> {
        let showinfo = format!("showinfo@{}", uuid::Uuid::new_v4().simple());
        filters.push(format!("settb=AVTB,{showinfo}=checksum=0"));
        // Newer versions of ffmpeg would convert a frame to the matrix and range of the first, after logging its own.
        // This filter only gives all frames the same tags, which bare pixels do not carry.
        filters.push("setparams=colorspace=bt709:range=pc".into());
        // ffmpeg would otherwise squeeze each frame to the size of the first.
        command.args(["-vf", &filters.join(","), "-noautoscale"]).args(version.keep_times()).args(output);
        let mut process = process::start(command)?;
        let log = process.stderr.take().ok_or_else(|| process::pipe_error("no pipe"))?;
        let (sender, infos) = mpsc::channel(MAX_FRAMES_LOGGED_AHEAD);
        let log = tokio::spawn(log::read(log, Some(FrameInfoSender { filter: showinfo, sender })));
        Ok(Self { process, infos, log: AbortOnDropHandle::new(log) })
    }

    pub async fn finish(mut self) -> Result<(ExitStatus, FfmpegErrors)> {
        drop(self.infos);
        Ok((self.process.wait().await.map_err(process::pipe_error)?, self.log.await.map_err(stopped)?))
    }
}

/// What is made of a track's frames.
pub(super) struct Conversion {
    /// The ffmpeg filters that come before the conversion to `format`.
    pub filters: Vec<String>,
    pub format: PixelFormat,
    /// The size of all frames. With `None`, the first frame decides.
    pub canvas: Option<Size>,
    /// Frames per second, used only for a frame that has no timestamp.
    pub frame_rate: f64,
}

pub(super) struct Decoder {
    ffmpeg: Ffmpeg,
    run: Logged,
    pixels: ChildStdout,
    format: Arc<PixelFormat>,
    canvas: Option<Size>,
    frame_rate: f64,
    time: Option<f64>,
    /// The latest frame's own timestamp in seconds, which may lie before that of an earlier frame.
    pub stamp: Option<f64>,
    pub frames: u64,
    /// This is set once a frame was larger than the canvas.
    pub shrunk: Option<Warning>,
}

impl Decoder {
    /// `command` has opened the input and chosen its track.
    pub fn start(ffmpeg: &Ffmpeg, command: Command, version: Version, conversion: Conversion) -> Result<Self> {
        let Conversion { mut filters, format, canvas, frame_rate } = conversion;
        filters.push(format.filter());
        // With a buffer, ffmpeg writes each frame in 200 small pieces.
        let mut run = Logged::start(command, version, filters, &["-avioflags", "direct", "-f", "rawvideo", "pipe:1"])?;
        let pixels = run.process.stdout.take().ok_or_else(|| process::pipe_error("no pipe"))?;
        process::enlarge_pipe(&pixels);
        let (ffmpeg, format) = (ffmpeg.clone(), Arc::new(format));
        Ok(Self { ffmpeg, run, pixels, format, canvas, frame_rate, time: None, stamp: None, frames: 0, shrunk: None })
    }

    /// Gives `None` once ffmpeg has stopped. [`Self::finish`] then says why.
    pub async fn next(&mut self) -> Result<Option<Frame>> {
        let Some(info) = self.run.infos.recv().await else { return Ok(None) };
        let shown = self.ffmpeg.check_size(shown_size(info.size, info.sample_aspect))?;
        let Some(bytes) = self.read_pixels(&info).await else { return Ok(None) };
        let canvas = *self.canvas.get_or_insert(shown);
        if shown.width > canvas.width || shown.height > canvas.height {
            let frame = self.frames;
            self.shrunk.get_or_insert_with(|| Warning {
                code: "frames_shrunk",
                message: format!("the video grows to {shown} at frame {frame}, and is shrunk to fit its {canvas}"),
            });
        }

        let fits = info.size == shown && shown == canvas;
        let format = Arc::clone(&self.format);
        let convert = move || {
            let stored = match info.matrix {
                Some(matrix) => FramePixels::Yuv(Yuv::new(info.size, bytes, matrix)?),
                None => FramePixels::Rgb(Picture::from_rgb(info.size, format.to_rgb(bytes))?),
            };
            if fits { Some(stored) } else { letterbox(stored.into_picture(), shown, canvas).ok().map(FramePixels::Rgb) }
        };
        let is_ready = fits && self.format.is_rgb();
        let pixels = if is_ready { convert() } else { blocking(convert).await? };
        let pixels = pixels.ok_or_else(|| Code::DamagedVideo.because(format!("a frame is {}", info.size)))?;

        let guess = || self.time.map_or(0.0, |previous| previous + 1.0 / self.frame_rate);
        self.stamp = info.time.map(|micros| micros as f64 / 1e6);
        let time = self.stamp.unwrap_or_else(guess).max(self.time.unwrap_or(0.0));
        self.time = Some(time);
        self.frames += 1;
        Ok(Some(Frame { index: self.frames - 1, time, outages: 0, pixels: pixels.into() }))
    }

    async fn read_pixels(&mut self, info: &FrameInfo) -> Option<Vec<u8>> {
        let rgb_length = self.format.layout().1 as u64 * info.size.pixels();
        let length = if info.matrix.is_some() { Yuv::byte_size(info.size) } else { rgb_length };
        let mut bytes = Vec::with_capacity(length as usize);
        let mut rest = (&mut self.pixels).take(length);
        while rest.limit() > 0 {
            rest.read_buf(&mut bytes).await.ok().filter(|&count| count > 0)?;
        }
        Some(bytes)
    }

    pub async fn finish(self) -> Result<(ExitStatus, FfmpegErrors)> {
        drop(self.pixels);
        self.run.finish().await
    }
}
