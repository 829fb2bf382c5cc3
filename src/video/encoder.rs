//! Frames to a video file, with their own times and the source's sound.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use seggate_engine::pipeline::Frame;
use seggate_engine::tasks::stopped;
use seggate_vision::error::{Code, Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::watch;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::clip::Clip;
use super::container::Container;
use super::excerpt::Excerpt;
use super::ffmpeg::Ffmpeg;
use super::frames::Tones;
use super::log::{self, FfmpegErrors};
use super::recording::Recording;
use super::segments::Segments;
use super::{process, sound};

/// At the end, ffmpeg copies the whole file once, to put its index first.
const FINISH_TIMEOUT: Duration = Duration::from_secs(1800);

pub struct Encoder {
    ffmpeg: Ffmpeg,
    recording: Recording,
    target: Target,
    is_muted: bool,
    excerpt: Excerpt,
    /// The ffmpeg process starts with the first frame, which gives the size.
    running: Option<Running>,
}

enum Target {
    File(PathBuf),
    Segments(Segments),
}

struct Running {
    process: Child,
    input: ChildStdin,
    log: AbortOnDropHandle<FfmpegErrors>,
    /// The earliest tick that the next frame may have.
    next_tick: u64,
}

impl Encoder {
    /// The `target` is overwritten, and is a video only after [`Self::finish`].
    pub fn new(ffmpeg: &Ffmpeg, recording: Recording, target: PathBuf) -> Self {
        Self::with_target(ffmpeg, recording, Target::File(target))
    }

    /// Records a live stream in segments named `{camera_stem}-{UNIXTIME}{suffix}`, each of which starts at time 0. A
    /// segment ends after ten minutes, and with the first frame after an outage.
    pub fn live(ffmpeg: &Ffmpeg, folder: &Path, camera_stem: &str, suffix: &'static str) -> Self {
        let segments = Segments::new(folder, camera_stem, suffix);
        Self::with_target(ffmpeg, Recording::ForBrowsers(None), Target::Segments(segments))
    }

    fn with_target(ffmpeg: &Ffmpeg, recording: Recording, target: Target) -> Self {
        Self { ffmpeg: ffmpeg.clone(), recording, target, is_muted: false, excerpt: Excerpt::WHOLE, running: None }
    }

    /// For a live stream, the path of the segment that has the latest frame.
    pub fn segment(&self) -> Option<watch::Receiver<PathBuf>> {
        if let Target::Segments(segments) = &self.target { Some(segments.path.subscribe()) } else { None }
    }

    /// A muted result has no sound track.
    pub fn muted(self, is_muted: bool) -> Self {
        Self { is_muted, ..self }
    }

    /// The result of an excerpt begins at once, and has only that part of the sound.
    pub fn of_excerpt(self, excerpt: Excerpt) -> Self {
        Self { excerpt, ..self }
    }

    /// The colours that the encoder's frames must have.
    pub fn tones(&self) -> Tones {
        if matches!(self.recording, Recording::Like(_)) { Tones::AsRecorded } else { Tones::Ordinary }
    }

    /// Bare frames have no times, so they are sent as IVF, which puts a length and a time before each. After an error
    /// this method must not be called again, since it would start the file anew.
    pub async fn write(&mut self, frame: &Frame) -> Result<()> {
        let is_due = matches!(&self.target, Target::Segments(segments) if segments.ends_before(frame));
        if let Some(running) = self.running.take_if(|_| is_due) {
            self.close(running).await?;
        }
        let mut header = Vec::new();
        let mut running = match self.running.take() {
            Some(running) => running,
            None => {
                header = self.file_header(frame)?;
                self.start(frame).await?
            }
        };
        let picture = frame.pixels.picture();
        let rgb = picture.rgb();
        let tick = self.recording.tick(frame.time).max(running.next_tick);
        running.next_tick = tick + 1;
        header.extend((rgb.len() as u32).to_le_bytes());
        header.extend(tick.to_le_bytes());
        let write = async {
            running.input.write_all(&header).await?;
            running.input.write_all(rgb).await
        };
        if let Err(cause) = self.ffmpeg.in_time(write).await? {
            return self.close(running).await.and(Err(process::pipe_error(cause)));
        }
        self.running = Some(running);
        Ok(())
    }

    pub async fn finish(mut self) -> Result<()> {
        match self.running.take() {
            Some(running) => self.close(running).await,
            None if self.recording.is_live() => Ok(()),
            None => Err(write_error("it has no frames")),
        }
    }

    async fn close(&mut self, running: Running) -> Result<()> {
        let finished = running.finish().await;
        if let Target::Segments(segments) = &mut self.target {
            segments.end();
        }
        finished
    }

    fn file_header(&self, first: &Frame) -> Result<Vec<u8>> {
        let size = first.pixels.size();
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

    async fn start(&mut self, first: &Frame) -> Result<Running> {
        let Self { ffmpeg, recording, .. } = &*self;
        let version = match recording.source() {
            Some(clip) => clip.version,
            None => ffmpeg.version().await?,
        };
        let mut command = ffmpeg.ffmpeg();
        command.args(["-f", "ivf", "-c:v", "rawvideo", "-probesize", "32"]);
        // ffmpeg moves each input's start to 0, and the offset moves a file's start back.
        let offset = if recording.is_live() { 0.0 } else { (first.time - self.excerpt.start).max(0.0) };
        command.args(["-itsoffset", &format!("{offset:.6}"), "-i", "pipe:0"]);
        self.map_tracks(&mut command)?;
        recording.add_output(&mut command, version);
        let is_live = recording.is_live();
        let file = match &mut self.target {
            Target::File(path) => File::create(&path).map(|file| (file, path.clone())),
            Target::Segments(segments) => segments.begin(first),
        };
        let address = file.and_then(|(file, path)| process::file_address(&mut command, file, &path));
        command.arg("-y").arg(address.map_err(write_error)?).stdin(Stdio::piped()).stdout(Stdio::null());

        let mut process = if is_live { process::start_unbound(command) } else { process::start(command) }?;
        let (input, log) =
            process.stdin.take().zip(process.stderr.take()).ok_or_else(|| process::pipe_error("no pipe"))?;
        process::enlarge_pipe(&input);
        Ok(Running { process, input, log: AbortOnDropHandle::new(tokio::spawn(log::read(log, None))), next_tick: 0 })
    }

    /// The sound comes from the source, which is the second input.
    fn map_tracks(&self, command: &mut Command) -> Result<()> {
        let Some(clip @ Clip { sound: Some(sound), .. }) = self.recording.source().filter(|_| !self.is_muted) else {
            command.args(["-map", "0:v"]);
            return Ok(());
        };
        // In a transport stream, ffmpeg counts from the start of the tracks that are used, and not of the file.
        if clip.container == Container::TransportStream {
            command.args(["-itsoffset", &format!("{:.6}", sound.delay)]);
        }
        let Excerpt { start, end, .. } = self.excerpt;
        if start > 0.0 {
            command.args(["-ss", &format!("{start:.6}")]);
        }
        if let Some(end) = end {
            command.args(["-t", &format!("{:.6}", end - start)]);
        }
        self.ffmpeg.open(command, &clip.path)?;
        command.args(["-map", "0:v", "-map", &format!("1:{}", sound.track)]).args(match self.recording {
            Recording::ForBrowsers(_) => sound::encoded_for(Container::Mp4),
            Recording::Like(_) => sound.kept_in(clip.container),
        });
        Ok(())
    }
}

impl Running {
    async fn finish(mut self) -> Result<()> {
        drop(self.input);
        let status = timeout(FINISH_TIMEOUT, self.process.wait()).await.map_err(|_| write_error("ffmpeg hangs"))?;
        let (status, errors) = (status.map_err(process::pipe_error)?, self.log.await.map_err(stopped)?);
        process::check_not_killed(status, &errors)?;
        if !status.success() || errors.has_failed_to_write {
            return Err(write_error(errors.reason()));
        }
        Ok(())
    }
}

fn write_error(why: impl std::fmt::Display) -> Error {
    Code::StorageFailed.because(format!("the result video cannot be written: {why}"))
}
