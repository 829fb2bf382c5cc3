//! What ffmpeg must do to a track's frames, so that they are what a player shows.

use std::path::Path;

use seggate_vision::error::{Code, Result};
use tokio::process::Command;

use super::container::Container;
use super::ffmpeg::Ffmpeg;
use super::header::{Crop, Header};
use super::pixels::Alpha;
use super::probe::Track;

/// One frame comes out for each that goes in, and those that are not marked as interlaced pass unchanged.
pub const DEINTERLACE: &str = "bwdif=mode=send_frame:deint=interlaced";

#[derive(Clone, Debug)]
pub struct View {
    track: u32,
    /// This is set where ffmpeg's own decoder would drop the alpha channel.
    decoder: Option<&'static str>,
    crop: Option<Crop>,
    matrix: Option<[i64; 4]>,
    pub is_interlaced: bool,
    pub alpha: Option<Alpha>,
}

impl View {
    pub fn new(track: &Track, header: &Header, container: Container) -> Result<Self> {
        let decoder = match track.codec_name.as_str() {
            "vp8" if track.has_alpha_beside() => Some("libvpx"),
            "vp9" if track.has_alpha_beside() => Some("libvpx-vp9"),
            _ => None,
        };
        let has_alpha = track.decodes_alpha() || decoder.is_some();
        if !has_alpha && (header.has_alpha_layer || track.has_alpha_beside()) {
            return Err(Code::UnsupportedVideo.because(
                "the video has transparency that this ffmpeg cannot decode, so what lies under it would show; \
                use a newer ffmpeg (--ffmpeg), or export the video as ProRes 4444 or on a background",
            ));
        }
        let is_bitmap = container == Container::Avi && track.codec_name == "rawvideo";
        Ok(Self {
            track: track.index,
            decoder,
            crop: header.crop.filter(|_| !track.is_cropped_by_ffmpeg()),
            matrix: track.display_matrix(),
            is_interlaced: track.is_interlaced(),
            alpha: has_alpha.then_some(if is_bitmap { Alpha::MayBeUnused } else { Alpha::Straight }),
        })
    }

    /// Adds the file as an input, and chooses the track. Gives the filters that its frames need.
    pub fn open(&self, ffmpeg: &Ffmpeg, command: &mut Command, path: &Path) -> Result<Vec<String>> {
        let mut filters = Vec::new();
        filters.extend(self.is_interlaced.then(|| DEINTERLACE.into()));
        if let Some(Crop { left, top, right, bottom, sample_aspect }) = self.crop {
            filters.push(format!("crop=iw-{left}-{right}:ih-{top}-{bottom}:{left}:{top}:exact=1"));
            filters.extend(sample_aspect.map(|ratio| format!("setsar={ratio}:max=10000")));
        }
        // Fields and crops are those of the stored frame, and ffmpeg would turn it before any filter.
        if let Some(matrix) = self.matrix.filter(|_| !filters.is_empty()) {
            command.arg("-noautorotate");
            filters.extend(turn(matrix).map(String::from));
        }
        if let Some(decoder) = self.decoder {
            command.args([&format!("-c:{}", self.track), decoder]);
        }
        ffmpeg.open(command, path)?;
        command.args(["-map", &format!("0:{}", self.track)]);
        Ok(filters)
    }
}

/// The filters for the quarter turn and the mirroring that are nearest to a [display matrix](Track::display_matrix).
fn turn([a, b, c, d]: [i64; 4]) -> impl Iterator<Item = &'static str> {
    let swaps_axes = b.unsigned_abs() > a.unsigned_abs();
    let (across, down) = if swaps_axes { (c, b) } else { (a, d) };
    let steps = [(swaps_axes, "transpose=cclock_flip"), (across < 0, "hflip"), (down < 0, "vflip")];
    steps.into_iter().filter_map(|(is_needed, filter)| is_needed.then_some(filter))
}
