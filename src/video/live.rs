//! A live stream. It is reconnected when it stops, and its reader always gets the newest frame.

use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use futures_util::stream::{self, StreamExt};
use seggate_engine::pipeline::Frame;
use seggate_vision::Size;
use seggate_vision::error::{Code, Result};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::clock::Clock;
use super::connection::{Connection, FIRST_FRAME_TIMEOUT};
use super::ffmpeg::Ffmpeg;
use super::frames::Frames;
use super::link::{Link, LinkState};
use super::pauses::Pauses;
use super::stream_address::StreamAddress;

/// A stream that is silent for so long is connected anew. ffmpeg's own time-out takes several times its value.
const FRAME_TIMEOUT: Duration = Duration::from_secs(5);
/// The pause before a new attempt doubles from the first of these to the second.
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct Camera {
    pub ffmpeg: Ffmpeg,
    pub address: StreamAddress,
    /// How long the stream may be away before it is given up. With `None` it is retried for ever, also if it has never
    /// worked, and only an error that no retry can mend ends it.
    pub longest_outage: Option<Duration>,
    /// Whether the user vouches for the camera, so that its certificate need not be verified.
    pub is_trusted: bool,
}

/// Reads a camera over one connection after another.
struct Reception {
    camera: Camera,
    /// The `outages` of these frames count only the broken connections.
    newest: watch::Sender<Option<Result<Frame>>>,
    link: watch::Sender<Link>,
    clock: Clock,
    broken_connections: u64,
    /// The size of all frames, and when the first and the latest one arrived.
    canvas: Option<Size>,
    first_arrival: Option<Instant>,
    latest_arrival: Option<Instant>,
}

impl Camera {
    /// The default of `predict --stream-wait`, and the Python package's only value.
    pub const DEFAULT_LONGEST_OUTAGE: Duration = Duration::from_secs(3600);

    /// The frames never end but with an error. Those that are not taken in time are dropped.
    pub fn frames(self) -> (Frames, watch::Receiver<Link>) {
        let ((newest, frames), (link, link_receiver)) = (watch::channel(None), watch::channel(Link::default()));
        let mut reception = Reception {
            camera: self,
            newest,
            link,
            clock: Clock::default(),
            broken_connections: 0,
            canvas: None,
            first_arrival: None,
            latest_arrival: None,
        };
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let Err(error) = reception.follow().await;
            reception.note_down(&error.message);
            reception.newest.send_replace(Some(Err(error)));
        }));
        let stream = stream::unfold((frames, Pauses::default(), task), |(mut frames, mut pauses, task)| async {
            frames.changed().await.ok()?;
            let frame = frames.borrow_and_update().clone()?;
            let frame = frame.map(|frame| Frame { outages: pauses.outages_before(frame.time, frame.outages), ..frame });
            Some((frame, (frames, pauses, task)))
        });
        (Frames { stream: stream.boxed(), warnings: Default::default() }, link_receiver)
    }
}

impl Reception {
    async fn follow(&mut self) -> Result<Infallible> {
        let Camera { ffmpeg, address, longest_outage, is_trusted } = self.camera.clone();
        let mut connection = None;
        let mut delay = FIRST_RETRY_DELAY;
        loop {
            let ended = match &connection {
                Some(connection) => self.read(connection).await,
                None => match ffmpeg.version().await {
                    Ok(version) => {
                        connection = Some(Connection::to(&address, is_trusted, version)?);
                        continue;
                    }
                    Err(error) => Err(error),
                },
            };
            let why = if longest_outage.is_some() { ended? } else { ended.unwrap_or_else(|error| error.message) };
            let mut why = address.without_secrets(&why);
            if self.latest_arrival.is_none() && address.uses_tls() && !is_trusted {
                why += "; --trust-cameras accepts a self-signed certificate";
            }
            self.check_patience(&why)?;
            if self.note_down(&why) {
                let limit = longest_outage.map(|limit| format!(" for up to {limit:?} (--stream-wait)"));
                let what = if self.latest_arrival.is_some() { "has stopped" } else { "cannot be opened" };
                tracing::warn!("{address} {what} ({why}); reconnecting{}", limit.unwrap_or_default());
                delay = FIRST_RETRY_DELAY;
            }
            tokio::time::sleep(delay).await;
            delay = (2 * delay).min(MAX_RETRY_DELAY);
        }
    }

    /// Fails if the stream, which is down for this reason, is to be given up.
    fn check_patience(&self, why: &str) -> Result<()> {
        let Some(limit) = self.camera.longest_outage else { return Ok(()) };
        let what = match self.latest_arrival {
            // An address that has never worked is more likely misspelt than away.
            None => "cannot be opened".into(),
            Some(arrival) if arrival.elapsed() >= limit => format!("has been away for {limit:?} (--stream-wait)"),
            Some(_) => return Ok(()),
        };
        Err(Code::StreamFailed.because(format!("the stream {what}: {why}")))
    }

    /// Gives whether an outage begins with this failure.
    fn note_down(&mut self, why: &str) -> bool {
        let is_new = self.link.borrow().state != LinkState::Down;
        self.link.send_modify(|link| (link.state, link.why) = (LinkState::Down, Some(why.into())));
        self.broken_connections += u64::from(is_new);
        is_new
    }

    /// Reads one connection to its end, and says why it ended.
    async fn read(&mut self, connection: &Connection) -> Result<String> {
        let mut decoder = connection.open(&self.camera.ffmpeg, self.canvas)?;
        self.clock.reconnect();
        let mut has_shrunk = false;
        loop {
            let wait = if decoder.frames > 0 { FRAME_TIMEOUT } else { FIRST_FRAME_TIMEOUT };
            let Ok(next) = timeout(wait, decoder.next()).await else { return Ok("no frames arrive".into()) };
            let Some(frame) = next? else { break };
            if let Some(warning) = decoder.shrunk.as_ref().filter(|_| !has_shrunk) {
                tracing::warn!("{}: {}", self.camera.address, warning.message);
                has_shrunk = true;
            }
            // MJPEG has no timestamps, and ffmpeg makes some up at 25 frames a second.
            self.publish(frame, decoder.stamp.filter(|_| !self.camera.address.is_mjpeg()));
        }
        Ok(match timeout(FRAME_TIMEOUT, decoder.finish()).await {
            Ok(Ok((status, errors))) if !status.success() => match self.camera.ffmpeg.check_end(status, &errors) {
                Err(error) => error.message,
                Ok(()) if errors.is_unknown_format => "the reply is no MJPEG stream".into(),
                Ok(()) => errors.reason(),
            },
            _ => "it has ended".into(),
        })
    }

    /// Gives a frame that has just arrived its number and its time, and makes it the newest.
    fn publish(&mut self, frame: Frame, stamp: Option<f64>) {
        let now = Instant::now();
        let time = self.clock.time(stamp, (now - *self.first_arrival.get_or_insert(now)).as_secs_f64());
        (self.canvas, self.latest_arrival) = (Some(frame.pixels.size()), Some(now));
        let index = self.link.borrow().arrived;
        let link =
            Link { state: LinkState::Live, why: None, arrived: index + 1, latest: Some((time, SystemTime::now())) };
        if self.link.send_replace(link).state == LinkState::Down {
            tracing::info!("{} is back", self.camera.address);
        }
        self.newest.send_replace(Some(Ok(Frame { index, time, outages: self.broken_connections, ..frame })));
    }
}
