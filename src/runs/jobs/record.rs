//! What a job says of itself.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use seggate_vision::error::Error;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = JobState)]
pub enum State {
    #[default]
    Queued,
    Running,
    Done,
    Failed,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub struct Record {
    pub state: State,
    pub done: u64,
    pub total: Option<u64>,
    /// Each result's path under the outputs folder, by the name of the field that gives its address.
    pub files: BTreeMap<String, String>,
    /// What else the finished job has to say: its counts and warnings, or its `error` and `code`.
    pub facts: Map<String, Value>,
}

impl Record {
    pub fn failed(self, error: &Error) -> Self {
        let facts =
            [("error", &*error.message), ("code", error.code.into())].map(|(name, text)| (name.into(), text.into()));
        Self { state: State::Failed, files: BTreeMap::new(), facts: Map::from_iter(facts), ..self }
    }
}

/// A job's record as its work changes it.
#[derive(Clone, Default)]
pub struct Progress(pub(super) Arc<Mutex<Record>>);

impl Progress {
    pub fn now(&self) -> Record {
        self.0.lock().clone()
    }
}

/// In seconds since 1970.
pub fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}
