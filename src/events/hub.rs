//! The one place that events are published to and read from.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures_util::future::join_all;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use parking_lot::Mutex;
use seggate_engine::tasks::{self, blocking};
use seggate_vision::error::{Code, Result};
use serde_json::{Map, Value};
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::event::{Event, Published, Subject};
use super::log::{Follower, Log};
use super::notify::{Delivery, Receiver, ReceiverState};
use super::periods::{Periods, midnight};
use super::place::Place;
use super::totals::{RecentDays, Totals};
use crate::storage::Outputs;

/// So many events may wait for a disk that hangs. Further ones are lost.
const MAX_QUEUED: usize = 100_000;
/// So often the log is flushed to the disk, and a full disk is tried again.
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
/// So often old days are removed, and the logs of gateways that are gone are looked for.
const SWEEP_INTERVAL: Duration = Duration::from_secs(10);
/// So long such a log is delivered before the next sweep, so that a receiver that is away holds up no expiry.
const ADOPTION_TURN: Duration = Duration::from_secs(300);
/// So long the receivers get at a stop.
const LAST_DELIVERIES: Duration = Duration::from_secs(3);
/// So many requests for totals read the log at once.
const MAX_SCANS: usize = 2;

/// It has no `Debug`, so that the receivers' passwords cannot reach a log.
pub struct EventSettings {
    /// The addresses of webhooks and MQTT brokers.
    pub notify: Vec<String>,
    pub max_age: Duration,
    pub has_cameras: bool,
}

pub struct Events {
    pub zone: TimeZone,
    max_age: Duration,
    /// The folder of all gateways' logs. With no camera and no receiver, nothing is stored.
    root: Option<PathBuf>,
    log: Arc<Log>,
    days: Mutex<RecentDays>,
    queue: mpsc::Sender<Published>,
    receivers: Vec<Arc<Receiver>>,
    deliveries: Vec<Arc<Delivery>>,
    scans: Arc<Semaphore>,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Events {
    /// Fails if a receiver's address is wrong, or if the events cannot be kept in `outputs`.
    pub async fn open(outputs: &Outputs, settings: EventSettings) -> anyhow::Result<Arc<Self>> {
        let (outputs, (queue, queued)) = (outputs.clone(), mpsc::channel(MAX_QUEUED));
        let events = Arc::new(blocking(move || Self::load(&outputs, settings, queue)).await??);
        let has_ended = CancellationToken::new();
        for delivery in &events.deliveries {
            let (delivery, has_ended) = (Arc::clone(delivery), has_ended.clone());
            events.tasks.spawn(async move { delivery.run(&has_ended).await });
        }
        events.tasks.spawn(Arc::clone(&events).keep_appending(queued, has_ended));
        if events.root.is_some() {
            tasks::repeat(&events, SWEEP_INTERVAL, Self::sweep);
        }
        Ok(events)
    }

    fn load(outputs: &Outputs, settings: EventSettings, queue: mpsc::Sender<Published>) -> anyhow::Result<Self> {
        let EventSettings { notify, max_age, has_cameras } = settings;
        let receivers = Receiver::all(&notify)?;
        let root = (has_cameras || !receivers.is_empty()).then(|| Place::root(outputs, has_cameras)).transpose()?;
        let (zone, mut days, mut deliveries) = (TimeZone::system(), RecentDays::default(), Vec::new());
        let mut open_log = || -> anyhow::Result<Arc<Log>> {
            let log = Arc::new(Log::open(root.as_ref().map(|root| Place::take(root, has_cameras)).transpose()?)?);
            let today = zone.to_datetime(Timestamp::now()).date();
            let span = midnight(today, &zone)?..midnight(today.tomorrow()?.tomorrow()?, &zone)?;
            log.scan(None, span, |event| days.add(zone.to_datetime(event.at).date(), event))?;
            for receiver in &receivers {
                deliveries.extend(Delivery::begin(&log, receiver)?.map(Arc::new));
            }
            Ok(log)
        };
        let log =
            open_log().with_context(|| format!("cannot keep events in {:?}", root.clone().unwrap_or_default()))?;
        let (days, scans) = (Mutex::new(days), Arc::new(Semaphore::new(MAX_SCANS)));
        let (closing, tasks) = Default::default();
        Ok(Self { zone, max_age, root, log, days, queue, receivers, deliveries, scans, closing, tasks })
    }

    /// Never blocks and never fails. `fields` has `event`, and whatever else there is to say.
    pub fn publish(&self, subject: Subject, at: Timestamp, fields: Map<String, Value>) {
        if let Err(cause) = self.queue.try_send(Published { subject, at, fields }) {
            tracing::error!("an event is lost, because the log does not take it: {cause}");
        }
    }

    /// The totals of the local day so far.
    pub fn today(&self, camera: &str) -> Totals {
        self.days.lock().get(self.zone.to_datetime(Timestamp::now()).date(), camera)
    }

    /// A camera's totals over all the periods, and in each.
    pub async fn totals(&self, camera: String, periods: Arc<Periods>) -> Result<(Totals, Vec<Totals>)> {
        let (turn, log) = (Arc::clone(&self.scans).acquire_owned().await, Arc::clone(&self.log));
        let sums = blocking(move || {
            let (mut all, mut each) = (Totals::default(), vec![Totals::default(); periods.iter().count()]);
            let scanned = log.scan(Some(&camera), periods.span(), |event| {
                all.add(event);
                if let Some(totals) = periods.index_of(event.at).and_then(|index| each.get_mut(index)) {
                    totals.add(event);
                }
            });
            drop(turn);
            scanned.map(|()| (all, each))
        });
        sums.await?.map_err(|cause| Code::StorageFailed.because(format!("the events cannot be read: {cause}")))
    }

    /// Follows the events after the one with this number, or else those from now on.
    pub fn follow(&self, after: Option<u64>) -> Follower {
        Follower::new(Arc::clone(&self.log), after.unwrap_or(u64::MAX))
    }

    /// The number to follow from for the latest events, which are in memory.
    pub fn number_before_recent(&self) -> u64 {
        self.log.number_before_recent()
    }

    pub fn receiver_states(&self) -> Vec<ReceiverState> {
        self.deliveries.iter().map(|delivery| delivery.state()).collect()
    }

    /// How many events wait in memory, because the disk has refused them. A gateway that stores none gives `None`.
    pub fn unstored(&self) -> Option<usize> {
        self.root.as_ref().map(|_| self.log.unstored())
    }

    /// Stores what has been published, and gives the receivers a moment to take it.
    pub async fn close(&self) {
        self.closing.cancel();
        self.tasks.close();
        _ = timeout(LAST_DELIVERIES, self.tasks.wait()).await;
        for ReceiverState { label, backlog, .. } in self.receiver_states().iter().filter(|state| state.backlog > 0) {
            tracing::warn!(receiver = label, "{backlog} events wait in the log for the next gateway");
        }
        if let Some(count @ 1..) = self.unstored() {
            tracing::error!("{count} events could not be stored, and will be missing from the totals");
        }
    }

    async fn keep_appending(self: Arc<Self>, mut queued: mpsc::Receiver<Published>, has_ended: CancellationToken) {
        let _ends_deliveries = has_ended.drop_guard();
        let mut syncs = tokio::time::interval(SYNC_INTERVAL);
        syncs.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            let mut batch = Vec::new();
            let (should_sync, is_last) = tokio::select! {
                _ = queued.recv_many(&mut batch, MAX_QUEUED) => (false, false),
                _ = syncs.tick(), if self.root.is_some() => (true, false),
                () = self.closing.cancelled() => (true, true),
            };
            batch.extend(std::iter::from_fn(|| queued.try_recv().ok()).take(MAX_QUEUED));
            let events = Arc::clone(&self);
            _ = blocking(move || {
                events.log.append(batch, |event| events.count(event));
                if should_sync {
                    events.log.sync();
                }
            })
            .await;
            if is_last {
                return;
            }
        }
    }

    fn count(&self, event: &Event) {
        self.days.lock().add(self.zone.to_datetime(event.at).date(), event);
    }

    /// Removes old days, and delivers what gateways that are gone have left in their logs.
    async fn sweep(self: Arc<Self>) {
        let left = blocking(move || {
            self.log.expire(self.max_age, Timestamp::now());
            let mut deliveries = Vec::new();
            let places = self.root.iter().flat_map(|root| Place::abandoned(root));
            for log in places.filter_map(|place| Log::open(Some(place)).ok()).map(Arc::new) {
                log.expire(self.max_age, Timestamp::now());
                deliveries.extend(self.receivers.iter().filter_map(|receiver| Delivery::resume(&log, receiver).ok()?));
            }
            deliveries
        });
        let (deliveries, has_ended) = (left.await.unwrap_or_default(), CancellationToken::new());
        has_ended.cancel();
        _ = timeout(ADOPTION_TURN, join_all(deliveries.iter().map(|delivery| delivery.run(&has_ended)))).await;
    }
}
