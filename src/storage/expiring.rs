//! The results of uploads, under `outputs/uploads/`, which expire.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use seggate_engine::pipeline::busy;
use seggate_engine::tasks::{self, blocking, stopped};
use seggate_vision::error::{Code, Result};
use tokio::time::Instant;
use uuid::Uuid;

use super::draft::{Claim, Draft};
use super::outputs::Outputs;
use super::relative_path::RelativePath;

const FOLDER: &str = "uploads";
const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// At least so often the folder is listed, for the results of other gateways that are gone.
const LISTING_INTERVAL: Duration = Duration::from_secs(300);
const EXTENSIONS: [&str; 10] = ["pgw", "png.aux.xml", "png", "jpg", "mp4", "csv", "txt", "json", "jsonl", "geojson"];

/// The links in a reply work at least so long after it, unless their results reach the greatest age first. A longer
/// time would lower the rate at which a full folder can take new results: its size divided by this time.
const LEAST_TIME: Duration = Duration::from_secs(10);

/// The bytes that a gateway's results may take.
#[derive(Clone, Copy)]
pub struct UploadsBudget {
    /// Beyond this the oldest results go, once their [`LEAST_TIME`] is over.
    usual: u64,
    /// Beyond this new results are refused.
    most: u64,
}

impl UploadsBudget {
    /// A GPU's 1,000 overlays a second take about 6 GiB in [`LEAST_TIME`], which a slower gateway never needs.
    pub const DEFAULT: Self = Self { usual: 1 << 30, most: 16 << 30 };

    pub fn exactly(bytes: u64) -> Self {
        Self { usual: bytes, most: bytes }
    }
}

pub struct ExpiringResults {
    pub(super) outputs: Outputs,
    max_age: Duration,
    budget: UploadsBudget,
    ledger: Mutex<Ledger>,
}

/// What this gateway has stored, oldest first, so that no request has to list the folder. The files of other gateways
/// and of earlier runs are not in it: their links may have just been given out, so they expire by age alone.
#[derive(Default)]
struct Ledger {
    entries: VecDeque<StoredUpload>,
    /// The bytes of the entries, and of the files that are being stored.
    bytes: u64,
}

struct StoredUpload {
    name: RelativePath,
    written: Instant,
    bytes: u64,
    /// Until when the file may not make room for others. Each [`Promise`] holds a reference.
    promised_until: Arc<Mutex<Instant>>,
}

/// Keeps a file from making room for others, until [`LEAST_TIME`] after this is dropped.
pub struct Promise(Arc<Mutex<Instant>>);

/// The room for a file that is being stored. What is left of it is given back when this is dropped.
struct Room<'a> {
    ledger: &'a Mutex<Ledger>,
    bytes: u64,
}

impl Drop for Promise {
    fn drop(&mut self) {
        *self.0.lock() = Instant::now() + LEAST_TIME;
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.ledger.lock().bytes -= self.bytes;
    }
}

impl StoredUpload {
    fn is_promised(&self) -> bool {
        Arc::strong_count(&self.promised_until) > 1 || Instant::now() < *self.promised_until.lock()
    }
}

impl Ledger {
    /// Counts `bytes` more, and gives the oldest files that go for them. If too few may go, nothing changes.
    fn make_room(&mut self, bytes: u64, budget: UploadsBudget) -> Option<Vec<RelativePath>> {
        // Every later entry is still promised, and in a burst there are thousands of them.
        let old_enough = self.entries.iter().take_while(|entry| entry.written.elapsed() >= LEAST_TIME);
        let mut free_to_go = old_enough.enumerate().filter(|(_, entry)| !entry.is_promised());
        let mut total = self.bytes + bytes;
        let mut places = Vec::new();
        while total > budget.usual
            && let Some((place, entry)) = free_to_go.next()
        {
            total -= entry.bytes;
            places.push(place);
        }
        if total > budget.most {
            return None;
        }
        self.bytes += bytes;
        Some(places.into_iter().rev().filter_map(|place| self.take(place)).collect())
    }

    fn take_expired(&mut self, max_age: Duration) -> Vec<RelativePath> {
        let count = self.entries.iter().take_while(|entry| entry.written.elapsed() > max_age).count();
        (0..count).filter_map(|_| self.take(0)).collect()
    }

    fn take(&mut self, place: usize) -> Option<RelativePath> {
        let entry = self.entries.remove(place)?;
        self.bytes -= entry.bytes;
        Some(entry.name)
    }
}

impl ExpiringResults {
    pub fn new(outputs: Outputs, max_age: Duration, budget: UploadsBudget) -> Self {
        Self { outputs, max_age, budget, ledger: Mutex::default() }
    }

    /// The name of such a result. It has the extension that `suffix` ends in.
    pub(super) fn name(id: Uuid, suffix: &str) -> Result<RelativePath> {
        let extension = EXTENSIONS.into_iter().find(|extension| suffix.ends_with(&format!(".{extension}")));
        RelativePath::new(path(id, extension.unwrap_or_default()))
    }

    /// The size of one result's files. It fails if they would not fit even alone.
    pub(super) fn size_of<'a>(&self, drafts: impl IntoIterator<Item = &'a Draft>) -> Result<u64> {
        let lengths = drafts.into_iter().map(|draft| draft.path().metadata().map(|file| file.len()));
        let bytes = lengths.sum::<io::Result<u64>>().map_err(Outputs::unwritable)?;
        if bytes > self.budget.usual {
            let limit = self.budget.usual >> 20;
            return Err(Code::StorageFailed.because(format!("the result is over the {limit} MiB of --max-uploads-mib")));
        }
        Ok(bytes)
    }

    /// Fails if the room is taken by results whose links must still work.
    pub(super) async fn keep(&self, name: &RelativePath, draft: Draft) -> Result<Promise> {
        let bytes = self.size_of([&draft])?;
        let evicted = self.ledger.lock().make_room(bytes, self.budget).ok_or_else(|| {
            let limit = self.budget.most >> 20;
            busy(&format!("results of the last {LEAST_TIME:?} fill the {limit} MiB of --max-uploads-mib (overlay=inline needs no room)"))
        })?;
        let mut room = Room { ledger: &self.ledger, bytes };
        if !evicted.is_empty() {
            // The ledger has forgotten these files, so their removal must go on even if the client leaves.
            tokio::spawn(remove(self.outputs.clone(), evicted)).await.map_err(stopped)?;
        }
        draft.keep(Claim::Unmarked).await.map_err(Outputs::unwritable)?;
        let promised_until = Arc::new(Mutex::new(Instant::now()));
        let promise = Promise(Arc::clone(&promised_until));
        let bytes = std::mem::take(&mut room.bytes);
        let entry = StoredUpload { name: name.clone(), written: Instant::now(), bytes, promised_until };
        self.ledger.lock().entries.push_back(entry);
        Ok(promise)
    }

    /// For a file that has just been stored, and whose link is given out later. Gives `None` for a file elsewhere.
    pub fn promise(&self, name: &RelativePath) -> Option<Promise> {
        if !name.path().starts_with(FOLDER) {
            return None;
        }
        let ledger = self.ledger.lock();
        let entry = ledger.entries.iter().rfind(|entry| entry.name.path() == name.path())?;
        Some(Promise(Arc::clone(&entry.promised_until)))
    }

    /// Keeps a copy of the draft of the file `original`, and gives the copy's name.
    pub(super) async fn keep_copy(&self, original: &RelativePath, draft: &Draft) -> Result<(RelativePath, Promise)> {
        let name = Self::name(Uuid::new_v4(), &original.path().to_string_lossy())?;
        let (outputs, copy_name, source) = (self.outputs.clone(), name.clone(), draft.path().to_owned());
        let copy = move || {
            let copy = outputs.draft(&copy_name)?;
            std::fs::copy(source, copy.path()).map(|_| copy).map_err(Outputs::unwritable)
        };
        self.keep(&name, blocking(copy).await??).await.map(|promise| (name, promise))
    }

    /// Deletes results in the background as they grow old, and those of a burst that lie beyond the usual budget.
    pub fn keep_expiring(self: &Arc<Self>) {
        tasks::repeat(self, EXPIRY_INTERVAL, async |results| results.expire_own().await);
        let expire_listed = async |results: Arc<Self>| results.outputs.expire(FOLDER, results.max_age, is_upload).await;
        tokio::spawn(expire_listed(Arc::clone(self)));
        tasks::repeat(self, self.listing_interval(), expire_listed);
    }

    async fn expire_own(&self) {
        let mut expired = self.ledger.lock().take_expired(self.max_age);
        expired.extend(self.ledger.lock().make_room(0, self.budget).unwrap_or_default());
        remove(self.outputs.clone(), expired).await;
    }

    fn listing_interval(&self) -> Duration {
        self.max_age.clamp(EXPIRY_INTERVAL, LISTING_INTERVAL)
    }
}

async fn remove(outputs: Outputs, names: Vec<RelativePath>) {
    for name in names {
        if let Err(why) = outputs.remove(&name).await {
            tracing::warn!("an expired upload cannot be deleted: {why}");
        }
    }
}

/// No other result is named like this: theirs have a word such as `-seg` before the extension.
fn path(id: Uuid, extension: &str) -> String {
    format!("{FOLDER}/{}.{extension}", id.simple())
}

fn is_upload(file_name: &str) -> bool {
    let Some((stem, extension)) = file_name.split_once('.').filter(|(_, extension)| EXTENSIONS.contains(extension))
    else {
        return false;
    };
    Uuid::try_parse(stem)
        .is_ok_and(|id| id.get_version_num() == 4 && path(id, extension) == format!("{FOLDER}/{file_name}"))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::storage::{Location, ResultStore, Role};

    /// Each result takes 10 bytes.
    const ROOM_FOR_TWO: UploadsBudget = UploadsBudget { usual: 25, most: 25 };

    fn start(folder: &Path, budget: UploadsBudget) -> Arc<ExpiringResults> {
        ExpiringResults::new(Outputs::new(Location::on_disk(folder)), Duration::from_secs(3600), budget).into()
    }

    async fn store(results: &Arc<ExpiringResults>) -> Result<RelativePath> {
        let mut store = ResultStore::expiring(results);
        store.add(Role::Overlay, "-seg.png", vec![0; 10])?;
        Ok(store.commit().await?.get(Role::Overlay).unwrap().clone())
    }

    #[tokio::test(start_paused = true)]
    async fn the_oldest_makes_room_only_after_the_least_time() {
        let folder = tempfile::tempdir().unwrap();
        let results = start(folder.path(), ROOM_FOR_TWO);
        let [first, second] = [store(&results).await.unwrap(), store(&results).await.unwrap()];
        tokio::time::advance(LEAST_TIME - Duration::from_millis(1)).await;
        assert_eq!(store(&results).await.err().map(|error| error.code), Some(Code::Overloaded));
        tokio::time::advance(Duration::from_millis(1)).await;
        let names = [first, second, store(&results).await.unwrap()];
        assert_eq!(names.map(|name| folder.path().join(name.path()).exists()), [false, true, true]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_least_time_counts_from_the_end_of_a_promise() {
        let folder = tempfile::tempdir().unwrap();
        let results = start(folder.path(), ROOM_FOR_TWO);
        let [first, second] = [store(&results).await.unwrap(), store(&results).await.unwrap()];
        let promise = results.promise(&first);
        tokio::time::advance(2 * LEAST_TIME).await;
        store(&results).await.unwrap();
        drop(promise);
        assert_eq!(store(&results).await.err().map(|error| error.code), Some(Code::Overloaded));
        assert_eq!([first, second].map(|name| folder.path().join(name.path()).exists()), [true, false]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_passes_the_usual_budget_only_for_the_least_time() {
        let folder = tempfile::tempdir().unwrap();
        let results = start(folder.path(), UploadsBudget { usual: 15, most: 35 });
        let names = [store(&results).await.unwrap(), store(&results).await.unwrap(), store(&results).await.unwrap()];
        let existing = || names.each_ref().map(|name| folder.path().join(name.path()).exists());
        assert_eq!(store(&results).await.err().map(|error| error.code), Some(Code::Overloaded));
        results.expire_own().await;
        assert_eq!(existing(), [true, true, true]);
        tokio::time::advance(LEAST_TIME).await;
        results.expire_own().await;
        assert_eq!(existing(), [false, false, true]);
    }
}
