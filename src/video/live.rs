//! A live stream. It is reconnected when it stops, and its reader always gets the newest frame.

use std::convert::Infallible;
use std::io::Write;
use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use seggate_engine::pipeline::Frame;
use seggate_vision::Size;
use seggate_vision::error::{Code, Result};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::decoder::{Conversion, Decoder};
use super::ffmpeg::Ffmpeg;
use super::frames::Frames;
use super::pixels::PixelFormat;
use super::probe::DEFAULT_FRAME_RATE;
use super::process;
use super::stream_address::StreamAddress;
use super::version::Version;
use super::view::DEINTERLACE;

/// A stream that is silent for so long is connected anew. ffmpeg's own time-out takes several times its value.
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);
/// The first frame also waits for the handshake and for a key frame.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(20);
/// The least step between two frames' times, in seconds.
const MIN_FRAME_INTERVAL: f64 = 0.001;
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

pub struct Camera {
    pub ffmpeg: Ffmpeg,
    pub address: StreamAddress,
    /// How long the stream may be away before it is given up.
    pub longest_outage: Duration,
    /// Whether the user vouches for the camera, so that its certificate need not be verified.
    pub is_trusted: bool,
}

/// The latest frame, and when it arrived.
struct Latest {
    index: u64,
    time: f64,
    size: Size,
    arrived: Instant,
}

impl Camera {
    /// The frames never end but with an error. Those that are not taken in time are dropped.
    pub fn frames(self) -> Frames {
        let (sender, receiver) = watch::channel(None);
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let Err(error) = self.follow(&sender).await;
            sender.send_replace(Some(Err(error)));
        }));
        let stream = stream::unfold((receiver, task), |(mut receiver, task)| async {
            receiver.changed().await.ok()?;
            let frame = receiver.borrow_and_update().clone()?;
            Some((frame, (receiver, task)))
        });
        Frames { stream: stream.boxed(), warnings: Default::default() }
    }

    async fn follow(&self, newest: &watch::Sender<Option<Result<Frame>>>) -> Result<Infallible> {
        let Self { address, longest_outage, .. } = self;
        let version = self.ffmpeg.version().await?;
        let mut latest: Option<Latest> = None;
        let mut reported = None;
        loop {
            let decoder = self.connect(version, latest.as_ref().map(|latest| latest.size))?;
            let why = address.without_secrets(&self.read(decoder, newest, &mut latest).await?);
            // An address that has never worked is more likely misspelt than away.
            let Some(Latest { index, arrived, .. }) = latest else {
                let is_verified = address.uses_tls() && !self.is_trusted;
                let advice = if is_verified { "; --trust-cameras accepts a self-signed certificate" } else { "" };
                return Err(Code::StreamFailed.because(format!("the stream cannot be opened: {why}{advice}")));
            };
            if arrived.elapsed() >= *longest_outage {
                return Err(Code::StreamFailed
                    .because(format!("the stream has been away for {longest_outage:?} (--stream-wait): {why}")));
            }
            if reported.replace(index) != Some(index) {
                tracing::warn!(
                    "{address} has stopped ({why}); reconnecting for up to {longest_outage:?} (--stream-wait)"
                );
            }
            tokio::time::sleep(RECONNECT_DELAY).await;
        }
    }

    /// Reads one connection to its end, and says why it ended.
    async fn read(
        &self,
        mut decoder: Decoder,
        newest: &watch::Sender<Option<Result<Frame>>>,
        latest: &mut Option<Latest>,
    ) -> Result<String> {
        // Each connection counts its time from 0, so an offset adds the time that has passed since the stream began.
        let mut time_offset = None;
        let mut has_shrunk = false;
        loop {
            let wait = if time_offset.is_some() { FRAME_TIMEOUT } else { FIRST_FRAME_TIMEOUT };
            let Ok(next) = timeout(wait, decoder.next()).await else { return Ok("no frames arrive".into()) };
            let Some(frame) = next? else { break };
            if let Some(warning) = decoder.shrunk.as_ref().filter(|_| !has_shrunk) {
                tracing::warn!("{}: {}", self.address, warning.message);
                has_shrunk = true;
            }
            let offset = *time_offset.get_or_insert_with(|| {
                let resumed_at = latest.as_ref().map(|latest| latest.time + latest.arrived.elapsed().as_secs_f64());
                resumed_at.inspect(|_| tracing::info!("{} is back", self.address)).unwrap_or(0.0) - frame.time
            });
            let index = latest.as_ref().map_or(0, |latest| latest.index + 1);
            // A stream's own clock may step back once it has been set by the camera's.
            let time = latest.as_ref().map_or(0.0, |latest| latest.time + MIN_FRAME_INTERVAL).max(frame.time + offset);
            *latest = Some(Latest { index, time, size: frame.pixels.size(), arrived: Instant::now() });
            newest.send_replace(Some(Ok(Frame { index, time, ..frame })));
        }
        Ok(match timeout(FRAME_TIMEOUT, decoder.finish()).await {
            Ok(Ok((status, errors))) if !status.success() => {
                self.ffmpeg.check_end(status, &errors).map_or_else(|error| error.message, |()| errors.reason())
            }
            _ => "it has ended".into(),
        })
    }

    /// `canvas` is the size of the frames so far, which the new ones must keep.
    fn connect(&self, version: Version, canvas: Option<Size>) -> Result<Decoder> {
        // Anyone on the machine can read a program's arguments. So the address is in a playlist, on standard input.
        let (playlist, mut writer) = std::io::pipe().map_err(process::pipe_error)?;
        writer.write_all(self.playlist(version)?.as_bytes()).map_err(process::pipe_error)?;
        drop(writer);

        let mut command = self.ffmpeg.ffmpeg();
        // Where a playlist cannot ask for TCP, ffmpeg tries UDP first.
        let udp = if version.has_concat_options() { "" } else { ",udp" };
        command.stdin(playlist).args(["-protocol_whitelist", &format!("pipe,rtsp,rtsps,rtp,tcp,tls{udp}")]);
        command.args(["-f", "concat", "-safe", "0", "-auto_convert", "0"]);
        // A short look at the stream, and a single thread, both bring the first frame sooner.
        command.args(["-analyzeduration", "1", "-fpsprobesize", "0", "-threads", "1"]);
        command.args(["-max_pixels", &self.ffmpeg.pixel_limit().to_string(), "-i", "pipe:0", "-map", "0:v:0"]);
        let (filters, format) = (vec![DEINTERLACE.into()], PixelFormat { allows_yuv: true, ..Default::default() });
        let conversion = Conversion { filters, format, canvas, frame_rate: DEFAULT_FRAME_RATE };
        Decoder::start(&self.ffmpeg, command, version, conversion)
    }

    fn playlist(&self, version: Version) -> Result<String> {
        let quoted = self.address.with_secrets()?.replace('\'', r"'\''");
        let mut playlist = format!("ffconcat version 1.0\nfile '{quoted}'\n");
        if version.has_concat_options() {
            playlist += "option rtsp_transport tcp\noption allowed_media_types video\noption analyzeduration 500000\n";
            // Where a child outlives a killed parent, this time-out in microseconds ends it on a frozen stream.
            playlist += &format!("option timeout {}\n", FIRST_FRAME_TIMEOUT.as_micros());
        }
        if self.address.uses_tls() && version.verifies_cameras() {
            playlist += &format!("option tls_verify {}\n", u8::from(!self.is_trusted));
        } else if self.address.uses_tls() && !self.is_trusted {
            return Err(Code::StreamFailed.because(
                "before version 9, ffmpeg accepts any certificate, and would send the password to an impostor; \
                use ffmpeg 9 (--ffmpeg), or give --trust-cameras if you trust the network",
            ));
        }
        Ok(playlist)
    }
}
