//! This gateway's jobs: those that it has accepted, and those that it has taken over from a gateway that is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use seggate_engine::pipeline::busy;
use seggate_engine::tasks;
use seggate_vision::error::{Code, Result};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::attempt::{Attempt, Site};
use super::lease::{HEARTBEAT, LAPSE, Lease, Standing, Vigil};
use super::order::{Order, Owner};
use super::record::{Record, State};
use super::room::Room;
use super::store::{JobStore, OpenJob};
use super::work::Workshop;
use crate::events::Events;
use crate::storage::{Draft, Outputs, Spooled, answered_by};

/// So often the store is asked which gateway has which job.
const LOOK_INTERVAL: Duration = Duration::from_secs(2);
const LONGEST_SWEEP_INTERVAL: Duration = Duration::from_secs(300);
/// A job that this gateway cannot run, as for want of its model, is left for so long to one that can. Then it fails.
const WAIT_FOR_ANOTHER_GATEWAY: Duration = Duration::from_secs(300);
/// So many records are read at once for a list of jobs.
const READS_AT_ONCE: usize = 16;

pub struct JobLimits {
    pub max_age: Duration,
    pub max_bytes: u64,
}

pub struct Jobs {
    site: Arc<Site>,
    /// This process's name in leases.
    holder: Uuid,
    held: Mutex<HashMap<Uuid, Attempt>>,
    vigil: Mutex<Vigil>,
    tasks: TaskTracker,
}

impl Jobs {
    pub fn start(
        workshop: Workshop,
        outputs: Outputs,
        events: Arc<Events>,
        limits: JobLimits,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let store = JobStore { outputs, max_age: limits.max_age };
        let jobs = Arc::new(Self {
            site: Arc::new(Site { workshop, store, events, room: Room::new(limits.max_bytes), stopping }),
            holder: Uuid::new_v4(),
            held: Mutex::default(),
            vigil: Mutex::default(),
            tasks: TaskTracker::new(),
        });
        tasks::repeat(&jobs, LOOK_INTERVAL, async |jobs| {
            if let Ok(Err(why)) = timeout(LAPSE, jobs.look_at_leases()).await {
                tracing::debug!("the open jobs cannot be listed: {why}");
            }
        });
        let sweep_interval = (limits.max_age / 2).clamp(LOOK_INTERVAL / 2, LONGEST_SWEEP_INTERVAL);
        tasks::repeat(&jobs, sweep_interval, async |jobs| jobs.site.room.sweep(&jobs.site.store).await);
        jobs
    }

    /// How many of this gateway's jobs are in this state.
    pub fn count(&self, state: State) -> usize {
        count(&self.held.lock(), state)
    }

    pub fn check_queue(&self) -> Result<()> {
        self.check_length(&self.held.lock())
    }

    fn check_length(&self, held: &HashMap<Uuid, Attempt>) -> Result<()> {
        let max_waiting = self.site.workshop.tools.segmenter.limits.max_queue();
        if held.is_empty() || count(held, State::Queued) < max_waiting {
            return Ok(());
        }
        Err(busy(&format!("{max_waiting} jobs are already waiting (--max-queue)")))
    }

    /// Gives the new job's id once all of it is in the store. The job then goes on without the caller.
    ///
    /// `counted` is whatever counts the `upload` in the temporary folder, and is dropped with it.
    pub async fn submit(
        self: &Arc<Self>,
        order: Order,
        upload: Option<Spooled>,
        counted: impl Send + 'static,
    ) -> Result<Uuid> {
        let attempt = Attempt::new(Uuid::new_v4(), order, Lease::first(self.holder), 0);
        let (id, (accept, accepted)) = (attempt.id, oneshot::channel());
        self.hold(attempt, async move |jobs: Arc<Self>, attempt: Attempt| {
            let stored = jobs.store_new(&attempt, upload).await;
            drop(counted);
            let is_stored = stored.is_ok();
            // Nobody knows the id of a job whose client has left.
            if accept.send(stored).is_ok() && is_stored {
                attempt.run(&jobs.site).await;
            } else {
                _ = timeout(HEARTBEAT, jobs.site.store.remove(id, Some(&attempt.order.ticket))).await;
            }
        })?;
        accepted.await.map_err(|_| busy("it is stopping"))?.map(|()| id)
    }

    async fn store_new(&self, attempt: &Attempt, upload: Option<Spooled>) -> Result<()> {
        let upload = upload.as_ref().map(Spooled::path);
        let length = upload.map_or(Ok(0), |path| path.metadata().map(|file| file.len()));
        let (Attempt { id, order, lease, .. }, length) = (attempt, length.map_err(Outputs::unwritable)?);
        let begin = async {
            self.site.room.promise(&self.site.store, length).await?;
            self.site.store.enter(*id, &order.ticket).await
        };
        self.within_deadline(begin).await?;
        // A long upload may take longer than the deadline, for as long as its bytes move.
        if let Some(upload) = upload {
            Draft::copy(upload, &self.site.store.input(*id)?).await.map_err(Outputs::unwritable)?;
        }
        self.within_deadline(self.site.store.publish(*id, order, *lease)).await
    }

    pub async fn record(&self, id: Uuid) -> Result<Record> {
        self.within_deadline(self.site.store.record(id)).await
    }

    /// Up to `count` of the owner's jobs, newest first. They begin `after` the job with this id, if one is given.
    pub async fn list(&self, owner: &Owner, after: Option<Uuid>, count: usize) -> Result<Vec<(Uuid, Record)>> {
        let list = async {
            let ids = self.site.store.jobs_of(owner).await?;
            let unknown = || Code::JobNotFound.because("after must be the id of one of your jobs");
            let place_after = |after| ids.iter().position(|&id| id == after).map(|place| place + 1).ok_or_else(unknown);
            let first = after.map_or(Ok(0), place_after)?;
            let read = async |id| match self.site.store.record(id).await {
                Err(why) if why.code == Code::JobNotFound => Ok(None),
                record => record.map(|record| Some((id, record))),
            };
            let records = stream::iter(ids.into_iter().skip(first)).map(read).buffered(READS_AT_ONCE);
            records.try_filter_map(async |job| Ok(job)).take(count).try_collect().await
        };
        self.within_deadline(list).await
    }

    /// A job on another gateway stops when that one next looks at the leases.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        self.within_deadline(self.site.store.delete(id)).await?;
        self.held.lock().remove(&id).inspect(|attempt| attempt.lost.cancel());
        Ok(())
    }

    /// Waits until each job has been handed back.
    pub async fn finish(&self) {
        self.tasks.close();
        _ = timeout(HEARTBEAT, self.tasks.wait()).await;
    }

    async fn within_deadline<T>(&self, call: impl Future<Output = Result<T>>) -> Result<T> {
        answered_by(Instant::now() + self.site.workshop.tools.segmenter.limits.deadline, call).await
    }

    /// Counts the job as this gateway's while `work` runs. Fails if the queue is full.
    fn hold<Work>(self: &Arc<Self>, attempt: Attempt, work: impl FnOnce(Arc<Self>, Attempt) -> Work) -> Result<()>
    where
        Work: Future<Output = ()> + Send + 'static,
    {
        let mut held = self.held.lock();
        self.check_length(&held)?;
        held.insert(attempt.id, attempt.clone());
        let (jobs, id, work) = (Arc::clone(self), attempt.id, work(Arc::clone(self), attempt));
        self.site.workshop.tools.segmenter.spawn(self.tasks.track_future(async move {
            work.await;
            jobs.held.lock().remove(&id);
        }));
        Ok(())
    }

    /// Stops the jobs that are no longer this gateway's, and takes over those that are nobody's.
    async fn look_at_leases(self: &Arc<Self>) -> Result<()> {
        // A lease that is written after the listing has begun may be missing from it.
        let leased: Vec<Attempt> = self.held.lock().values().filter(|own| own.has_begun()).cloned().collect();
        let open = self.site.store.open_jobs().await?;
        for own in leased.iter().filter(|own| !open.get(&own.id).is_some_and(|job| job.is_held_under(own.lease))) {
            own.lost.cancel();
        }
        let lease_of = |(&id, job): (&Uuid, &OpenJob)| {
            job.lease.filter(|_| job.has_order).map(|(lease, written)| (id, lease, written))
        };
        let mut leases: Vec<_> = open.iter().filter_map(lease_of).collect();
        leases.sort_by_key(|&(.., written)| written);
        self.vigil.lock().look(leases.iter().copied());
        for (id, lease, _) in leases {
            let silence = self.vigil.lock().silence(id);
            let is_free = (lease.holder.is_none() || silence >= LAPSE) && !self.held.lock().contains_key(&id);
            if is_free && !self.site.stopping.is_cancelled() && self.check_queue().is_ok() {
                self.take_over(id, lease, silence).await?;
            }
        }
        self.site.store.finish_closing(&open).await
    }

    async fn take_over(self: &Arc<Self>, id: Uuid, lease: Lease, silence: Duration) -> Result<()> {
        let (order, standing) = tokio::try_join!(self.site.store.order(id), self.site.store.standing(id, lease))?;
        let Some(order) = order else { return Ok(()) };
        if self.site.store.has_ended(id).await? {
            return self.site.store.tidy(id, &order.ticket).await;
        }
        if order.options(&self.site.workshop.tools.segmenter.catalog).is_err() && silence < WAIT_FOR_ANOTHER_GATEWAY {
            return Ok(());
        }
        let Standing { crashes, record } = standing.unwrap_or_default();
        let crashes = crashes.saturating_add((record.state == State::Running).into());
        tracing::info!(request_id = order.request_id, crashes, "a job is taken over");
        let attempt = Attempt::new(id, order, lease.next(Some(self.holder)), crashes);
        self.hold(attempt, async |jobs: Arc<Self>, attempt: Attempt| {
            if attempt.renew(&jobs.site).await.is_ok() {
                attempt.run(&jobs.site).await;
            }
        })
    }
}

fn count(held: &HashMap<Uuid, Attempt>, state: State) -> usize {
    held.values().filter(|attempt| attempt.progress.now().state == state).count()
}
