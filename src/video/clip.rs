//! A video file, and all that must be known of it before its first frame.

use std::fs::File;
use std::path::{Path, PathBuf};

use seggate_engine::tasks::blocking;
use seggate_vision::Size;
use seggate_vision::error::{Code, Error, Result};

use super::container::{Container, Ends};
use super::ffmpeg::{Ffmpeg, unreadable};
use super::header::Header;
use super::key_frames;
use super::log::{self, FfmpegErrors};
use super::probe::{ENTRIES, Probe, Track};
use super::sound::Sound;
use super::version::Version;
use super::view::View;

#[derive(Clone, Debug)]
pub struct Clip {
    pub(super) path: PathBuf,
    pub container: Container,
    /// The length in seconds, if the file states one.
    pub duration: Option<f64>,
    /// The size that all frames are given in. Without key frames to go by, this is `None`, and the first frame decides.
    pub(super) canvas: Option<Size>,
    pub(super) video: Track,
    pub(super) view: View,
    pub(super) sound: Option<Sound>,
    /// The version of the ffmpeg that opened the clip.
    pub(super) version: Version,
}

impl Clip {
    /// The average number of frames in a second.
    pub fn frame_rate(&self) -> f64 {
        self.video.frame_rate()
    }

    /// `path` may be a copy of the file `original`, whose extension tells MOV from MP4 and WebM from Matroska.
    pub async fn open(ffmpeg: &Ffmpeg, path: &Path, original: &Path) -> Result<Self> {
        let name = path.to_owned();
        let open = move || File::open(name).and_then(|file| Ok((Ends::read(&file)?, file)));
        let (ends, file) = blocking(open).await?.map_err(unreadable)?;
        if ends.start.is_empty() {
            return Err(Code::DamagedVideo.because("the file is empty"));
        }
        let (probe, version) = probe(ffmpeg, path, &ends.start).await?;
        let container = Container::of_demuxer(&probe.format.format_name, original).ok_or_else(unsupported)?;
        let video = probe.video().ok_or_else(|| Code::UnsupportedVideo.because("the file has no video track"))?.clone();
        let duration = probe.format.duration.as_ref().and_then(|seconds| seconds.parse().ok());
        if container.is_truncated(&ends) {
            return Err(truncated());
        }
        if duration.is_some_and(|seconds| seconds > ffmpeg.max_length.as_secs_f64()) {
            return Err(ffmpeg.too_long());
        }

        let (place, size) = (probe.videos_before(&video), video.size());
        let header = blocking(move || Header::read(file, container, place, size)).await?;
        let sound = probe.sound().map(|sound| Sound::new(sound, &video, header.may_trim_sound));
        let mut view = View::new(&video, &header, container)?;
        let key_frames = key_frames::survey(ffmpeg, version, path, &video, &view).await?;
        view.is_interlaced |= key_frames.are_interlaced;
        Ok(Self { path: path.into(), container, duration, canvas: key_frames.canvas, video, view, sound, version })
    }
}

/// `start` is the file's first bytes.
async fn probe(ffmpeg: &Ffmpeg, path: &Path, start: &[u8]) -> Result<(Probe, Version)> {
    let mut command = ffmpeg.ffprobe();
    ffmpeg.open(command.args(["-show_entries", ENTRIES]), path)?;
    let output = ffmpeg.output(command).await?;
    let errors = log::read(&output.stderr[..], None).await;
    ffmpeg.check_end(output.status, &errors)?;
    if !output.status.success() {
        let is_video = Container::of_start(start).is_some() && !errors.is_unknown_format;
        return Err(if is_video { damaged(&errors) } else { unsupported() });
    }
    // A tag may hold any bytes.
    let probe = serde_json::from_str(&String::from_utf8_lossy(&output.stdout)).map_err(|_| unsupported())?;
    Ok((probe, Version::read(&output.stdout)?))
}

fn unsupported() -> Error {
    Code::UnsupportedVideo.because(
        "this is not a supported video; send MP4, MOV, MKV, WebM, AVI, MPEG-TS or FLV, \
        or convert it first, as with `ffmpeg -i INPUT output.mp4`",
    )
}

pub(super) fn truncated() -> Error {
    Code::DamagedVideo.because("the video is truncated; `ffmpeg -i INPUT whole.mp4` saves what is left of it")
}

/// The error for a video that ffmpeg gave up on.
pub(super) fn damaged(errors: &FfmpegErrors) -> Error {
    if errors.lacks_decoder {
        return Code::UnsupportedVideo.because(format!("this ffmpeg cannot decode the video: {}", errors.reason()));
    }
    Code::DamagedVideo.because(format!("the video is truncated or damaged: {}", errors.reason()))
}
