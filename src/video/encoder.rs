//! Frames to a video file, with their own times and the source's sound.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::clip::{self, Clip, DEFAULT_FRAME_RATE};
use super::container::Container;
use super::decoder::Frame;
use super::ffmpeg::{self, Ffmpeg};
use super::log::{self, FfmpegErrors};
use crate::error::{Code, Error, Result};

/// At the end, ffmpeg copies the whole file once, to put its index first.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1800);

/// What kind of file is written.
#[derive(Clone)]
pub enum Recording {
    /// An MP4 that any browser plays. A live stream has no clip to take the sound from.
    ForBrowsers(Option<Clip>),
    /// A file of this clip's own kind, with its colours and its first sound track, and nothing else of it.
    Like(Clip),
}

pub struct Encoder {
    ffmpeg: Ffmpeg,
    recording: Recording,
    target: PathBuf,
    is_muted: bool,
    /// It starts with the first frame, which gives the size.
    running: Option<Running>,
}

struct Running {
    process: Child,
    input: ChildStdin,
    log: AbortOnDropHandle<FfmpegErrors>,
    /// The earliest tick that the next frame may have.
    next_tick: u64,
}

impl Encoder {
    /// `target` is overwritten. It is a whole video only once [`Self::finish`] has succeeded.
    pub fn new(ffmpeg: &Ffmpeg, recording: Recording, target: PathBuf) -> Self {
        Self { ffmpeg: ffmpeg.clone(), recording, target, is_muted: false, running: None }
    }

    /// A muted result has no sound track.
    pub fn muted(self, is_muted: bool) -> Self {
        Self { is_muted, ..self }
    }

    /// Bare frames have no times, so they are sent as IVF, which puts a length and a time before each.
    pub async fn write(&mut self, frame: &Frame) -> Result<()> {
        let mut header = Vec::new();
        let mut running = match self.running.take() {
            Some(running) => running,
            None => {
                header = self.file_header(frame)?;
                self.start(frame)?
            }
        };
        let rgb = frame.picture.rgb();
        let tick = self.recording.tick(frame.time).max(running.next_tick);
        running.next_tick = tick + 1;
        header.extend((rgb.len() as u32).to_le_bytes());
        header.extend(tick.to_le_bytes());
        let write = async {
            running.input.write_all(&header).await?;
            running.input.write_all(rgb).await
        };
        if let Err(cause) = timeout(self.ffmpeg.deadline, write).await.map_err(|_| self.ffmpeg.timed_out())? {
            return running.finish().await.and(Err(ffmpeg::pipe_error(cause)));
        }
        self.running = Some(running);
        Ok(())
    }

    pub async fn finish(self) -> Result<()> {
        self.running.ok_or_else(|| write_error("it has no frames"))?.finish().await
    }

    fn file_header(&self, first: &Frame) -> Result<Vec<u8>> {
        let size = first.picture.size();
        let side = |side: u32| u16::try_from(side).map_err(|_| write_error(format!("{size} is too large")));
        let (seconds, ticks) = self.recording.time_base();
        let fields: [&[u8]; 6] = [
            b"DKIF\0\0\x20\0RGB\x18",
            &side(size.width)?.to_le_bytes(),
            &side(size.height)?.to_le_bytes(),
            &ticks.to_le_bytes(),
            &seconds.to_le_bytes(),
            &[0; 8],
        ];
        Ok(fields.concat())
    }

    fn start(&self, first: &Frame) -> Result<Running> {
        let Self { ffmpeg, recording, target, .. } = self;
        let mut command = ffmpeg.ffmpeg();
        // ffmpeg moves each input's start to 0, and the offset moves it back.
        command.args([
            "-f",
            "ivf",
            "-c:v",
            "rawvideo",
            "-probesize",
            "32",
            "-itsoffset",
            &format!("{:.6}", first.time),
        ]);
        command.args(["-i", "pipe:0"]);
        let sound = if self.is_muted { Vec::new() } else { self.open_sound(&mut command) };
        command.args(["-map", "0:v"]).args(sound);
        command.args(["-map_metadata", "-1", "-map_chapters", "-1", "-fps_mode", "passthrough"]);
        let (seconds, ticks) = recording.time_base();
        command.args(["-enc_time_base:v", &format!("{seconds}/{ticks}"), "-vf", &recording.filter(first)]);
        recording.add_codec(&mut command);
        command.args(recording.container().muxer()).arg("-y").arg(ffmpeg::file_address(target));

        let mut process = ffmpeg::start(command.stdin(Stdio::piped()).stdout(Stdio::null()))?;
        let (input, log) =
            process.stdin.take().zip(process.stderr.take()).ok_or_else(|| ffmpeg::pipe_error("no pipe"))?;
        ffmpeg::enlarge_pipe(&input);
        Ok(Running { process, input, log: AbortOnDropHandle::new(tokio::spawn(log::read(log, None))), next_tick: 0 })
    }

    /// Adds the source as a second input if it has sound, and gives the arguments that take it from there.
    fn open_sound(&self, command: &mut Command) -> Vec<&'static str> {
        let Some(clip @ Clip { sound_delay: Some(delay), .. }) = self.recording.source() else { return Vec::new() };
        // In a transport stream, ffmpeg counts from the start of the tracks that are used, and not of the file.
        if clip.container == Container::TransportStream {
            command.args(["-itsoffset", &format!("{delay:.6}")]);
        }
        command.args(self.ffmpeg.input(&clip.path));
        vec!["-map", "1:a:0", "-c:a", if matches!(self.recording, Recording::Like(_)) { "copy" } else { "aac" }]
    }
}

impl Running {
    async fn finish(mut self) -> Result<()> {
        drop(self.input);
        let status = timeout(FINISH_TIMEOUT, self.process.wait()).await.map_err(|_| write_error("ffmpeg hangs"))?;
        let errors = self.log.await?;
        if !status.map_err(ffmpeg::pipe_error)?.success() || errors.has_failed_to_write {
            return Err(write_error(errors.reason()));
        }
        Ok(())
    }
}

impl Recording {
    fn source(&self) -> Option<&Clip> {
        match self {
            Self::ForBrowsers(clip) => clip.as_ref(),
            Self::Like(clip) => Some(clip),
        }
    }

    fn container(&self) -> Container {
        match self {
            Self::ForBrowsers(_) => Container::Mp4,
            Self::Like(clip) => clip.container,
        }
    }

    /// The length of a tick in seconds, as a fraction. AVI stores an empty frame for each tick that has none.
    fn time_base(&self) -> (u32, u32) {
        let own = self.source().and_then(|clip| clip::fraction(&clip.video.time_base));
        match self.container() {
            Container::Avi => own.unwrap_or((1, DEFAULT_FRAME_RATE as u32)),
            Container::Matroska | Container::WebM | Container::Flv => (1, 1000),
            Container::Mp4 | Container::QuickTime | Container::TransportStream => (1, 90_000),
        }
    }

    fn tick(&self, time: f64) -> u64 {
        let (seconds, ticks) = self.time_base();
        // The limit is far beyond any video, and leaves room to count on.
        ((time * f64::from(ticks) / f64::from(seconds)).round() as u64).min(1 << 62)
    }

    /// From RGB to what players take: even sides, and 8-bit 4:2:0 that says which colours it means.
    fn filter(&self, first: &Frame) -> String {
        let is_mapped = |clip: &&Clip| matches!(self, Self::ForBrowsers(_)) && clip.video.is_hdr();
        let track = self.source().filter(|clip| !is_mapped(clip)).map(|clip| &clip.video);
        let named = |name: Option<&String>| {
            name.filter(|name| !["unknown", "reserved"].contains(&name.as_str())).map_or("bt709".into(), String::clone)
        };
        let primaries = named(track.and_then(|track| track.color_primaries.as_ref()));
        let transfer = named(track.and_then(|track| track.color_transfer.as_ref()));
        let (matrix, space) = if primaries == "bt2020" { ("bt2020", "bt2020nc") } else { ("bt709", "bt709") };
        let (across, down) = first.sample_aspect;
        format!(
            "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix={matrix}:out_range=tv,format=yuv420p,\
            setparams=color_primaries={primaries}:color_trc={transfer}:colorspace={space},setsar={across}/{down}"
        )
    }

    fn add_codec(&self, command: &mut Command) {
        let frame_rate = self.source().map_or(DEFAULT_FRAME_RATE, |clip| clip.video.frame_rate());
        if self.container() == Container::WebM {
            command.args(["-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", "6", "-crf", "30", "-b:v", "0"]);
            return;
        }
        command.args(["-c:v", "libx264", "-bf", "0", "-preset", "veryfast", "-crf", "23"]);
        // x264 would take each tick for a frame, and declare a level that no phone can play.
        command.args(["-x264-params", &format!("fps={frame_rate:.3}")]);
        if matches!(self.container(), Container::Mp4 | Container::QuickTime) {
            // The next frame's time ends each frame but the last, which would otherwise have no length.
            command.args(["-bsf:v", &format!("setts=duration={:.6}/TB", 1.0 / frame_rate)]);
        }
    }
}

fn write_error(why: impl std::fmt::Display) -> Error {
    Code::StorageFailed.because(format!("the result video cannot be written: {why}"))
}
