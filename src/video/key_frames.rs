//! A quick look at a clip's key frames, where its size can change: a call starts small, or a phone is turned.

use std::path::Path;

use seggate_vision::Size;
use seggate_vision::error::Result;

use super::decoder::Logged;
use super::ffmpeg::Ffmpeg;
use super::letterbox::shown_size;
use super::probe::Track;
use super::version::Version;
use super::view::View;

/// The first frame waits for the survey, so it ends after so many seconds of video, or so many pixels.
const MAX_SECONDS: &str = "3600";
const MAX_PIXELS: u64 = 300_000_000;
/// In other codecs, the container states one size for all frames.
const RESIZABLE_CODECS: [&str; 9] = ["h264", "hevc", "vvc", "vp8", "vp9", "av1", "mpeg2video", "mpeg4", "flv1"];

#[derive(Default)]
pub struct KeyFrames {
    /// The smallest size that holds each key frame as it is shown; `None` if there are none.
    pub canvas: Option<Size>,
    pub are_interlaced: bool,
}

/// Damage is no error here. The damage is met again, and reported, when the clip is decoded.
pub async fn survey(ffmpeg: &Ffmpeg, version: Version, path: &Path, track: &Track, view: &View) -> Result<KeyFrames> {
    let mut command = ffmpeg.ffmpeg();
    command.args(["-discard", "nokey", "-skip_frame", "nokey", "-skip_loop_filter", "all", "-t", MAX_SECONDS]);
    let filters = view.open(ffmpeg, &mut command, path)?;
    let mut run = Logged::start(command, version, filters, &["-f", "null", "-"])?;

    let mut found = KeyFrames::default();
    let mut pixels = 0;
    while let Some(info) = ffmpeg.in_time(run.infos.recv()).await? {
        let shown = shown_size(info.size, info.sample_aspect);
        let Size { width, height } = found.canvas.unwrap_or(shown);
        found.canvas = Some(ffmpeg.check_size(Size::new(width.max(shown.width), height.max(shown.height)))?);
        found.are_interlaced |= info.is_interlaced;
        // A tiny frame takes its time too.
        pixels += info.size.pixels().max(100_000);
        if pixels > MAX_PIXELS || !RESIZABLE_CODECS.contains(&track.codec_name.as_str()) {
            return Ok(found);
        }
    }
    let (status, errors) = ffmpeg.in_time(run.finish()).await??;
    ffmpeg.check_end(status, &errors).map(|()| found)
}
