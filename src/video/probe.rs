//! What ffprobe says of a file, and which of its tracks a player would take.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use seggate_vision::Size;
use serde::Deserialize;

/// This stands in for the rate of a video that gives none.
pub const DEFAULT_FRAME_RATE: f64 = 25.0;

pub const ENTRIES: &str = "format=format_name,duration:stream_disposition=attached_pic,timed_thumbnails,default:\
    stream_tags=alpha_mode:stream_side_data_list:stream=index,codec_type,codec_name,time_base,avg_frame_rate,\
    start_time,nb_frames,width,height,pix_fmt,field_order,color_primaries,color_transfer,color_space,sample_fmt,channels";

/// The names here and below are ffprobe's, and so are the values, most of which it writes as text.
#[derive(Deserialize)]
pub struct Probe {
    streams: Vec<Track>,
    pub format: Format,
}

#[derive(Deserialize)]
pub struct Format {
    pub format_name: String,
    pub duration: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Track {
    pub index: u32,
    codec_type: String,
    pub codec_name: String,
    pub time_base: String,
    avg_frame_rate: String,
    start_time: String,
    nb_frames: String,
    width: u32,
    height: u32,
    /// This and `sample_fmt` are empty if ffmpeg has no decoder for the track.
    pix_fmt: String,
    sample_fmt: String,
    channels: u32,
    field_order: String,
    color_primaries: String,
    color_transfer: String,
    color_space: String,
    disposition: Disposition,
    tags: BTreeMap<String, String>,
    side_data_list: Vec<SideData>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Disposition {
    default: u8,
    /// A cover picture is a video track of one frame.
    attached_pic: u8,
    /// Chapters' pictures count as attached too, but are a track in the file.
    timed_thumbnails: u8,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct SideData {
    side_data_type: String,
    displaymatrix: String,
}

impl Probe {
    /// The default video track, not counting cover pictures. Of equals, the first is taken.
    pub fn video(&self) -> Option<&Track> {
        let tracks = self.of_kind("video").filter(|track| track.disposition.attached_pic == 0);
        tracks.min_by_key(|track| {
            let is_picture_codec = matches!(track.codec_name.as_str(), "mjpeg" | "png");
            (track.pix_fmt.is_empty(), track.nb_frames == "1", Reverse(track.disposition.default), is_picture_codec)
        })
    }

    /// The default sound track among those that can be decoded.
    pub fn sound(&self) -> Option<&Track> {
        let tracks = self.of_kind("audio").filter(|track| !track.sample_fmt.is_empty() && track.channels > 0);
        tracks.min_by_key(|track| Reverse(track.disposition.default))
    }

    /// How many video tracks the container's header lists before this one.
    pub fn videos_before(&self, track: &Track) -> usize {
        let is_listed = |other: &&Track| other.disposition.attached_pic == other.disposition.timed_thumbnails;
        self.of_kind("video").filter(is_listed).filter(|other| other.index < track.index).count()
    }

    fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Track> {
        self.streams.iter().filter(move |track| track.codec_type == kind)
    }
}

impl Track {
    /// The track's start time in seconds.
    pub fn start(&self) -> f64 {
        self.start_time.parse().unwrap_or(0.0)
    }

    /// As stored: before any crop or turn.
    pub fn size(&self) -> Size {
        Size::new(self.width, self.height)
    }

    /// The average number of frames in a second.
    pub fn frame_rate(&self) -> f64 {
        fraction(&self.avg_frame_rate)
            .map_or(DEFAULT_FRAME_RATE, |(frames, seconds)| f64::from(frames) / f64::from(seconds))
    }

    pub fn is_interlaced(&self) -> bool {
        matches!(self.field_order.as_str(), "tt" | "bb" | "tb" | "bt")
    }

    pub fn is_hdr(&self) -> bool {
        matches!(self.transfer(), "arib-std-b67" | "smpte2084")
    }

    pub fn transfer(&self) -> &str {
        stated(&self.color_transfer).unwrap_or("bt709")
    }

    pub fn primaries(&self) -> &str {
        stated(&self.color_primaries).unwrap_or(if self.is_hdr() { "bt2020" } else { "bt709" })
    }

    pub fn states_matrix(&self) -> bool {
        stated(&self.color_space).is_some()
    }

    /// Whether the track's frames are 8-bit 4:2:0, as nearly all are.
    pub fn is_yuv420(&self) -> bool {
        matches!(self.pix_fmt.as_str(), "yuv420p" | "yuvj420p")
    }

    /// Whether ffmpeg's own decoder gives an alpha channel. A palette may have one.
    pub fn decodes_alpha(&self) -> bool {
        let families = ["yuva", "gbrap", "ya", "rgba", "bgra", "argb", "abgr", "ayuv", "vuya", "uyva", "pal8"];
        families.iter().any(|family| self.pix_fmt.starts_with(family))
    }

    /// WebM stores the alpha channel beside each frame, where only libvpx looks for it.
    pub fn has_alpha_beside(&self) -> bool {
        self.tags.iter().any(|(name, value)| name.eq_ignore_ascii_case("alpha_mode") && value != "0")
    }

    /// From version 7.1 on, ffmpeg reads the container's crop and applies it.
    pub fn is_cropped_by_ffmpeg(&self) -> bool {
        self.side_data_list.iter().any(|data| data.side_data_type == "Frame Cropping")
    }

    /// `[a, b, c, d]`, where a stored point `x, y` is shown at `a x + c y, b x + d y`.
    pub fn display_matrix(&self) -> Option<[i64; 4]> {
        let text = self.side_data_list.iter().map(|data| &data.displaymatrix).find(|text| !text.is_empty())?;
        // Each row of three has a label, which ends with a colon.
        let numbers: Vec<i64> = text.split_whitespace().filter_map(|word| word.parse().ok()).collect();
        let [a, b, _, c, d, ..] = numbers[..] else { return None };
        Some([a, b, c, d])
    }
}

fn stated(name: &str) -> Option<&str> {
    Some(name).filter(|name| !["", "unknown", "reserved"].contains(name))
}

/// Parses a fraction such as `30000/1001`. Gives `None` unless both parts are above 0.
pub fn fraction(text: &str) -> Option<(u32, u32)> {
    let part = |text: &str| text.parse().ok().filter(|&part| part > 0);
    text.split_once('/').and_then(|(above, below)| part(above).zip(part(below)))
}
