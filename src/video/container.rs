//! The kinds of video file, and how each is written.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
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

/// A transport stream is made of packets of 188 bytes, which each begin with [`SYNC_BYTE`].
const PACKET_BYTES: usize = 188;
const SYNC_BYTE: u8 = 0x47;
/// How many bytes come before each packet and after it. A camcorder adds a time, and a broadcast a checksum.
const PACKET_FRAMINGS: [(usize, usize); 3] = [(0, 0), (4, 0), (0, 16)];
/// So many packets in a row are no coincidence.
const PACKETS_TO_SEE: usize = 4;
/// An old QuickTime file has no `ftyp`, and begins with one of these boxes.
const FIRST_BOXES: [&[u8]; 3] = [b"moov", b"mdat", b"wide"];

/// A file's first bytes and its last, [`Container::START_BYTES`] of each.
pub(super) struct Ends {
    pub start: Vec<u8>,
    end: Vec<u8>,
    length: u64,
}

impl Ends {
    pub fn read(mut file: &File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let mut read_from = |place: u64| {
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(place))?;
            file.take(Container::START_BYTES).read_to_end(&mut bytes).map(|_| bytes)
        };
        Ok(Self { start: read_from(0)?, end: read_from(length.saturating_sub(Container::START_BYTES))?, length })
    }
}

impl Container {
    /// How much of a file [`Self::of_start`] looks at.
    pub const START_BYTES: u64 = 1024;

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

    /// The container that a file's first bytes suggest. HEIC, AVIF and M4A start as MP4 does.
    pub fn of_start(start: &[u8]) -> Option<Self> {
        let has = |at: usize, bytes: &[u8]| start.get(at..).is_some_and(|rest| rest.starts_with(bytes));
        // A recording may begin anywhere in a packet. A run of sync bytes (the letter G) is no packet.
        let has_packets = |(before, after): (usize, usize)| {
            let stride = before + PACKET_BYTES + after;
            let is_packet = |at: usize| has(at, &[SYNC_BYTE]) && !has(at, &[SYNC_BYTE; 4]);
            (0..stride).any(|first| (0..PACKETS_TO_SEE).all(|index| is_packet(first + index * stride)))
        };
        match () {
            () if has(4, b"ftyp") || has(0, b"\0") && FIRST_BOXES.iter().any(|name| has(4, name)) => Some(Self::Mp4),
            () if has(0, b"\x1a\x45\xdf\xa3") => Some(Self::Matroska),
            () if has(0, b"RIFF") && has(8, b"AVI ") => Some(Self::Avi),
            () if has(0, b"FLV\x01") => Some(Self::Flv),
            () if PACKET_FRAMINGS.into_iter().any(has_packets) => Some(Self::TransportStream),
            () => None,
        }
    }

    /// Whether a file ends too early, in those kinds in which ffmpeg may not notice.
    pub(super) fn is_truncated(self, Ends { start, end, length }: &Ends) -> bool {
        match self {
            // A transport stream's length says nothing, since the stream may have lost bytes anywhere.
            Self::TransportStream => !PACKET_FRAMINGS.into_iter().any(|(before, after)| {
                let mut packets = end.rchunks_exact(before + PACKET_BYTES + after).take(PACKETS_TO_SEE);
                packets.all(|packet| packet[before] == SYNC_BYTE)
            }),
            // The length after "RIFF" counts from the ninth byte. A writer that cannot seek leaves it at its highest.
            Self::Avi => {
                let declared = start.as_chunks().0.get(1).copied().map(u32::from_le_bytes);
                declared.is_some_and(|declared| declared != u32::MAX && u64::from(declared) + 8 > *length)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transport_stream_may_start_anywhere_and_must_end_with_a_packet() {
        let mut rng = fastrand::Rng::with_seed(59);
        for (before, after) in PACKET_FRAMINGS {
            let stride = before + PACKET_BYTES + after;
            let noise: Vec<u8> = (0..8 * stride).map(|_| rng.u8(..)).collect();
            let mut stream = noise.clone();
            stream.iter_mut().skip(before).step_by(stride).for_each(|byte| *byte = SYNC_BYTE);
            for cut in 0..stride {
                assert_eq!(Container::of_start(&stream[cut..][..1024]), Some(Container::TransportStream));
                assert_eq!(Container::of_start(&noise[cut..][..1024]), None);
                let ends = Ends { start: Vec::new(), end: stream[..stream.len() - cut].into(), length: 0 };
                assert_eq!(Container::TransportStream.is_truncated(&ends), cut > 0);
            }
        }
    }
}
