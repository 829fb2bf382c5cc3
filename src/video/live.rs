//! A live stream. It is reconnected when it stops, and its reader always gets the newest frame.

use std::time::Duration;

use futures_util::stream::{self, StreamExt};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::clip::DEFAULT_FRAME_RATE;
use super::decoder::{Decoder, Frame, Frames, Stalled};
use super::ffmpeg::Ffmpeg;
use super::stream_address::StreamAddress;
use crate::error::{Code, Error, Result};
use crate::vision::Size;

/// A stream that is silent for so long is connected anew. ffmpeg's own time-out takes several times its value.
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);
/// The first frame also waits for the handshake and for a key frame.
const FIRST_FRAME_TIMEOUT: Duration = Duration::from_secs(20);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);

pub struct Camera {
    pub ffmpeg: Ffmpeg,
    pub address: StreamAddress,
    /// How long it may be away before it is given up.
    pub longest_outage: Duration,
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
            let error = self.follow(&sender).await;
            sender.send_replace(Some(Err(error)));
        }));
        let stream = stream::unfold((receiver, task), |(mut receiver, task)| async {
            receiver.changed().await.ok()?;
            let frame = receiver.borrow_and_update().clone()?;
            Some((frame, (receiver, task)))
        });
        Frames { stream: stream.boxed(), warnings: Default::default() }
    }

    async fn follow(&self, newest: &watch::Sender<Option<Result<Frame>>>) -> Error {
        let Self { address, longest_outage, .. } = self;
        let mut latest = None;
        let mut reported = None;
        loop {
            let why = match self.connect_and_read(newest, &mut latest).await {
                Ok(why) => address.without_secrets(&why),
                Err(error) => return error,
            };
            // An address that has never worked is more likely misspelt than away.
            let Some(Latest { index, arrived, .. }) = latest else {
                return Code::StreamFailed.because(format!("the stream cannot be opened: {why}"));
            };
            if arrived.elapsed() >= *longest_outage {
                return Code::StreamFailed
                    .because(format!("the stream has been away for {longest_outage:?} (--stream-wait): {why}"));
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
    async fn connect_and_read(
        &self,
        newest: &watch::Sender<Option<Result<Frame>>>,
        latest: &mut Option<Latest>,
    ) -> Result<String> {
        let mut decoder = self.connect(latest.as_ref().map(|latest| latest.size))?;
        // Each connection counts its time from 0, so it is moved to where the clock has got to meanwhile.
        let mut time_offset = None;
        loop {
            let frame =
                match decoder.next(if time_offset.is_some() { FRAME_TIMEOUT } else { FIRST_FRAME_TIMEOUT }).await {
                    Ok(Some(frame)) => frame,
                    Ok(None) => break,
                    Err(Stalled) => return Ok("no frames arrive".into()),
                };
            let offset = *time_offset.get_or_insert_with(|| {
                let resumed_at = latest.as_ref().map(|latest| latest.time + latest.arrived.elapsed().as_secs_f64());
                resumed_at.inspect(|_| tracing::info!("{} is back", self.address)).unwrap_or(0.0) - frame.time
            });
            let index = latest.as_ref().map_or(0, |latest| latest.index + 1);
            let time = frame.time + offset;
            *latest = Some(Latest { index, time, size: frame.picture.size(), arrived: Instant::now() });
            newest.send_replace(Some(Ok(Frame { index, time, ..frame })));
        }
        Ok(match timeout(FRAME_TIMEOUT, decoder.finish()).await {
            Ok(Ok((false, errors))) => errors.reason(),
            _ => "it has ended".into(),
        })
    }

    /// `size` is that of the frames so far, which the new ones must keep.
    fn connect(&self, size: Option<Size>) -> Result<Decoder> {
        let mut command = self.ffmpeg.ffmpeg();
        command.args(["-protocol_whitelist", "rtsp,rtsps,rtp,tcp,tls", "-rtsp_transport", "tcp"]);
        // A short look at the stream, and a single thread, both bring the first frame sooner.
        command.args(["-allowed_media_types", "video", "-analyzeduration", "500000", "-threads", "1"]);
        command.args(["-max_pixels", &self.ffmpeg.pixel_limit(), "-i", &self.address.with_secrets()?, "-map", "0:v:0"]);
        let filter = size.map_or("null".into(), |Size { width, height }| format!("scale={width}:{height}"));
        Decoder::start(command, &filter, DEFAULT_FRAME_RATE)
    }
}
