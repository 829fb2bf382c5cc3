//! One state of a model: what is known about it, and what runs it.

use std::sync::Arc;

use seggate_vision::error::{Code, Result};
use seggate_vision::{Filter, Placement, Resize, Window};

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
    /// Fails unless the model's answer to a test pattern can be decoded. The run also spares the first request a slow start.
    pub(super) async fn try_out(&self, model: ModelId) -> Result<()> {
        let Self { profile, backend } = self;
        let trial = Trial { backend: &**backend, model, description: &profile.description, run: TrialRun::Always };
        let outputs = trial.run(&profile.input).await.map_err(|failure| match failure {
            ProfileError::Refused(why) | ProfileError::TrialFailed(why) | ProfileError::NoAnswer(why) => why,
        })?;
        if let Some(output) = outputs.iter().find(|output| output.floats().into_iter().any(f32::is_nan)) {
            return Err(Code::UnsupportedModel.because(format!("a trial run gave NaN in {:?}", output.name())));
        }
        let placement = Placement::new(Window::whole(profile.input.size), profile.input.size, Resize::Stretch);
        let best_box = Filter { max_detections: 1, mask_threshold: None, ..Filter::above(0.0) };
        profile.head_for(placement).decode(&outputs, placement, &best_box).map(drop)
    }
}
