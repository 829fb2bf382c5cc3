//! Works a profile out once for each description, because that can take a trial run.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_vision::error::Result;
use tokio::time::Instant;

use super::overrides::Overrides;
use super::profile::Profile;
use super::trial::{ProfileError, TrialRun};
use crate::backend::{Backend, Description, ModelId};

/// How long to wait after a failed trial run before making another. The backend may only have been short of memory.
const TRIAL_PAUSE: Duration = Duration::from_secs(30);
/// How many descriptions are remembered; each version of a model may have its own.
const MAX_ENTRIES: usize = 16;

pub struct ProfileCache {
    pub overrides: Overrides,
    /// The least recently used comes first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    description: Description,
    profile: Result<Arc<Profile>>,
    /// Only the result of a failed trial run expires.
    expires: Option<Instant>,
}

impl ProfileCache {
    pub fn new(overrides: Overrides) -> Self {
        Self { overrides, entries: Mutex::default() }
    }

    pub async fn get(&self, backend: &dyn Backend, model: ModelId, description: Description) -> Result<Arc<Profile>> {
        if let Some(known) = self.cached(&description) {
            return known;
        }
        let learned = Profile::learn(backend, model, description.clone(), &self.overrides, TrialRun::IfNeeded).await;
        let (profile, expires) = match learned {
            Ok(profile) => (Ok(Arc::new(profile)), None),
            Err(ProfileError::Refused(why)) => (Err(why), None),
            Err(ProfileError::TrialFailed(why)) => (Err(why), Some(Instant::now() + TRIAL_PAUSE)),
            Err(ProfileError::NoAnswer(why)) => return Err(why),
        };
        let mut entries = self.entries.lock();
        if entries.len() == MAX_ENTRIES {
            entries.pop_front();
        }
        entries.push_back(Entry { description, profile: profile.clone(), expires });
        profile
    }

    fn cached(&self, description: &Description) -> Option<Result<Arc<Profile>>> {
        let mut entries = self.entries.lock();
        entries.retain(|entry| entry.expires.is_none_or(|expires| Instant::now() < expires));
        let index = entries.iter().position(|entry| entry.description == *description)?;
        let entry = entries.remove(index)?;
        let profile = entry.profile.clone();
        entries.push_back(entry);
        Some(profile)
    }
}
