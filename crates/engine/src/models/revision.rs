//! One state of a model: what is known about it, and what runs it.

use std::sync::Arc;

use seggate_vision::error::{Code, Result};

use super::profile::Profile;
use super::trial::{ProfileError, Trial, TrialRun};
use crate::backend::{Backend, ModelId};

/// Holding a file's revision keeps that model in memory, so results hold only the profile.
#[derive(Clone)]
pub struct Revision {
    pub profile: Arc<Profile>,
    pub(super) backend: Arc<dyn Backend>,
}

impl Revision {
    /// Fails unless the model answers a test pattern with numbers. The run also spares the first request a slow start.
    pub(super) async fn try_out(&self, model: ModelId) -> Result<()> {
        let Self { profile, backend } = self;
        let trial = Trial { backend: &**backend, model, description: &profile.description, run: TrialRun::Always };
        let outputs = trial.run(&profile.input).await.map_err(|failure| match failure {
            ProfileError::Refused(why) | ProfileError::TrialFailed(why) | ProfileError::NoAnswer(why) => why,
        })?;
        match outputs.iter().find(|output| output.floats().into_iter().any(f32::is_nan)) {
            Some(output) => Err(Code::UnsupportedModel.because(format!("a trial run gave NaN in {:?}", output.name()))),
            None => Ok(()),
        }
    }
}
