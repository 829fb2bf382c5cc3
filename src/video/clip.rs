//! A video file, and what ffprobe says of it.

use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::container::Container;
use super::ffmpeg::Ffmpeg;
use super::log::{self, FfmpegErrors};
use crate::error::{Code, Error, Result};

/// This stands in for the rate of a video that gives none.
pub(super) const DEFAULT_FRAME_RATE: f64 = 25.0;

#[derive(Clone, Debug)]
pub struct Clip {
    pub(super) path: PathBuf,
    pub container: Container,
    /// In seconds, if the file says.
    pub duration: Option<f64>,
    pub(super) video: Track,
    /// The seconds by which the first sound track starts after the pictures; `None` if there is no sound.
    pub(super) sound_delay: Option<f64>,
}

/// The names are ffprobe's, and so are the values, which it writes as text.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Track {
    pub index: u32,
    codec_type: String,
    pub time_base: String,
    avg_frame_rate: String,
    start_time: String,
    pub color_primaries: Option<String>,
    pub color_transfer: Option<String>,
    disposition: Disposition,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Disposition {
    /// A cover picture is a video track of one frame.
    attached_pic: u8,
}

#[derive(Deserialize)]
struct Probe {
    streams: Vec<Track>,
    format: Format,
}

#[derive(Deserialize)]
struct Format {
    format_name: String,
    duration: Option<String>,
}

const ENTRIES: &str = "format=format_name,duration:stream_disposition=attached_pic:\
    stream=index,codec_type,time_base,avg_frame_rate,start_time,color_primaries,color_transfer";

impl Clip {
    pub async fn open(ffmpeg: &Ffmpeg, path: &Path) -> Result<Self> {
        let file = path.to_owned();
        let (start, length) = tokio::task::spawn_blocking(move || start_of(&file)).await?.map_err(|cause| {
            Code::FileNotFound.because(format!("the file cannot be read: {cause}")).unless_out_of_files(&cause)
        })?;
        if length == 0 {
            return Err(Code::DamagedVideo.because("the file is empty"));
        }
        let mut command = ffmpeg.ffprobe();
        let output =
            ffmpeg.output(command.args(["-of", "json", "-show_entries", ENTRIES]).args(ffmpeg.input(path))).await?;
        let errors = log::read(&output.stderr[..], None).await;
        if errors.is_too_large || !output.status.success() {
            let is_video = Container::of_start(&start).is_some() && !errors.is_unknown_format;
            return Err(if is_video { decode_error(&errors) } else { unsupported() });
        }

        let Probe { streams, format } = serde_json::from_slice(&output.stdout).map_err(|_| unsupported())?;
        let container = Container::of_demuxer(&format.format_name, path).ok_or_else(unsupported)?;
        let video = streams.iter().find(|track| track.codec_type == "video" && track.disposition.attached_pic == 0);
        let video = video.ok_or_else(|| Code::UnsupportedVideo.because("the file has no video track"))?.clone();
        let sound = streams.iter().find(|track| track.codec_type == "audio");
        let duration = format.duration.and_then(|seconds| seconds.parse().ok());
        if container.is_truncated(&start, length) {
            return Err(truncated());
        }
        if duration.is_some_and(|seconds| seconds > ffmpeg.max_length.as_secs_f64()) {
            return Err(ffmpeg.too_long());
        }
        let sound_delay = sound.map(|sound| sound.start() - video.start());
        Ok(Self { path: path.into(), container, duration, video, sound_delay })
    }
}

impl Track {
    /// In seconds.
    fn start(&self) -> f64 {
        self.start_time.parse().unwrap_or(0.0)
    }

    /// The average number of frames in a second.
    pub fn frame_rate(&self) -> f64 {
        fraction(&self.avg_frame_rate)
            .map_or(DEFAULT_FRAME_RATE, |(frames, seconds)| f64::from(frames) / f64::from(seconds))
    }

    pub fn is_hdr(&self) -> bool {
        matches!(self.color_transfer.as_deref(), Some("arib-std-b67" | "smpte2084"))
    }
}

/// Both parts are above 0.
pub(super) fn fraction(text: &str) -> Option<(u32, u32)> {
    let part = |text: &str| text.parse().ok().filter(|&part| part > 0);
    text.split_once('/').and_then(|(above, below)| part(above).zip(part(below)))
}

/// A file's first bytes, and its length.
fn start_of(path: &Path) -> std::io::Result<(Vec<u8>, u64)> {
    let file = std::fs::File::open(path)?;
    let mut start = Vec::new();
    (&file).take(Container::START_BYTES).read_to_end(&mut start)?;
    Ok((start, file.metadata()?.len()))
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
pub(super) fn decode_error(errors: &FfmpegErrors) -> Error {
    if errors.is_too_large {
        return Code::PictureTooLarge.because("the video's frames are over the limit (--max-megapixels)");
    }
    Code::DamagedVideo.because(format!("the video is truncated or damaged: {}", errors.reason()))
}
