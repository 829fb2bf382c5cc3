//! The ffmpeg and ffprobe programs, and the limits within which they run.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use seggate_vision::Size;
use seggate_vision::error::{Code, Error, Result};
use tokio::process::Command;

use super::log::FfmpegErrors;
use super::process;
use super::version::Version;

/// None of these formats can name another file or an address, as a playlist does.
const FORMATS: &str = "mov,matroska,avi,mpegts,flv";

#[derive(Clone, Debug)]
pub struct Ffmpeg {
    /// The path of ffmpeg. ffprobe is looked for in the same folder.
    pub program: PathBuf,
    /// The limit for one frame.
    pub max_pixels: u64,
    /// The largest frame that the memory budget has room for. A larger one is refused before it is decoded.
    pub affordable_pixels: u64,
    /// The limit for a file. A live stream has none.
    pub max_length: Duration,
    /// How long ffmpeg may take over one frame.
    pub deadline: Duration,
}

impl Ffmpeg {
    /// An ffmpeg command whose log has a level on every line.
    pub(super) fn ffmpeg(&self) -> Command {
        let mut command = process::command(&self.program);
        command.args(["-nostdin", "-nostats", "-loglevel", "repeat+level+info"]);
        command
    }

    /// An ffprobe command that writes JSON, which includes the [`Version`].
    pub(super) fn ffprobe(&self) -> Command {
        let program = self.program.with_file_name(format!("ffprobe{}", std::env::consts::EXE_SUFFIX));
        let mut command = process::command(&program);
        command.args(["-loglevel", "repeat+level+error"]).args(Version::ARGUMENTS);
        command
    }

    pub async fn check_installed(&self) -> Result<()> {
        self.version().await.map(drop)
    }

    pub(super) async fn version(&self) -> Result<Version> {
        let output = self.output(self.ffprobe()).await?;
        process::check_not_killed(output.status, &FfmpegErrors::default())?;
        Version::read(&output.stdout)
    }

    /// Adds an input, which is treated as untrusted.
    pub(super) fn open(&self, command: &mut Command, path: &Path) -> Result<()> {
        let address = File::open(path).and_then(|file| process::file_address(command, file, path));
        command.args(["-protocol_whitelist", "file", "-format_whitelist", FORMATS]);
        command.args(["-max_pixels", &self.pixel_limit().to_string(), "-i"]).arg(address.map_err(unreadable)?);
        Ok(())
    }

    pub(super) fn pixel_limit(&self) -> u64 {
        self.max_pixels.min(self.affordable_pixels).min(i32::MAX as u64)
    }

    pub(super) fn check_size(&self, size: Size) -> Result<Size> {
        if size.pixels() <= self.pixel_limit() { Ok(size) } else { Err(self.too_large(size)) }
    }

    /// Fails if ffmpeg was killed, or has met a frame over the limit.
    pub(super) fn check_end(&self, status: std::process::ExitStatus, errors: &FfmpegErrors) -> Result<()> {
        process::check_not_killed(status, errors)?;
        errors.too_large.map_or(Ok(()), |size| Err(self.too_large(size)))
    }

    /// Runs a short command to its end.
    pub(super) async fn output(&self, command: Command) -> Result<std::process::Output> {
        self.in_time(process::start(command)?.wait_with_output()).await?.map_err(process::pipe_error)
    }

    pub(super) async fn in_time<T>(&self, step: impl Future<Output = T>) -> Result<T> {
        let too_late = || format!("ffmpeg did nothing for {:?} (--deadline)", self.deadline);
        tokio::time::timeout(self.deadline, step).await.map_err(|_| Code::DeadlineExceeded.because(too_late()))
    }

    pub(super) fn too_long(&self) -> Error {
        let limit = self.max_length.as_secs_f64();
        Code::VideoTooLong.because(format!("the video is over the limit of {limit} seconds (--max-video-seconds)"))
    }

    fn too_large(&self, size: Size) -> Error {
        if size.pixels() > self.max_pixels || self.max_pixels <= self.affordable_pixels {
            return Code::PictureTooLarge.because(format!("frames of {size} are over the limit (--max-megapixels)"));
        }
        let megapixels = self.affordable_pixels as f64 / 1e6;
        Code::MemoryExceeded.because(format!(
            "the frames are {size}, where --max-memory-mib leaves room for {megapixels:.1} megapixels"
        ))
    }
}

pub(super) fn unreadable(cause: std::io::Error) -> Error {
    Code::FileNotFound.because(format!("the file cannot be read: {cause}")).unless_out_of_files(&cause)
}
