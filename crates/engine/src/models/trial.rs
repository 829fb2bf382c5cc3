//! A model's trial run, which shows the shapes that its description leaves free, and what its values are like.

use std::sync::Arc;
use std::time::Duration;

use seggate_vision::error::{Code, Error};
use seggate_vision::setting::Setting;
use seggate_vision::tensor::{Tensor, TensorSpec};
use seggate_vision::{InputFormat, Size, is_list_of_all_pictures};
use tokio::time::Instant;

use crate::backend::{Backend, Call, Description, ModelId};

/// A model's first run can be slow, and this may be it.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Why no profile could be worked out.
#[derive(Debug, thiserror::Error)]
pub enum ProfileError {
    /// The model or the operator's settings must change first.
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(transparent)]
    TrialFailed(Error),
    /// The backend went away before its trial run.
    #[error(transparent)]
    NoAnswer(Error),
}

/// When a model gets a trial run.
#[derive(Clone, Copy, PartialEq)]
pub enum TrialRun {
    IfNeeded,
    /// A compact graph fixes how its table is read, so what each reply would show must be known before it is written.
    Always,
}

pub struct Trial<'a> {
    pub backend: &'a dyn Backend,
    pub model: ModelId,
    pub description: &'a Arc<Description>,
    pub run: TrialRun,
}

impl Trial<'_> {
    /// The model's outputs for one picture.
    pub async fn run(&self, input: &InputFormat) -> Result<Vec<Tensor>, ProfileError> {
        let numeric = self.description.outputs.iter().filter(|output| output.is_float() || output.is_integer());
        let call = Call {
            expects: Some(Arc::clone(self.description)),
            inputs: vec![input.test_pattern()?],
            outputs: numeric.map(Into::into).collect(),
            ..Call::new(self.model.clone(), "trial", Instant::now() + TIMEOUT)
        };
        let reply = self.backend.infer(call).await.map_err(|error| match error.code {
            Code::BackendUnavailable | Code::ModelNotFound => ProfileError::NoAnswer(error),
            Code::ModelRefused | Code::ModelFailed | Code::BadBackendReply => {
                let Size { width, height } = input.size;
                let why = format!("a trial run at {width}x{height} ({}) failed: {error}", Setting("imgsz"));
                ProfileError::TrialFailed(Code::UnsupportedModel.because(why))
            }
            _ => ProfileError::TrialFailed(error),
        })?;
        Ok(first_picture(reply.outputs, input))
    }

    /// The outputs for one picture as the description gives them; `None` if it leaves an axis free.
    pub fn described_outputs(&self, input: &InputFormat) -> Option<Vec<TensorSpec>> {
        let mut outputs = self.description.outputs.clone();
        for batch in outputs.iter_mut().filter_map(|output| output.shape.first_mut()) {
            if batch.is_none_or(|length| length == input.batch) {
                *batch = Some(1);
            }
        }
        let is_fixed = |output: &TensorSpec| !output.shape.is_empty() && !output.shape.contains(&None);
        (!outputs.is_empty() && outputs.iter().all(is_fixed)).then_some(outputs)
    }
}

/// A reply without the blank pictures that filled a fixed batch.
pub fn first_picture(reply: Vec<Tensor>, input: &InputFormat) -> Vec<Tensor> {
    let cut = |tensor: Tensor| {
        let has_batch_axis =
            tensor.shape().first() == Some(&input.batch) && !is_list_of_all_pictures(&tensor.spec().shape);
        if has_batch_axis { tensor.picture(0).unwrap_or(tensor) } else { tensor }
    };
    reply.into_iter().map(cut).collect()
}
