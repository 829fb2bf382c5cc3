//! One connection to a camera: the run of ffmpeg that reads it.

use std::io::Write;
use std::time::Duration;

use seggate_vision::Size;
use seggate_vision::error::{Code, Result};

use super::decoder::{Conversion, Decoder};
use super::ffmpeg::Ffmpeg;
use super::pixels::PixelFormat;
use super::probe::DEFAULT_FRAME_RATE;
use super::process;
use super::stream_address::StreamAddress;
use super::version::Version;
use super::view::DEINTERLACE;

/// The first frame also waits for the handshake and for a key frame.
pub(super) const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(20);

/// All that ffmpeg is told of a camera. The type has no `Debug`, because it holds the password.
pub(super) struct Connection {
    version: Version,
    /// Anyone on the machine can read a program's arguments. So the address is in a playlist, on standard input.
    playlist: String,
    /// With only these protocols and formats, no reply can lead ffmpeg to a file, or to the addresses in a playlist.
    protocols: &'static str,
    formats: &'static str,
}

impl Connection {
    /// No retry can mend an error of this function.
    pub fn to(address: &StreamAddress, is_trusted: bool, version: Version) -> Result<Self> {
        let quoted = address.with_secrets()?.replace('\'', r"'\''");
        let mut playlist = format!("ffconcat version 1.0\nfile '{quoted}'\n");
        // Where a playlist cannot have options, ffmpeg tries UDP first, and then TCP.
        if version.has_concat_options() {
            playlist += if address.is_mjpeg() {
                "option analyzeduration 1\noption fpsprobesize 0\n"
            } else {
                "option rtsp_transport tcp+udp\noption rtsp_flags prefer_tcp\n\
                option allowed_media_types video\noption analyzeduration 500000\n"
            };
            // Where a child outlives a killed parent, this time-out in microseconds ends it on a frozen stream.
            playlist += &format!("option timeout {}\n", FIRST_FRAME_TIMEOUT.as_micros());
        }
        if address.uses_tls() && version.verifies_cameras() {
            playlist += &format!("option tls_verify {}\n", u8::from(!is_trusted));
        } else if address.uses_tls() && !is_trusted {
            return Err(Code::StreamFailed.because(
                "before version 9, ffmpeg accepts any certificate, and would send the password to an impostor; \
                use ffmpeg 9 (--ffmpeg), or give --trust-cameras if you trust the network",
            ));
        }
        let (protocols, formats) = match (address.is_mjpeg(), address.uses_tls()) {
            (true, true) => ("pipe,https,tcp,tls", "concat,mpjpeg"),
            (true, false) => ("pipe,http,tcp", "concat,mpjpeg"),
            (false, true) => ("pipe,rtsp,rtsps,rtp,tcp,tls", "concat,rtsp,mpegts"),
            (false, false) => ("pipe,rtsp,rtp,tcp,udp", "concat,rtsp,mpegts"),
        };
        Ok(Self { version, playlist, protocols, formats })
    }

    /// `canvas` is the size of the frames so far, which the new ones must keep.
    pub fn open(&self, ffmpeg: &Ffmpeg, canvas: Option<Size>) -> Result<Decoder> {
        let (playlist, mut writer) = std::io::pipe().map_err(process::pipe_error)?;
        writer.write_all(self.playlist.as_bytes()).map_err(process::pipe_error)?;
        drop(writer);

        let mut command = ffmpeg.ffmpeg();
        // A proxy would be sent the password.
        command.env_remove("http_proxy").stdin(playlist);
        command.args(["-protocol_whitelist", self.protocols, "-format_whitelist", self.formats]);
        command.args(["-f", "concat", "-safe", "0", "-auto_convert", "0"]);
        // A short look at the stream, and a single thread, both bring the first frame sooner.
        command.args(["-analyzeduration", "1", "-fpsprobesize", "0", "-threads", "1"]);
        command.args(["-max_pixels", &ffmpeg.pixel_limit().to_string(), "-i", "pipe:0", "-map", "0:v:0"]);
        let (filters, format) = (vec![DEINTERLACE.into()], PixelFormat { allows_yuv: true, ..Default::default() });
        let conversion = Conversion { filters, format, canvas, frame_rate: DEFAULT_FRAME_RATE };
        Decoder::start(ffmpeg, command, self.version, conversion)
    }
}
