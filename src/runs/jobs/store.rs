//! The files of jobs, under `jobs/` in the outputs folder.
//!
//! | Path | |
//! |---|---|
//! | `open/ID/order`, `open/ID/input`, `open/ID/lease-*` | A job that has not ended |
//! | `ID/record`, and the results beside it | A job that has ended |
//! | `owners/OWNER/TIME-ID` | An empty file, which lists the job for its key, and is the first to go when the job is deleted |
//! | `ID.json` | A record of version 1, whose results lie among the uploads' |
//!
//! An order may hold a signed address. Its name has no ending, so `/outputs` does not serve it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::time::{Duration, SystemTime};

use seggate_engine::tasks::blocking;
use seggate_vision::error::{Code, Error, Result, unreadable};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::lease::{LAPSE, Lease, Standing};
use super::order::{Order, Owner, Ticket};
use super::record::{Record, State, now};
use crate::formats::to_json;
use crate::storage::{Claim, Listed, Location, Outputs, RelativePath, ResultStore, Role};

const ORDER: &str = "order";
const INPUT: &str = "input";
const RECORD: &str = "record";
/// The owner of the jobs of a gateway with no keys.
const NOBODY: &str = "nobody";
/// An open job that has no order for so long is what a gateway left when it died.
const LEFT_OVER_AFTER: Duration = Duration::from_secs(24 * 3600);

pub struct JobStore {
    pub outputs: Outputs,
    /// How long a job's results are kept after its end. Its record stays for as long again, to say that they are gone.
    pub max_age: Duration,
}

/// A job that has not ended, as a listing shows it.
#[derive(Default)]
pub struct OpenJob {
    pub has_order: bool,
    /// The highest lease, and when its file was written.
    pub lease: Option<(Lease, SystemTime)>,
}

#[derive(Deserialize, Serialize)]
struct Ended {
    /// In seconds since 1970.
    written: f64,
    /// Version 1 has neither of these two.
    expires: Option<f64>,
    ticket: Option<Ticket>,
    #[serde(flatten)]
    record: Record,
}

impl JobStore {
    /// The first write of a new job. Until it has its order, a list passes over it.
    pub async fn enter(&self, id: Uuid, ticket: &Ticket) -> Result<()> {
        self.put(entry(id, ticket)?, Vec::new()).await
    }

    /// The last writes of a new job. The order comes after all else, so that no other gateway sees half a job.
    pub async fn publish(&self, id: Uuid, order: &Order, lease: Lease) -> Result<()> {
        self.renew(id, lease, &Standing::default()).await?;
        self.put(open(id, ORDER)?, to_json(order)?).await
    }

    pub fn input(&self, id: Uuid) -> Result<Location> {
        Ok(self.outputs.location_of(&open(id, INPUT)?))
    }

    pub fn results(&self, id: Uuid, max_bytes: u64) -> Result<ResultStore> {
        Ok(ResultStore::of_job(&self.outputs, ended(id, "")?, max_bytes))
    }

    pub async fn order(&self, id: Uuid) -> Result<Option<Order>> {
        self.read(open(id, ORDER)?).await
    }

    pub async fn renew(&self, id: Uuid, lease: Lease, standing: &Standing) -> Result<()> {
        self.put(open(id, &lease.to_string())?, to_json(standing)?).await
    }

    pub async fn standing(&self, id: Uuid, lease: Lease) -> Result<Option<Standing>> {
        self.read(open(id, &lease.to_string())?).await
    }

    pub async fn open_jobs(&self) -> Result<HashMap<Uuid, OpenJob>> {
        let mut jobs = HashMap::<Uuid, OpenJob>::new();
        for file in self.list(&path("open")?).await? {
            if let Some((id, name)) = file.name.split_once(['/', '\\'])
                && let Ok(id) = Uuid::try_parse(id)
            {
                jobs.entry(id).or_default().note(name, file.modified);
            }
        }
        Ok(jobs)
    }

    pub async fn open_job(&self, id: Uuid) -> Result<OpenJob> {
        let mut job = OpenJob::default();
        self.list(&open(id, "")?).await?.iter().for_each(|file| job.note(&file.name, file.modified));
        Ok(job)
    }

    pub async fn has_ended(&self, id: Uuid) -> Result<bool> {
        self.exists(ended(id, RECORD)?).await
    }

    pub async fn end(&self, id: Uuid, ticket: &Ticket, record: Record) -> Result<()> {
        let written = now();
        let expires = Some(written + self.max_age.as_secs_f64());
        self.put(ended(id, RECORD)?, to_json(&Ended { written, expires, ticket: Some(ticket.clone()), record })?).await
    }

    /// Removes what a gateway has written since its job was deleted, and the open files of a job that has ended.
    ///
    /// A deletion removes the job's entry first. So either that deletion sees a write, or the writer's call of this
    /// function sees the deletion.
    pub async fn tidy(&self, id: Uuid, ticket: &Ticket) -> Result<()> {
        if !self.exists(entry(id, ticket)?).await? {
            return self.remove(id, Some(ticket)).await;
        }
        if self.has_ended(id).await? { self.close(id).await } else { Ok(()) }
    }

    /// Removes the input and the leases that a gateway has left by dying just after it removed a job's order.
    pub async fn finish_closing(&self, open: &HashMap<Uuid, OpenJob>) -> Result<()> {
        for (&id, _) in open.iter().filter(|(_, job)| !job.has_order) {
            // A job that is still being submitted has no order either.
            if self.has_ended(id).await? {
                self.close(id).await?;
            }
        }
        Ok(())
    }

    pub async fn record(&self, id: Uuid) -> Result<Record> {
        if let Some(ended) = self.read(ended(id, RECORD)?).await? {
            return self.unless_expired(ended).await;
        }
        if let OpenJob { has_order: true, lease: Some((lease, _)) } = self.open_job(id).await?
            && let Some(standing) = self.standing(id, lease).await?
        {
            return Ok(standing.record);
        }
        // The job may have ended between the two looks.
        self.unless_expired(self.ended(id).await?.ok_or_else(no_such_job)?).await
    }

    /// The ids of this owner's jobs, newest first.
    pub async fn jobs_of(&self, owner: &Owner) -> Result<Vec<Uuid>> {
        let mut entries = self.list(&path(&format!("owners/{}", owner.0))?).await?;
        entries.sort_by(|one, other| other.name.cmp(&one.name));
        Ok(entries.iter().filter_map(|file| id_in_entry(&file.name)).collect())
    }

    /// A deletion writes nothing, so it works on a full disk.
    pub async fn delete(&self, id: Uuid) -> Result<()> {
        if let Some(order) = self.order(id).await? {
            return self.remove(id, Some(&order.ticket)).await;
        }
        let Ended { ticket, record, .. } = self.ended(id).await?.ok_or_else(no_such_job)?;
        for name in record.files.values().filter(|_| ticket.is_none()) {
            self.outputs.remove(&RelativePath::new(name)?).await?;
        }
        self.remove(id, ticket.as_ref()).await
    }

    pub async fn remove(&self, id: Uuid, ticket: Option<&Ticket>) -> Result<()> {
        self.outputs.remove(&ticket.map_or_else(|| version_1(id), |ticket| entry(id, ticket))?).await?;
        self.close(id).await?;
        // The record goes last, so that a deletion that fails midway can be repeated.
        self.remove_results(id).await?;
        self.empty(&ended(id, "")?, |_| true).await
    }

    pub async fn remove_results(&self, id: Uuid) -> Result<()> {
        self.empty(&ended(id, "")?, |name| name != RECORD).await
    }

    /// Removes what has expired, and gives the bytes that the rest takes or has been promised.
    pub async fn sweep(&self) -> Result<u64> {
        let mut jobs = BTreeMap::<Uuid, Vec<Listed>>::new();
        for file in self.list(&path("")?).await? {
            if let Some(id) = id_in_path(&file.name) {
                jobs.entry(id).or_default().push(file);
            }
        }
        let mut bytes = 0;
        for (id, files) in jobs {
            bytes += self.sweep_job(id, &files).await?;
        }
        Ok(bytes)
    }

    async fn sweep_job(&self, id: Uuid, files: &[Listed]) -> Result<u64> {
        let is_named = |file: &Listed, name: &str| Path::new(&file.name).ends_with(name);
        let has = |name| files.iter().any(|file| is_named(file, name));
        // An open job's input stands for its results too.
        let bytes = files.iter().map(|file| if is_named(file, INPUT) { room_for(file.length) } else { file.length });
        let age = files.iter().map(|file| file.modified.elapsed().unwrap_or_default()).min().unwrap_or_default();
        if has(ORDER) || age <= self.max_age.min(LEFT_OVER_AFTER) {
            return Ok(bytes.sum());
        }
        if !has(RECORD) {
            let is_version_1 = has(&format!("{}.json", id.simple()));
            if age <= if is_version_1 { self.max_age } else { LEFT_OVER_AFTER } {
                return Ok(bytes.sum());
            }
            for file in files {
                self.outputs.remove(&path(&file.name)?).await?;
            }
            return self.remove(id, None).await.map(|()| 0);
        }
        // The record and the entry are all that an expired job has.
        let has_results = files.len() > 2;
        if age <= self.max_age * if has_results { 1 } else { 2 } {
            return Ok(bytes.sum());
        }
        // The gateway that ran the job may keep jobs for longer than this one does.
        match self.ended(id).await? {
            Some(Ended { expires: Some(expires), .. }) if now() <= expires => Ok(bytes.sum()),
            Some(Ended { ticket, .. }) if !has_results => self.remove(id, ticket.as_ref()).await.map(|()| 0),
            _ => tokio::try_join!(self.close(id), self.remove_results(id)).map(|_| 0),
        }
    }

    async fn ended(&self, id: Uuid) -> Result<Option<Ended>> {
        match self.read(ended(id, RECORD)?).await? {
            None => self.read(version_1(id)?).await,
            found => Ok(found),
        }
    }

    async fn unless_expired(&self, Ended { written, expires, record, .. }: Ended) -> Result<Record> {
        let expired =
            |flag| Code::JobNotFound.because(format!("the job has expired, and its results are gone ({flag})"));
        if let Some(expires) = expires {
            return if now() > expires { Err(expired("--job-ttl")) } else { Ok(record) };
        }
        // Version 1 also recorded jobs that were under way, and kept no input from which to run them again.
        if matches!(record.state, State::Queued | State::Running) && now() - written > 2.0 * LAPSE.as_secs_f64() {
            return Ok(record.failed(&Code::ShuttingDown.because("this job's gateway has stopped; submit it again")));
        }
        for name in record.files.values() {
            if !self.exists(RelativePath::new(name)?).await? {
                return Err(expired("--upload-ttl"));
            }
        }
        Ok(record)
    }

    /// The order goes first, so that no gateway runs a job whose input is gone.
    async fn close(&self, id: Uuid) -> Result<()> {
        self.outputs.remove(&open(id, ORDER)?).await?;
        self.empty(&open(id, "")?, |_| true).await
    }

    /// Removes the files that are `chosen`, and the folder if that leaves it empty.
    async fn empty(&self, folder: &RelativePath, chosen: impl Fn(&str) -> bool) -> Result<()> {
        for file in self.list(folder).await?.iter().filter(|file| chosen(&file.name)) {
            self.outputs.remove(&RelativePath::new(folder.path().join(&file.name))?).await?;
        }
        self.outputs.location_of(folder).remove_if_empty().await;
        Ok(())
    }

    async fn list(&self, folder: &RelativePath) -> Result<Vec<Listed>> {
        match self.outputs.location_of(folder).list().await {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
            listed => listed.map_err(Outputs::unwritable),
        }
    }

    async fn exists(&self, name: RelativePath) -> Result<bool> {
        self.outputs.location_of(&name).exists().await.map_err(Outputs::unwritable)
    }

    async fn put(&self, name: RelativePath, bytes: Vec<u8>) -> Result<()> {
        let mut store = ResultStore::beside_input(&self.outputs, name, Claim::Unmarked);
        store.add(Role::Lines, "", bytes)?;
        store.commit().await.map(drop)
    }

    /// A file that is damaged counts as missing.
    async fn read<T: DeserializeOwned>(&self, name: RelativePath) -> Result<Option<T>> {
        let file = match self.outputs.open(&name).await {
            Err(why) if why.code == Code::FileNotFound => return Ok(None),
            file => file?,
        };
        let bytes = blocking(move || file.range(0, file.length())).await?.map_err(unreadable)?;
        Ok(serde_json::from_slice(&bytes).ok())
    }
}

impl OpenJob {
    fn note(&mut self, file_name: &str, written: SystemTime) {
        self.has_order |= file_name == ORDER;
        self.lease = self.lease.max(Lease::parse(file_name).map(|lease| (lease, written)));
    }

    pub fn is_held_under(&self, lease: Lease) -> bool {
        self.has_order && self.lease.is_some_and(|(highest, _)| highest == lease)
    }
}

/// The room that a job is promised for an upload of this length: the upload itself, and as much for its results.
pub fn room_for(upload_bytes: u64) -> u64 {
    upload_bytes.saturating_mul(2)
}

fn no_such_job() -> Error {
    Code::JobNotFound.because("there is no such job; it has been deleted, or expired long ago (--job-ttl)")
}

fn path(below: &str) -> Result<RelativePath> {
    RelativePath::new(format!("jobs/{below}"))
}

fn open(id: Uuid, name: &str) -> Result<RelativePath> {
    path(&format!("open/{}/{name}", id.simple()))
}

fn ended(id: Uuid, name: &str) -> Result<RelativePath> {
    path(&format!("{}/{name}", id.simple()))
}

fn version_1(id: Uuid) -> Result<RelativePath> {
    path(&format!("{}.json", id.simple()))
}

fn entry(id: Uuid, ticket: &Ticket) -> Result<RelativePath> {
    let owner = ticket.owner.as_ref().map_or(NOBODY, |owner| &owner.0);
    path(&format!("owners/{owner}/{:015}-{}", ticket.submitted, id.simple()))
}

fn id_in_entry(file_name: &str) -> Option<Uuid> {
    parse_id(file_name.split_once('-')?.1)
}

/// The job that a file under `jobs/` belongs to. Other files there are results of inputs in a folder of that name.
fn id_in_path(name: &str) -> Option<Uuid> {
    match name.split(['/', '\\']).collect::<Vec<_>>()[..] {
        ["open", id, _] | [id, _] => parse_id(id),
        ["owners", _, entry] => id_in_entry(entry),
        [file] => parse_id(file.strip_suffix(".json").or(file.strip_suffix(".deleted"))?),
        _ => None,
    }
}

fn parse_id(text: &str) -> Option<Uuid> {
    Uuid::try_parse(text).ok().filter(|id| id.get_version_num() == 4 && id.simple().to_string() == text)
}
