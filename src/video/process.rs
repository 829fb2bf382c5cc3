//! How ffmpeg is started, is given files, and ends.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use seggate_vision::error::{Code, Error, Result};
use tokio::process::{Child, Command};

use super::log::FfmpegErrors;

pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.arg("-hide_banner").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // A report file would hold a stream's password.
    command.env_remove("FFREPORT").env("AV_LOG_FORCE_NOCOLOR", "1");
    // Ctrl-C then reaches only seggate, which still needs the encoder to finish a recording.
    #[cfg(unix)]
    command.process_group(0);
    command
}

/// The process ends when it is dropped, and when seggate is killed.
pub fn start(mut command: Command) -> Result<Child> {
    command.kill_on_drop(true);
    let program = command.as_std().get_program().to_owned();
    platform::spawn_bound(command).map_err(|cause| cannot_run(program, cause))
}

/// The process is never killed, and must end with its input. So it can finish its file after seggate has gone.
pub fn start_unbound(mut command: Command) -> Result<Child> {
    command.spawn().map_err(|cause| cannot_run(command.as_std().get_program().into(), cause))
}

fn cannot_run(program: OsString, cause: io::Error) -> Error {
    let why = format!(
        "video needs ffmpeg 4.4 or later, with its ffprobe, and {program:?} cannot be run: {cause}. \
        Install it (`apt install ffmpeg`, `brew install ffmpeg`), use the image's `video` target, or give --ffmpeg"
    );
    Code::FfmpegMissing.because(why).unless_out_of_files(&cause)
}

/// Fails if a signal ended the process, which says nothing about the video.
pub fn check_not_killed(status: ExitStatus, errors: &FfmpegErrors) -> Result<()> {
    match status.code() {
        None => Err(Code::Internal.because(format!("ffmpeg was killed ({status}); the machine may be out of memory"))),
        Some(_) if was_told_to_stop(status, errors) => Err(Code::Internal.because("ffmpeg was stopped by a signal")),
        Some(_) => Ok(()),
    }
}

/// ffmpeg catches SIGTERM and SIGINT, closes its files, and exits with 255.
pub fn was_told_to_stop(status: ExitStatus, errors: &FfmpegErrors) -> bool {
    status.code() == Some(255) && errors.has_received_signal
}

pub fn pipe_error(cause: impl std::fmt::Display) -> Error {
    Code::Internal.because(format!("the link to ffmpeg broke: {cause}"))
}

pub use platform::{enlarge_pipe, file_address};

#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "only `pre_exec` can act between fork and exec")]
mod platform {
    use std::os::fd::{AsFd, AsRawFd};
    use std::sync::{LazyLock, mpsc};

    use rustix::io::{FdFlags, fcntl_setfd};
    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};
    use tokio::runtime::Handle;

    use super::{Child, Command, File, OsString, Path, io};

    /// The kernel kills a bound child when the thread that started it ends, and tokio's threads come and go.
    static SPAWNER: LazyLock<mpsc::Sender<Box<dyn FnOnce() + Send>>> = LazyLock::new(|| {
        let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        _ = std::thread::Builder::new().name("ffmpeg-parent".into()).spawn(|| jobs.into_iter().for_each(|job| job()));
        sender
    });

    pub fn spawn_bound(mut command: Command) -> io::Result<Child> {
        let parent = getpid();
        let bind = move || {
            set_parent_process_death_signal(Some(Signal::KILL))?;
            // The parent may have died before the death signal was set.
            if getppid() == Some(parent) { Ok(()) } else { Err(io::ErrorKind::Interrupted.into()) }
        };
        // SAFETY: `bind` makes two system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(bind) };

        let (runtime, (reply, child)) = (Handle::current(), mpsc::channel());
        _ = SPAWNER.send(Box::new(move || {
            let _context = runtime.enter();
            _ = reply.send(command.spawn());
        }));
        child.recv().map_err(io::Error::other)?
    }

    /// The address at which `command` finds `file`. ffmpeg prints addresses in its log, where a name could pose as an
    /// error, so it inherits the open file and never learns the name.
    pub fn file_address(command: &mut Command, file: File, _name: &Path) -> io::Result<OsString> {
        let address = format!("file:/proc/self/fd/{}", file.as_raw_fd());
        // SAFETY: the closure makes one system call, on a descriptor that it owns.
        unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
        Ok(address.into())
    }

    /// A frame is megabytes long, and a pipe of the default size costs a context switch for each 64 KiB.
    pub fn enlarge_pipe(pipe: &impl AsFd) {
        _ = rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20);
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use super::{Child, Command, File, OsString, Path, io};

    pub fn spawn_bound(mut command: Command) -> io::Result<Child> {
        command.spawn()
    }

    /// Without the prefix, ffmpeg would take a name such as `concat:a|b` for an instruction.
    pub fn file_address(_command: &mut Command, _file: File, name: &Path) -> io::Result<OsString> {
        if name.to_string_lossy().contains('\n') {
            return Err(io::Error::other("its name has a line break; rename it"));
        }
        Ok(OsString::from_iter(["file:".as_ref(), name.as_os_str()]))
    }

    pub fn enlarge_pipe<T>(_pipe: &T) {}
}
