//! One gateway's turn at one job: it runs the work, keeps its lease, and then ends the job or hands it back.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use seggate_engine::tasks;
use seggate_vision::error::{Code, Result};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::lease::{HEARTBEAT, Lease, Standing};
use super::order::Order;
use super::record::{Progress, Record, State};
use super::room::Room;
use super::store::JobStore;
use super::work::Workshop;
use crate::events::{Events, Subject};

/// The pause between two writes of one file. Some stores allow no more than one a second.
const PAUSE: Duration = Duration::from_secs(1);
/// A job that has outlasted more gateways than this may be what kills them.
const MAX_RERUNS: u32 = 3;

#[derive(Clone)]
pub struct Attempt {
    pub id: Uuid,
    pub order: Arc<Order>,
    pub lease: Lease,
    pub progress: Progress,
    /// Cancelled once the job has been deleted, or another gateway has it.
    pub lost: CancellationToken,
    crashes: u32,
    has_begun: Arc<AtomicBool>,
}

/// What all of a gateway's jobs share.
pub struct Site {
    pub workshop: Workshop,
    pub store: JobStore,
    pub events: Arc<Events>,
    pub room: Room,
    pub stopping: CancellationToken,
}

impl Attempt {
    pub fn new(id: Uuid, order: Order, lease: Lease, crashes: u32) -> Self {
        let (progress, lost, has_begun) = Default::default();
        Self { id, order: order.into(), lease, progress, lost, crashes, has_begun }
    }

    /// Whether the lease has been in the store.
    pub fn has_begun(&self) -> bool {
        self.has_begun.load(Ordering::Acquire)
    }

    pub async fn renew(&self, site: &Site) -> Result<()> {
        let standing = Standing { crashes: self.crashes, record: self.progress.now() };
        site.store.renew(self.id, self.lease, &standing).await
    }

    /// The lease must be in the store.
    pub async fn run(&self, site: &Arc<Site>) {
        self.has_begun.store(true, Ordering::Release);
        // A stop between the end's record and its event would lose the event, so a stop waits a moment for both.
        let ending = Mutex::new(());
        let stop = async {
            site.stopping.cancelled().await;
            _ = timeout(PAUSE, ending.lock()).await;
        };
        let is_stopping = tokio::select! {
            biased;
            () = self.lost.cancelled() => false,
            () = stop => true,
            () = self.work_and_end(site, &ending) => false,
            never = self.keep_lease(site) => match never {},
        };
        if is_stopping && let Err(why) = self.hand_back(site).await {
            tracing::warn!("a job cannot be handed back, and goes on once its lease has lapsed: {why}");
        }
        if let Err(why) = site.store.tidy(self.id, &self.order.ticket).await {
            tracing::warn!("a job's files cannot be removed: {why}");
        }
    }

    async fn work_and_end(&self, site: &Arc<Site>, ending: &Mutex<()>) {
        let worked = self.work(site).await;
        let _is_ending = ending.lock().await;
        let record = self.progress.now();
        let (record, outcome) = match &worked {
            Ok(()) => (Record { state: State::Done, total: Some(record.done), ..record }, "done"),
            Err(why) => (record.failed(why), "failed"),
        };
        // A full disk or an outage delays the end, and does not change it.
        let mut has_warned = false;
        loop {
            match self.end(site, record.clone()).await {
                Ok(true) => break,
                Ok(false) => return,
                Err(why) if !has_warned => tracing::warn!("a job's end cannot be recorded yet: {why}"),
                Err(_) => {}
            }
            has_warned = true;
            sleep(PAUSE).await;
        }
        self.progress.0.lock().state = record.state;
        let code = worked.err().map(|why| <&str>::from(why.code));
        tracing::info!(request_id = self.order.request_id, code, "job ended");
        site.workshop.count_job(outcome);
        self.announce(site, outcome, code);
    }

    /// The event has no more than the log line, since a job's file name and its error may hold an address with a secret.
    fn announce(&self, site: &Site, outcome: &str, code: Option<&str>) {
        let kind = format!("job_{outcome}");
        let fields = [("event", Some(&*kind)), ("request_id", Some(&*self.order.request_id)), ("code", code)];
        let fields = fields.into_iter().filter_map(|(name, text)| Some((name.into(), text?.into()))).collect();
        let job = Subject::Job { id: self.id, owner: self.order.ticket.owner.clone().map(String::from) };
        site.events.publish(job, Timestamp::now(), fields);
    }

    async fn work(&self, site: &Arc<Site>) -> Result<()> {
        if self.crashes > MAX_RERUNS {
            let why = format!("{} gateways have died while they ran this job, so it is not run again", self.crashes);
            return Err(Code::ShuttingDown.because(why));
        }
        let slot = site.workshop.tools.segmenter.background_slot().await?;
        // The lease says so before the work begins, so that even a job that kills its gateway at once is counted.
        self.progress.0.lock().state = State::Running;
        _ = self.renew(site).await;
        let (site, attempt) = (Arc::clone(site), self.clone());
        // As a task of its own, the work can block without holding up the heartbeat.
        let task = tokio::spawn(async move {
            let (input, results) =
                (site.store.input(attempt.id)?, site.store.results(attempt.id, site.room.max_bytes)?);
            let bytes = site.workshop.run(&attempt.order, input, slot, results, attempt.progress).await?;
            site.room.add(bytes).await;
            Ok(())
        });
        AbortOnDropHandle::new(task).await.map_err(tasks::stopped)?
    }

    /// Gives `false` if the job is no longer this gateway's to end.
    async fn end(&self, site: &Site, record: Record) -> Result<bool> {
        let (open, has_ended) = tokio::try_join!(site.store.open_job(self.id), site.store.has_ended(self.id))?;
        if has_ended || !open.is_held_under(self.lease) {
            return Ok(false);
        }
        if record.state == State::Failed {
            site.store.remove_results(self.id).await?;
        }
        site.store.end(self.id, &self.order.ticket, record).await.map(|()| true)
    }

    /// Writes the progress when it changes, and at each heartbeat.
    async fn keep_lease(&self, site: &Site) -> Infallible {
        let (mut written, mut written_at) = (self.progress.now(), Instant::now());
        loop {
            sleep(PAUSE).await;
            let (record, started) = (self.progress.now(), Instant::now());
            let is_due = record != written || written_at.elapsed() >= HEARTBEAT;
            if is_due && timeout(HEARTBEAT, self.renew(site)).await == Ok(Ok(())) {
                (written, written_at) = (record, started);
            }
        }
    }

    /// An orderly stop is not the job's fault, so it does not count towards [`MAX_RERUNS`].
    async fn hand_back(&self, site: &Site) -> Result<()> {
        let standing = Standing { crashes: self.crashes, record: Record::default() };
        site.store.renew(self.id, self.lease.next(None), &standing).await?;
        site.workshop.count_job("handed_back");
        Ok(())
    }
}
