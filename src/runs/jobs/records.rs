//! Each job's state as a file under `outputs/jobs/`.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Error, Result, unreadable};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::formats::to_json;
use crate::storage::{Claim, Outputs, RelativePath, ResultStore, Role};

const FOLDER: &str = "jobs";
const RECORD: &str = ".json";
/// An empty file beside the record, which tells the job's gateway that another has deleted it.
const TOMBSTONE: &str = ".deleted";
/// A job whose record has not been written for so long has lost its gateway.
pub const PRESUMED_DEAD: Duration = Duration::from_secs(40);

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

#[derive(Deserialize, Serialize)]
struct Stored {
    /// In seconds since 1970.
    written: f64,
    #[serde(flatten)]
    record: Record,
}

pub struct Records {
    pub outputs: Outputs,
    /// How long a finished job is kept.
    pub max_age: Duration,
}

impl Record {
    pub fn failed(self, error: &Error) -> Self {
        let facts =
            [("error", &*error.message), ("code", error.code.into())].map(|(name, text)| (name.into(), text.into()));
        Self { state: State::Failed, facts: Map::from_iter(facts), ..self }
    }
}

impl Records {
    pub async fn write(&self, id: Uuid, record: Record) -> Result<()> {
        self.put(id, RECORD, to_json(&Stored { written: now(), record })?).await
    }

    pub async fn read(&self, id: Uuid) -> Result<Record> {
        let missing = || Code::JobNotFound.because("there is no such job; it may have expired (--upload-ttl)");
        let bytes = self.contents(id, RECORD).await?.ok_or_else(missing)?;
        let Stored { written, record } = serde_json::from_slice(&bytes).map_err(|_| missing())?;
        let age = now() - written;
        let record = match record.state {
            State::Done | State::Failed if age > self.max_age.as_secs_f64() => return Err(missing()),
            State::Queued | State::Running if age > PRESUMED_DEAD.as_secs_f64() => record.failed(&gateway_is_gone()),
            _ => record,
        };
        if self.is_deleted(id).await? { Err(missing()) } else { Ok(record) }
    }

    pub async fn is_deleted(&self, id: Uuid) -> Result<bool> {
        Ok(self.contents(id, TOMBSTONE).await?.is_some())
    }

    /// The tombstone comes first. So either the job's gateway sees it after its last write, or this sees that write.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        self.put(id, TOMBSTONE, b"\n".into()).await?;
        let stored = self.contents(id, RECORD).await?.and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok());
        self.remove(id, &stored.map(|stored| stored.record).unwrap_or_default()).await
    }

    /// Removes a job's results, and then its record.
    pub async fn remove(&self, id: Uuid, record: &Record) -> Result<()> {
        for name in record.files.values() {
            self.outputs.remove(&RelativePath::new(name)?).await?;
        }
        self.outputs.remove(&stem(id)?.with_suffix(RECORD)).await
    }

    async fn put(&self, id: Uuid, suffix: &str, bytes: Vec<u8>) -> Result<()> {
        let mut store = ResultStore::beside_input(&self.outputs, stem(id)?, Claim::Unmarked);
        store.add(Role::Lines, suffix, bytes)?;
        store.commit().await.map(drop)
    }

    /// The results expire by themselves, as those of uploads do.
    pub async fn expire(&self) {
        let is_own = |name: &str| {
            name.strip_suffix(RECORD).or(name.strip_suffix(TOMBSTONE)).is_some_and(|id| Uuid::try_parse(id).is_ok())
        };
        self.outputs.expire(FOLDER, self.max_age + PRESUMED_DEAD, is_own).await;
    }

    async fn contents(&self, id: Uuid, suffix: &str) -> Result<Option<Vec<u8>>> {
        match self.outputs.open(&stem(id)?.with_suffix(suffix)).await {
            Ok(file) => blocking(move || file.range(0, file.length())).await?.map(Some).map_err(unreadable),
            Err(why) if why.code == Code::FileNotFound => Ok(None),
            Err(why) => Err(why),
        }
    }
}

pub fn gateway_is_gone() -> Error {
    Code::ShuttingDown
        .because("the gateway that had this job has stopped, or has lost its outputs store; submit it again")
}

fn stem(id: Uuid) -> Result<RelativePath> {
    RelativePath::new(format!("{FOLDER}/{}", id.simple()))
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_records_age_decides_its_state() {
        let folder = tempfile::tempdir().unwrap();
        let outputs = Outputs::new(crate::storage::Location::on_disk(folder.path()));
        let records = Records { outputs, max_age: Duration::from_secs(100) };
        for (state, seconds, expected) in [
            (State::Running, 20.0, Some(State::Running)),
            (State::Done, 90.0, Some(State::Done)),
            (State::Running, 59.0, Some(State::Failed)),
            (State::Queued, 59.0, Some(State::Failed)),
            (State::Done, 110.0, None),
        ] {
            let (id, record) = (Uuid::new_v4(), Record { state, ..Record::default() });
            records.put(id, RECORD, to_json(&Stored { written: now() - seconds, record }).unwrap()).await.unwrap();
            assert!(records.read(id).await.map(|record| record.state).ok() == expected, "after {seconds} s");
        }
    }
}
