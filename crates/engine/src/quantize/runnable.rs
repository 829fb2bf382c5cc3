//! A model in memory that has been loaded, and runs on tensors.

use std::sync::Arc;
use std::time::Duration;

use seggate_vision::tensor::Tensor;
use seggate_vision::{Filter, Instance, Placement, Resize, Window};
use tokio::time::Instant;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::{NoSubscriber, with_default};

use crate::backend::{Backend, Call, Engine, ModelFile, ModelId};
use crate::models::{Overrides, Profile, TrialRun};
use crate::onnx::Onnx;
use crate::options::Options;
use crate::pipeline::Reading;
use crate::tasks::blocking;

/// The largest models take seconds for a picture on one core, and several pictures may wait for that core.
const TIMEOUT: Duration = Duration::from_secs(600);
const TIMED_RUNS: usize = 3;

pub struct Runnable {
    backend: Arc<dyn Backend>,
    pub profile: Arc<Profile>,
}

impl Runnable {
    pub async fn load(engine: &Engine, model: &Onnx, overrides: &Overrides) -> anyhow::Result<Self> {
        let backend = load_quietly(engine, model).await?;
        let id = ModelId::default();
        let description = backend.describe(&id).await?;
        let profile = Profile::learn(&*backend, id, description, overrides, TrialRun::IfNeeded);
        let profile = profile.with_subscriber(NoSubscriber::default()).await?;
        Ok(Self { backend, profile: profile.into() })
    }

    /// The objects above `conf`, in the input's pixels.
    pub async fn find(&self, input: Tensor, conf: f32) -> anyhow::Result<Vec<Instance>> {
        let size = self.profile.input.size;
        let placement = Placement::new(Window::whole(size), size, Resize::Stretch);
        let reading = Arc::new(Reading { profile: Arc::clone(&self.profile), placement, filter: Filter::above(conf) });
        let outputs = self.profile.requested_outputs(&reading.filter);
        let reply = self.backend.infer(Call { outputs, demand: Some(reading.clone()), ..call_with(input) }).await?;
        blocking(move || Ok(reading.decode(&reply.outputs)?.instances.collect())).await?
    }

    /// The time for a picture at the default confidence. It is the best of a few runs, since other programs only add to it.
    pub async fn time(&self, input: &Tensor) -> anyhow::Result<Duration> {
        let mut best = Duration::MAX;
        for _ in 0..TIMED_RUNS {
            let started = Instant::now();
            self.find(input.clone(), Options::default().conf).await?;
            best = best.min(started.elapsed());
        }
        Ok(best)
    }
}

/// A run loads a draft for each layer, so what loading and recognising a model would log is left out.
pub async fn load_quietly(engine: &Engine, model: &Onnx) -> anyhow::Result<Arc<dyn Backend>> {
    let (engine, file) = (engine.clone(), ModelFile::InMemory(model.to_file()));
    blocking(move || with_default(NoSubscriber::default(), || engine.load(&file))).await?
}

pub fn call_with(input: Tensor) -> Call {
    Call { inputs: vec![input], ..Call::new(ModelId::default(), "quantize", Instant::now() + TIMEOUT) }
}
