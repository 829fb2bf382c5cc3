//! The kinds of result video, and ffmpeg's arguments for each.

use tokio::process::Command;

use super::clip::Clip;
use super::container::Container;
use super::probe::{self, DEFAULT_FRAME_RATE};
use super::version::Version;

/// A fragmented MP4 has its index in pieces, each of which is written with its half second of frames.
const FRAGMENTS: [&str; 8] =
    ["-f", "mp4", "-movflags", "+empty_moov+default_base_moof", "-frag_duration", "500000", "-flush_packets", "1"];

/// What kind of file is written.
#[derive(Clone)]
pub enum Recording {
    /// An MP4 that any browser plays. Without a clip, it records a live stream, and plays even if its writing is cut
    /// short.
    ForBrowsers(Option<Clip>),
    /// A file of this clip's own kind, with its colours and its sound, and nothing else of it.
    Like(Clip),
}

impl Recording {
    pub(super) fn source(&self) -> Option<&Clip> {
        match self {
            Self::ForBrowsers(clip) => clip.as_ref(),
            Self::Like(clip) => Some(clip),
        }
    }

    pub(super) fn is_live(&self) -> bool {
        self.source().is_none()
    }

    fn container(&self) -> Container {
        match self {
            Self::ForBrowsers(_) => Container::Mp4,
            Self::Like(clip) => clip.container,
        }
    }

    /// The length of a tick in seconds, as a fraction. AVI stores an empty frame for each tick that has none.
    pub(super) fn time_base(&self) -> (u32, u32) {
        let own = self.source().and_then(|clip| probe::fraction(&clip.video.time_base));
        match self.container() {
            Container::Avi => own.unwrap_or((1, DEFAULT_FRAME_RATE as u32)),
            Container::Matroska | Container::WebM | Container::Flv => (1, 1000),
            Container::Mp4 | Container::QuickTime | Container::TransportStream => (1, 90_000),
        }
    }

    pub(super) fn tick(&self, time: f64) -> u64 {
        let (seconds, ticks) = self.time_base();
        // The limit is far beyond any video, and leaves room to count on.
        ((time * f64::from(ticks) / f64::from(seconds)).round() as u64).min(1 << 62)
    }

    /// Adds all that describes the output, but for its sound and its address.
    pub(super) fn add_output(&self, command: &mut Command, version: Version) {
        let (seconds, ticks) = self.time_base();
        command.args(["-map_metadata", "-1", "-map_chapters", "-1"]).args(version.keep_times());
        command.args(["-enc_time_base:v", &format!("{seconds}/{ticks}"), "-vf", &self.filter()]);
        self.add_codec(command, version);
        command.args(if self.is_live() { &FRAGMENTS } else { self.container().muxer() });
    }

    /// From RGB to what players take: even sides, and 8-bit 4:2:0 that says which colours it means.
    fn filter(&self) -> String {
        let is_mapped = |clip: &&Clip| matches!(self, Self::ForBrowsers(_)) && clip.video.is_hdr();
        let track = self.source().filter(|clip| !is_mapped(clip)).map(|clip| &clip.video);
        let (primaries, transfer) = track.map_or(("bt709", "bt709"), |track| (track.primaries(), track.transfer()));
        let (matrix, space) = if primaries == "bt2020" { ("bt2020", "bt2020nc") } else { ("bt709", "bt709") };
        format!(
            "pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix={matrix}:out_range=tv,format=yuv420p,\
            setparams=color_primaries={primaries}:color_trc={transfer}:colorspace={space},setsar=1"
        )
    }

    fn add_codec(&self, command: &mut Command, version: Version) {
        let frame_rate = self.source().map_or(DEFAULT_FRAME_RATE, |clip| clip.video.frame_rate());
        if self.container() == Container::WebM {
            command.args(["-c:v", "libvpx-vp9", "-deadline", "realtime", "-cpu-used", "6", "-crf", "30", "-b:v", "0"]);
            return;
        }
        command.args(["-c:v", "libx264", "-bf", "0", "-preset", "veryfast", "-crf", "23"]);
        // x264 would take each tick for a frame, and declare a level that no phone can play.
        command.args(["-x264-params", &format!("fps={frame_rate:.3}")]);
        if self.is_live() {
            // x264 would hold dozens of frames back, which are many seconds when the model is slow.
            command.args(["-tune", "zerolatency"]);
        }
        if matches!(self.container(), Container::Mp4 | Container::QuickTime) && version.can_set_durations() {
            // The next frame's time ends each frame but the last, which would otherwise have no length.
            command.args(["-bsf:v", &format!("setts=duration={:.6}/TB", 1.0 / frame_rate)]);
        }
    }
}
