//! The programs, and the limits within which they run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::process::{Child, Command};

use crate::error::{Code, Error, Result};

/// None of these formats can name another file or an address, as a playlist does.
const FORMATS: &str = "mov,matroska,avi,mpegts,flv";

#[derive(Clone, Debug)]
pub struct Ffmpeg {
    /// ffprobe is looked for beside it.
    pub program: PathBuf,
    /// The limit for one frame.
    pub max_pixels: u64,
    /// The limit for a file. A live stream has none.
    pub max_length: Duration,
    /// How long ffmpeg may take over one frame.
    pub deadline: Duration,
}

impl Ffmpeg {
    /// Its log has a level on every line.
    pub(super) fn ffmpeg(&self) -> Command {
        let mut command = command(&self.program);
        command.args(["-nostdin", "-nostats", "-loglevel", "repeat+level+info"]);
        command
    }

    pub(super) fn ffprobe(&self) -> Command {
        let mut command = command(&self.program.with_file_name(format!("ffprobe{}", std::env::consts::EXE_SUFFIX)));
        command.args(["-loglevel", "repeat+level+error"]);
        command
    }

    /// The arguments that open a file which anyone may have written.
    pub(super) fn input(&self, file: &Path) -> Vec<OsString> {
        let guards = ["-protocol_whitelist", "file", "-format_whitelist", FORMATS];
        let limit = ["-max_pixels".into(), self.pixel_limit().into(), "-i".into(), file_address(file)];
        guards.into_iter().map(OsString::from).chain(limit).collect()
    }

    pub(super) fn pixel_limit(&self) -> String {
        self.max_pixels.min(i32::MAX as u64).to_string()
    }

    /// Whether this build has the filter.
    pub(super) async fn has_filter(&self, name: &str) -> Result<bool> {
        let listing = self.output(self.ffmpeg().arg("-filters")).await?;
        Ok(String::from_utf8_lossy(&listing.stdout).split_whitespace().any(|word| word == name))
    }

    /// Runs a short command to its end.
    pub(super) async fn output(&self, command: &mut Command) -> Result<std::process::Output> {
        let finished = tokio::time::timeout(self.deadline, start(command)?.wait_with_output()).await;
        finished.map_err(|_| self.timed_out())?.map_err(pipe_error)
    }

    pub(super) fn timed_out(&self) -> Error {
        Code::DeadlineExceeded.because(format!("ffmpeg did nothing for {:?} (--deadline)", self.deadline))
    }

    pub(super) fn too_long(&self) -> Error {
        let limit = self.max_length.as_secs_f64();
        Code::VideoTooLong.because(format!("the video is over the limit of {limit} seconds (--max-video-seconds)"))
    }
}

fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg("-hide_banner").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    // A report file would hold a stream's password.
    command.env_remove("FFREPORT").env("AV_LOG_FORCE_NOCOLOR", "1");
    // Ctrl-C then reaches only seggate, which still needs the encoder to finish a recording.
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// Without the prefix, ffmpeg would take a name such as `concat:a|b` for an instruction.
pub(super) fn file_address(file: &Path) -> OsString {
    OsString::from_iter(["file:".as_ref(), file.as_os_str()])
}

pub(super) fn start(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|cause| {
        let program = command.as_std().get_program();
        let why = format!(
            "video needs ffmpeg 5.1 or later, with its ffprobe, and {program:?} cannot be run: {cause}. \
            Install it (`apt install ffmpeg`, `brew install ffmpeg`), use the image's `video` target, or give --ffmpeg"
        );
        Code::FfmpegMissing.because(why).unless_out_of_files(&cause)
    })
}

pub(super) fn pipe_error(cause: impl std::fmt::Display) -> Error {
    Code::Internal.because(format!("the link to ffmpeg broke: {cause}"))
}

/// A frame is megabytes long, and a pipe of the default size costs a context switch for each 64 KiB.
#[cfg(target_os = "linux")]
pub(super) fn enlarge_pipe(pipe: &impl std::os::fd::AsFd) {
    _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
}

#[cfg(not(target_os = "linux"))]
pub(super) fn enlarge_pipe<T>(_pipe: &T) {}
