//! Each job's state as a file under `outputs/jobs/`. All calls block.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::error::{Code, Error, Result, unreadable};
use crate::formats::to_json;
use crate::storage::{Claim, Outputs, RelativePath};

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
    pub fn write(&self, id: Uuid, record: Record) -> Result<()> {
        self.outputs.write(&stem(id)?, &[(RECORD, &to_json(&Stored { written: now(), record })?)], Claim::Unmarked)
    }

    pub fn read(&self, id: Uuid) -> Result<Record> {
        let missing = || Code::JobNotFound.because("there is no such job; it may have expired (--upload-ttl)");
        let bytes = self.contents(id, RECORD)?.ok_or_else(missing)?;
        let Stored { written, record } = serde_json::from_slice(&bytes).map_err(|_| missing())?;
        let age = now() - written;
        let record = match record.state {
            State::Done | State::Failed if age > self.max_age.as_secs_f64() => return Err(missing()),
            State::Queued | State::Running if age > PRESUMED_DEAD.as_secs_f64() => record.failed(&gateway_is_gone()),
            _ => record,
        };
        if self.is_deleted(id)? { Err(missing()) } else { Ok(record) }
    }

    pub fn is_deleted(&self, id: Uuid) -> Result<bool> {
        Ok(self.contents(id, TOMBSTONE)?.is_some())
    }

    /// The tombstone comes first. So either the job's gateway sees it after its last write, or this sees that write.
    pub fn delete(&self, id: Uuid) -> Result<()> {
        self.outputs.write(&stem(id)?, &[(TOMBSTONE, b"\n")], Claim::Unmarked)?;
        let stored = self.contents(id, RECORD)?.and_then(|bytes| serde_json::from_slice::<Stored>(&bytes).ok());
        self.remove(id, &stored.map(|stored| stored.record).unwrap_or_default())
    }

    /// Removes a job's results, and then its record.
    pub fn remove(&self, id: Uuid, record: &Record) -> Result<()> {
        record.files.values().try_for_each(|name| self.outputs.remove(&RelativePath::new(name)?))?;
        self.outputs.remove(&stem(id)?.with_suffix(RECORD))
    }

    /// The results expire by themselves, as those of uploads do.
    pub fn expire(&self) {
        let is_own = |name: &str| {
            name.strip_suffix(RECORD).or(name.strip_suffix(TOMBSTONE)).is_some_and(|id| Uuid::try_parse(id).is_ok())
        };
        self.outputs.expire(FOLDER, self.max_age + PRESUMED_DEAD, is_own);
    }

    fn contents(&self, id: Uuid, suffix: &str) -> Result<Option<Vec<u8>>> {
        match self.outputs.open(&stem(id)?.with_suffix(suffix)) {
            Ok(file) => file.range(0, file.length()).map(Some).map_err(unreadable),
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

    #[test]
    fn a_record_that_nobody_renews_reads_as_failed_and_a_finished_one_expires() {
        let folder = tempfile::tempdir().unwrap();
        let records = Records { outputs: Outputs::new(folder.path().into()), max_age: Duration::from_secs(100) };
        let state_after = |state, seconds: f64| {
            let (id, stored) =
                (Uuid::new_v4(), Stored { written: now() - seconds, record: Record { state, ..Record::default() } });
            records
                .outputs
                .write(&stem(id).unwrap(), &[(RECORD, &to_json(&stored).unwrap())], Claim::Unmarked)
                .unwrap();
            records.read(id).map(|record| record.state).ok()
        };
        assert!(
            state_after(State::Running, 20.0) == Some(State::Running)
                && state_after(State::Done, 90.0) == Some(State::Done)
        );
        assert!(
            state_after(State::Running, 59.0) == Some(State::Failed)
                && state_after(State::Queued, 59.0) == Some(State::Failed)
        );
        assert!(state_after(State::Done, 110.0).is_none());
    }
}
