//! The kinds of video file, and how each is written.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Container {
    Mp4,
    QuickTime,
    Matroska,
    WebM,
    Avi,
    TransportStream,
    Flv,
}

/// A transport stream is made of packets of this many bytes, which each begin with [`SYNC_BYTE`].
const PACKET_BYTES: usize = 188;
const SYNC_BYTE: u8 = 0x47;

impl Container {
    /// How much of a file [`Self::of_start`] looks at.
    pub const START_BYTES: u64 = 3 * 192 + 4;

    /// `demuxer` is ffprobe's `format_name`. Where one demuxer reads two kinds, the name of the file decides.
    pub(super) fn of_demuxer(demuxer: &str, file: &Path) -> Option<Self> {
        let is_named = |extension: &str| file.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
        Some(match demuxer.split(',').next()? {
            "mov" if is_named("mov") => Self::QuickTime,
            "mov" => Self::Mp4,
            "matroska" if is_named("webm") => Self::WebM,
            "matroska" => Self::Matroska,
            "avi" => Self::Avi,
            "mpegts" => Self::TransportStream,
            "flv" => Self::Flv,
            _ => return None,
        })
    }

    /// What a file that starts so may be. HEIC, AVIF and M4A start as MP4 does.
    pub fn of_start(start: &[u8]) -> Option<Self> {
        let has = |at: usize, bytes: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(bytes));
        // A camcorder puts four more bytes before each packet.
        let has_packets = |extra: usize| (0..3).all(|index| has(extra + index * (PACKET_BYTES + extra), &[SYNC_BYTE]));
        match () {
            () if has(4, b"ftyp") => Some(Self::Mp4),
            () if has(0, b"\x1a\x45\xdf\xa3") => Some(Self::Matroska),
            () if has(0, b"RIFF") && has(8, b"AVI ") => Some(Self::Avi),
            () if has(0, b"FLV\x01") => Some(Self::Flv),
            () if has_packets(0) || has_packets(4) => Some(Self::TransportStream),
            () => None,
        }
    }

    /// Whether a file of this length ends too early, in those kinds in which ffmpeg may not notice.
    pub(super) fn is_truncated(self, start: &[u8], length: u64) -> bool {
        match self {
            Self::TransportStream => [0, 4, 16].iter().all(|extra| !length.is_multiple_of(PACKET_BYTES as u64 + extra)),
            // The length after "RIFF" counts from the ninth byte. A writer that cannot seek leaves it at its highest.
            Self::Avi => {
                let declared = start.as_chunks().0.get(1).copied().map(u32::from_le_bytes);
                declared.is_some_and(|declared| declared != u32::MAX && u64::from(declared) + 8 > length)
            }
            _ => false,
        }
    }

    pub(super) fn muxer(self) -> &'static [&'static str] {
        match self {
            // With the index first, a browser can play what it has while the rest arrives.
            Self::Mp4 => &["-f", "mp4", "-movflags", "+faststart"],
            Self::QuickTime => &["-f", "mov", "-movflags", "+faststart"],
            Self::Matroska => &["-f", "matroska"],
            Self::WebM => &["-f", "webm"],
            Self::Avi => &["-f", "avi"],
            Self::TransportStream => &["-f", "mpegts"],
            Self::Flv => &["-f", "flv"],
        }
    }
}
