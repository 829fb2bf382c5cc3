//! Loads one model's ONNX file on the engine.

use std::sync::Arc;

use super::overrides::Overrides;
use super::profile::Profile;
use super::trial::TrialRun;
use crate::backend::{Backend, Engine, ModelFile, ModelId};
use crate::tasks::blocking;

pub struct FileLoader {
    pub engine: Engine,
    /// `None` for a model that is only passed through, whose graph is not inspected.
    pub overrides: Option<Overrides>,
}

impl FileLoader {
    /// A GPU must know a model's input and head before it opens any session, so those are first learnt on the CPU.
    pub async fn load(&self, file: ModelFile) -> anyhow::Result<Arc<dyn Backend>> {
        let engine = self.engine.clone();
        let Some(overrides) = self.overrides.as_ref().filter(|_| engine.gpu_count() > 0) else {
            return blocking(move || engine.load(&file)).await?;
        };
        let (for_trials, same_file) = (engine.for_trials(), file.clone());
        let on_cpu = blocking(move || for_trials.load(&same_file)).await??;
        let id = ModelId::default();
        let description = on_cpu.describe(&id).await?;
        let Ok(profile) = Profile::learn(&*on_cpu, id, description, overrides, TrialRun::Always).await else {
            // A model that cannot be served is refused where any other is, when its profile is asked for.
            return Ok(on_cpu);
        };
        drop(on_cpu);
        blocking(move || engine.load_recognised(&file, &profile.description, &profile.input, &*profile.head)).await?
    }
}
