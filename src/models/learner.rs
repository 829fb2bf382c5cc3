//! Works a profile out once for each description, because that can take a trial run.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::overrides::Overrides;
use super::profile::Profile;
use super::trial::Unlearned;
use crate::backend::{Backend, Description, ModelId};
use crate::error::Result;

/// How long a failed trial run stands before another is made. The backend may only have been short of memory.
const TRIAL_PAUSE: Duration = Duration::from_secs(30);
/// How many descriptions are remembered; each version of a model may have its own.
const MAX_VERDICTS: usize = 16;

pub struct Learner {
    overrides: Overrides,
    /// The one that was used last comes last.
    verdicts: Mutex<VecDeque<Verdict>>,
}

struct Verdict {
    description: Description,
    profile: Result<Arc<Profile>>,
    /// Without an end, it holds for as long as the description does.
    until: Option<Instant>,
}

impl Learner {
    pub fn new(overrides: Overrides) -> Self {
        Self { overrides, verdicts: Mutex::default() }
    }

    pub async fn profile(
        &self,
        backend: &dyn Backend,
        model: ModelId,
        description: Description,
    ) -> Result<Arc<Profile>> {
        if let Some(known) = self.recall(&description) {
            return known;
        }
        let (profile, until) = match Profile::learn(backend, model, description.clone(), &self.overrides).await {
            Ok(profile) => (Ok(Arc::new(profile)), None),
            Err(Unlearned::Refused(why)) => (Err(why), None),
            Err(Unlearned::TrialFailed(why)) => (Err(why), Some(Instant::now() + TRIAL_PAUSE)),
            Err(Unlearned::NoAnswer(why)) => return Err(why),
        };
        let mut verdicts = self.verdicts.lock();
        if verdicts.len() == MAX_VERDICTS {
            verdicts.pop_front();
        }
        verdicts.push_back(Verdict { description, profile: profile.clone(), until });
        profile
    }

    fn recall(&self, description: &Description) -> Option<Result<Arc<Profile>>> {
        let mut verdicts = self.verdicts.lock();
        verdicts.retain(|verdict| verdict.until.is_none_or(|until| Instant::now() < until));
        let index = verdicts.iter().position(|verdict| verdict.description == *description)?;
        let verdict = verdicts.remove(index)?;
        let profile = verdict.profile.clone();
        verdicts.push_back(verdict);
        Some(profile)
    }
}
