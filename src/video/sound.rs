//! A clip's sound, and how it gets into a result.

use super::container::Container;
use super::probe::Track;

#[derive(Clone, Debug)]
pub struct Sound {
    pub track: u32,
    /// The seconds by which the sound starts after the pictures.
    pub delay: f64,
    /// The codec's name, or `None` if the packets may hold sound that was trimmed away, which a copy would carry along.
    copyable_codec: Option<String>,
}

impl Sound {
    pub fn new(sound: &Track, video: &Track, may_be_trimmed: bool) -> Self {
        let copyable_codec = (!may_be_trimmed).then(|| sound.codec_name.clone());
        Self { track: sound.index, delay: sound.start() - video.start(), copyable_codec }
    }

    /// The arguments that copy the sound as it is where that is possible, and otherwise encode it anew.
    pub fn kept_in(&self, container: Container) -> Vec<&'static str> {
        match &self.copyable_codec {
            Some(codec) if takes(container, codec) => vec!["-c:a", "copy"],
            _ => encoded_for(container),
        }
    }
}

pub fn encoded_for(container: Container) -> Vec<&'static str> {
    let encoder = match container {
        Container::WebM => "libopus",
        Container::Avi => "pcm_s16le",
        _ => "aac",
    };
    // Encoders refuse layouts that they do not know, so the channels are mixed to the nearest of these.
    vec!["-c:a", encoder, "-af", "aformat=channel_layouts=mono|stereo|5.1|7.1"]
}

/// Whether each supported version of ffmpeg can write this codec into the container, so that players find it there.
fn takes(container: Container, codec: &str) -> bool {
    let is_one_of = |codecs: &[&str]| codecs.contains(&codec);
    let is_pcm = is_one_of(&["pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_s32le", "pcm_f32le"]);
    let is_broadcast = is_one_of(&["aac", "mp3", "ac3", "eac3"]);
    match container {
        Container::Mp4 => is_broadcast || is_one_of(&["alac", "opus"]),
        Container::QuickTime => is_broadcast || is_pcm || is_one_of(&["alac", "pcm_s16be", "pcm_s24be"]),
        Container::Matroska => is_broadcast || is_pcm || is_one_of(&["mp2", "dts", "alac", "flac", "opus", "vorbis"]),
        Container::WebM => is_one_of(&["opus", "vorbis"]),
        Container::Avi => is_pcm || is_one_of(&["mp2", "mp3", "ac3"]),
        Container::TransportStream => is_broadcast || is_one_of(&["mp2", "dts", "opus"]),
        Container::Flv => is_one_of(&["aac", "mp3"]),
    }
}
