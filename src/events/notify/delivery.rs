//! Takes one log's events to one receiver, each after the one before has been acknowledged.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::mqtt::Connection;
use super::receiver::Receiver;
use super::webhook::Refusal;
use crate::events::event::Event;
use crate::events::log::{Cursor, Follower, Log};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// An event that is refused so many times is left out, so that the later ones arrive.
const MAX_REFUSALS: u32 = 3;
const WARNING_INTERVAL: Duration = Duration::from_secs(300);
/// An idle connection sends no pings, so it is closed before MQTT's keep-alive of a minute runs out.
const MAX_IDLE: Duration = Duration::from_secs(45);

pub struct ReceiverState {
    pub label: String,
    pub backlog: u64,
    pub failures: u64,
    pub lost: u64,
}

pub struct Delivery {
    log: Arc<Log>,
    receiver: Arc<Receiver>,
    cursor: Cursor,
    /// The number of the last event that the receiver is done with.
    done: AtomicU64,
}

impl Delivery {
    /// A receiver that the log does not know yet gets the events from now on. This blocks.
    pub fn begin(log: &Arc<Log>, receiver: &Arc<Receiver>) -> io::Result<Option<Self>> {
        if let Some(cursor) = log.cursor(&receiver.cursor_name).filter(|cursor| !cursor.exists()) {
            cursor.save(log.last_number())?;
        }
        Self::resume(log, receiver)
    }

    /// Gives `None` for a receiver that the log does not know. This blocks.
    pub fn resume(log: &Arc<Log>, receiver: &Arc<Receiver>) -> io::Result<Option<Self>> {
        let Some(cursor) = log.cursor(&receiver.cursor_name).filter(Cursor::exists) else { return Ok(None) };
        let done = cursor.load().map_or_else(|| log.number_before_oldest(), Ok)?;
        Ok(Some(Self { log: Arc::clone(log), receiver: Arc::clone(receiver), cursor, done: done.into() }))
    }

    pub fn state(&self) -> ReceiverState {
        let Receiver { label, failures, lost, .. } = &*self.receiver;
        let (failures, lost) = (failures.load(Relaxed), lost.load(Relaxed));
        ReceiverState { label: label.clone(), backlog: self.backlog(), failures, lost }
    }

    fn backlog(&self) -> u64 {
        self.log.last_number().saturating_sub(self.done.load(Relaxed))
    }

    /// Once the log `has_ended`, this ends as soon as the backlog is gone.
    pub async fn run(&self, has_ended: &CancellationToken) {
        let mut follower = Follower::new(Arc::clone(&self.log), self.done.load(Relaxed));
        let mut connection = Connection::default();
        while !has_ended.is_cancelled() || self.backlog() > 0 {
            let batch = tokio::select! {
                batch = timeout(MAX_IDLE, follower.next()) => batch,
                () = has_ended.cancelled(), if self.backlog() == 0 => continue,
            };
            match batch {
                Ok(Ok(batch)) => {
                    for event in batch {
                        self.pass_over(event.number - 1).await;
                        self.deliver(&mut connection, &event).await;
                        self.advance(event.number).await;
                    }
                    self.pass_over(follower.position()).await;
                }
                Ok(Err(cause)) => {
                    tracing::warn!(receiver = self.receiver.label, "the log of events cannot be read: {cause}");
                    sleep(LONGEST_PAUSE).await;
                }
                Err(_) => connection.close().await,
            }
        }
        connection.close().await;
    }

    /// Tries until the receiver has taken the event, or has refused it for good.
    async fn deliver(&self, connection: &mut Connection, event: &Event) {
        let receiver = &self.receiver.label;
        let (mut pause, mut refusals, mut warned_at) = (FIRST_PAUSE, 0, None::<Instant>);
        while let Err(why) = self.receiver.send(connection, event).await {
            self.receiver.failures.fetch_add(1, Relaxed);
            refusals += u32::from(why.is::<Refusal>());
            if refusals == MAX_REFUSALS {
                self.receiver.lost.fetch_add(1, Relaxed);
                tracing::error!(receiver, event = event.id, "an event is left out for a receiver: {why}");
                return;
            }
            if warned_at.is_none_or(|at| at.elapsed() >= WARNING_INTERVAL) {
                tracing::warn!(receiver, waiting = self.backlog(), "events cannot be delivered yet: {why:#}");
                warned_at = Some(Instant::now());
            }
            sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
        if warned_at.is_some() {
            tracing::info!(receiver, "events are delivered again");
        }
    }

    /// Gives up on the events up to `number` that the receiver has not had, because the log no longer has them.
    async fn pass_over(&self, number: u64) {
        let missed = number.saturating_sub(self.done.load(Relaxed));
        if missed > 0 {
            self.receiver.lost.fetch_add(missed, Relaxed);
            let receiver = &self.receiver.label;
            tracing::error!(receiver, "{missed} events expired (--event-ttl) or were lost before a receiver had them");
            self.advance(number).await;
        }
    }

    /// A cursor that cannot be saved only makes for repeats after a restart.
    async fn advance(&self, number: u64) {
        let cursor = self.cursor.clone();
        if let Ok(Err(cause)) = tokio::task::spawn_blocking(move || cursor.save(number)).await {
            tracing::debug!(receiver = self.receiver.label, "a receiver's place in the log cannot be saved: {cause}");
        }
        self.done.store(number, Relaxed);
    }
}
