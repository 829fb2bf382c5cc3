//! One picture's way through the stages.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

use super::admission::{Hold, Place};
use super::stages::Stages;
use super::watch::Watched;
use super::{Model, Options, Outcome, Pipeline, Profile, Source};
use crate::backend::Call;
use crate::error::{Code, Result};
use crate::tensor::Parameters;
use crate::vision::Header;

pub struct Job {
    pub pipeline: Arc<Pipeline>,
    pub model: Arc<Model>,
    pub options: Options,
    pub request_id: String,
    pub place: Place,
    /// Set once nobody waits for the result.
    pub abandoned: CancellationToken,
}

impl Job {
    pub async fn run(self, source: Source) -> Result<(Outcome, Hold)> {
        let (started, job) = (Instant::now(), Arc::new(self));
        let Pipeline { admission, limits, .. } = &*job.pipeline;
        // What is wrong with the request is said before it waits, and before what is wrong with the backend.
        let file = source.load(admission, &job.place, *limits).await?;
        let header = {
            let file = file.clone();
            job.on_worker(move || Header::read(&file)).await?
        };
        limits.check_pixels(header.size)?;
        let profile = job.profile().await?;
        let stages = Stages::new(&job, header, Arc::clone(&profile))?;

        let turn = Arc::new(admission.turn(&job.place).await?);
        let memory = admission.hold_work(&job.place, stages.memory_needed()).await?;
        let queue = started.elapsed();
        // A batch waits as long as it must, so there the clock starts now.
        let deadline = if limits.queue.is_some() { started } else { Instant::now() } + limits.deadline;

        let attempts = async {
            let error = match job.attempt(stages, file.clone(), &turn, memory, deadline).await {
                Err(error) if matches!(error.code, Code::BadBackendReply | Code::ModelNotFound) => error,
                finished => return finished,
            };
            // The backend may have swapped the model since it was last checked.
            job.model.check().await;
            let current = job.profile().await?;
            if current.description == profile.description {
                return Err(error);
            }
            let stages = Stages::new(&job, header, current)?;
            let memory = admission.hold_work(&job.place, stages.memory_needed()).await?;
            job.attempt(stages, file, &turn, memory, deadline).await
        };
        let (mut outcome, memory) = timeout_at(deadline, attempts).await.map_err(|_| limits.too_late())??;
        outcome.timings.queue = queue;
        Ok((outcome, memory))
    }

    async fn profile(&self) -> Result<Arc<Profile>> {
        self.model.profile(self.options.version.as_deref()).await
    }

    /// `turn` and `memory` travel with the work: a worker that is left to finish alone still counts.
    async fn attempt(
        &self,
        stages: Stages,
        file: Bytes,
        turn: &Arc<OwnedSemaphorePermit>,
        memory: Hold,
        deadline: Instant,
    ) -> Result<(Outcome, Hold)> {
        let (outputs, turn) = (stages.outputs_needed(), Arc::clone(turn));
        let prepare = move || Ok((stages.prepare(&file)?, stages, turn, memory));
        let ((mut prepared, input), stages, turn, memory) = self.on_worker(prepare).await?;

        let asked = Instant::now();
        let (model, id) = (self.model.id(self.options.version.as_deref()), self.request_id.clone());
        let call = Call { model, id, parameters: Parameters::new(), inputs: vec![input], outputs, deadline };
        let reply = self.model.infer(call).await;
        let reply = reply.map_err(|error| {
            if error.code == Code::DeadlineExceeded { self.pipeline.limits.too_late() } else { error }
        })?;
        prepared.timings.inference = asked.elapsed();

        self.on_worker(move || {
            let _until_finished = turn;
            Ok((stages.finish(prepared, reply)?, memory))
        })
        .await
    }

    async fn on_worker<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let core = Arc::clone(&self.pipeline.cores).acquire_owned().await;
        tokio::task::spawn_blocking(move || {
            let _until_finished = core;
            work()
        })
        .await?
    }
}
