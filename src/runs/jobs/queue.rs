//! This gateway's jobs: one runs, a bounded number wait, and each keeps its record current.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_engine::pipeline::{Segmenter, busy};
use seggate_engine::tasks;
use seggate_vision::error::Result;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use uuid::Uuid;

use super::records::{PRESUMED_DEAD, Record, Records, State, gateway_is_gone};
use crate::storage::{ExpiringResults, Outputs};

/// The delay before a changed record is written, and the heartbeat interval.
const AFTER_CHANGE: Duration = Duration::from_millis(500);
const HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Jobs {
    segmenter: Arc<Segmenter>,
    records: Arc<Records>,
    turn: Arc<Semaphore>,
    max_waiting: usize,
    /// Each job that waits or runs here, with what cancels it.
    own: Mutex<HashMap<Uuid, CancellationToken>>,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

/// A job's record as its work changes it.
#[derive(Clone, Default)]
pub struct Progress(pub(super) Arc<Mutex<Record>>);

impl Progress {
    fn now(&self) -> Record {
        self.0.lock().clone()
    }
}

impl Jobs {
    pub fn new(
        segmenter: &Arc<Segmenter>,
        outputs: Outputs,
        uploads: &ExpiringResults,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        let records = Arc::new(Records { outputs, max_age: uploads.max_age });
        tasks::repeat(&records, uploads.listing_interval(), async |records| records.expire().await);
        Arc::new(Self {
            segmenter: Arc::clone(segmenter),
            records,
            turn: Arc::new(Semaphore::new(1)),
            max_waiting: segmenter.limits.max_queue(),
            own: Mutex::default(),
            tasks: TaskTracker::new(),
            stopping,
        })
    }

    pub fn check_room(&self) -> Result<()> {
        self.check_count(self.own.lock().len())
    }

    fn check_count(&self, jobs: usize) -> Result<()> {
        if jobs <= self.max_waiting {
            Ok(())
        } else {
            Err(busy(&format!("{} jobs are already waiting (--max-queue)", self.max_waiting)))
        }
    }

    /// Gives the new job's id, once its record is stored. The job then goes on without the caller.
    pub async fn submit<Work>(self: &Arc<Self>, work: impl FnOnce(Progress) -> Work) -> Result<Uuid>
    where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        let (id, deleted, progress) = (Uuid::new_v4(), CancellationToken::new(), Progress::default());
        {
            let mut own = self.own.lock();
            self.check_count(own.len())?;
            own.insert(id, deleted.clone());
        }
        let (jobs, work) = (Arc::clone(self), work(progress.clone()));
        let (sender, stored) = tokio::sync::oneshot::channel();
        self.segmenter.spawn(self.tasks.track_future(async move {
            let first = jobs.records.write(id, Record::default()).await;
            let is_accepted = first.is_ok();
            if sender.send(first).is_ok() && is_accepted {
                jobs.run(id, work, progress, deleted).await;
            }
            jobs.own.lock().remove(&id);
        }));
        stored.await.map_err(|_| gateway_is_gone())?.map(|()| id)
    }

    pub async fn record(&self, id: Uuid) -> Result<Record> {
        self.records.read(id).await
    }

    /// A job on another gateway stops when that one next writes its record.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        self.records.read(id).await?;
        self.records.delete(id).await?;
        self.own.lock().remove(&id).inspect(|deleted| deleted.cancel());
        Ok(())
    }

    /// Waits until each job has recorded that the gateway is stopping.
    pub async fn finish(&self) {
        self.tasks.close();
        _ = tokio::time::timeout(HEARTBEAT, self.tasks.wait()).await;
    }

    async fn run(
        &self,
        id: Uuid,
        work: impl Future<Output = Result<()>> + Send + 'static,
        progress: Progress,
        deleted: CancellationToken,
    ) {
        let (turn, shared) = (Arc::clone(&self.turn), progress.clone());
        // As a task of its own, the work can block without holding up the heartbeat.
        let mut task = AbortOnDropHandle::new(tokio::spawn(async move {
            let _turn = turn.acquire_owned().await;
            shared.0.lock().state = State::Running;
            work.await
        }));
        let ended = self.watch(id, &progress, &deleted, async { (&mut task).await.map_err(tasks::stopped)? }).await;
        if !task.is_finished() {
            task.abort();
            _ = task.await;
        }
        let record = progress.now();
        let record = match &ended {
            Ok(()) => Record { state: State::Done, total: Some(record.done), ..record },
            Err(why) => record.failed(why),
        };
        tracing::info!(code = ended.err().map(|why| <&str>::from(why.code)), "job ended");
        let store_last = async {
            self.records.write(id, record.clone()).await?;
            if self.records.is_deleted(id).await? { self.records.remove(id, &record).await } else { Ok(()) }
        };
        if let Err(why) = store_last.await {
            tracing::warn!("a job's end cannot be recorded: {why}");
        }
    }

    /// Keeps the record current until the work ends, or must be given up.
    async fn watch(
        &self,
        id: Uuid,
        progress: &Progress,
        deleted: &CancellationToken,
        work: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let mut work = pin!(work);
        let (mut written, mut written_at) = (Record::default(), Instant::now());
        loop {
            tokio::select! {
                ended = &mut work => return ended,
                () = self.stopping.cancelled() => return Err(gateway_is_gone()),
                () = deleted.cancelled() => return Err(gateway_is_gone()),
                () = sleep(AFTER_CHANGE) => {}
            }
            let (record, started) = (progress.now(), Instant::now());
            if record == written && written_at.elapsed() < HEARTBEAT {
                continue;
            }
            written = record.clone();
            let renewed = async {
                self.records.write(id, record).await?;
                self.records.is_deleted(id).await
            }
            .await;
            // Once others may have reported it as failed, it must not come back to life.
            if renewed == Ok(true) || written_at.elapsed() > PRESUMED_DEAD {
                return Err(gateway_is_gone());
            }
            if renewed.is_ok() {
                written_at = started;
            }
        }
    }
}
