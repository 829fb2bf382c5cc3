//! The results of uploads, under `outputs/uploads/`, which expire.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use seggate_engine::tasks::{self, blocking};
use seggate_vision::error::{Code, Result};
use uuid::Uuid;

use super::draft::{Claim, Draft};
use super::outputs::Outputs;
use super::relative_path::RelativePath;

const FOLDER: &str = "uploads";
const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// At least so often the folder is listed, for the results of other gateways that are gone.
const LISTING_INTERVAL: Duration = Duration::from_secs(300);
const EXTENSIONS: [&str; 10] = ["pgw", "png.aux.xml", "png", "jpg", "mp4", "csv", "txt", "json", "jsonl", "geojson"];

pub struct ExpiringResults {
    pub(super) outputs: Outputs,
    pub max_age: Duration,
    max_bytes: u64,
    ledger: Mutex<Ledger>,
}

/// What is stored, oldest first, so that no request has to list the folder.
#[derive(Default)]
struct Ledger {
    entries: VecDeque<StoredUpload>,
    bytes: u64,
}

struct StoredUpload {
    name: RelativePath,
    written: SystemTime,
    bytes: u64,
}

impl ExpiringResults {
    /// Takes charge of what earlier runs left.
    pub async fn new(outputs: Outputs, max_age: Duration, max_bytes: u64) -> Self {
        let mut entries = left_over(&outputs).await.unwrap_or_default();
        entries.sort_by_key(|entry| entry.written);
        let ledger = Ledger { bytes: entries.iter().map(|entry| entry.bytes).sum(), entries: entries.into() };
        Self { outputs, max_age, max_bytes, ledger: Mutex::new(ledger) }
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
        if bytes > self.max_bytes {
            let limit = self.max_bytes >> 20;
            return Err(Code::StorageFailed.because(format!("the result is over the {limit} MiB of --max-uploads-mib")));
        }
        Ok(bytes)
    }

    pub(super) async fn keep(&self, name: &RelativePath, draft: Draft) -> Result<()> {
        let bytes = self.size_of([&draft])?;
        self.make_room(bytes).await;
        draft.keep(Claim::Unmarked).await.map_err(Outputs::unwritable)?;
        let mut ledger = self.ledger.lock();
        ledger.bytes += bytes;
        ledger.entries.push_back(StoredUpload { name: name.clone(), written: SystemTime::now(), bytes });
        Ok(())
    }

    /// Keeps a copy of the draft of the file `original`, and gives the copy's name.
    pub(super) async fn keep_copy(&self, original: &RelativePath, draft: &Draft) -> Result<RelativePath> {
        let name = Self::name(Uuid::new_v4(), &original.path().to_string_lossy())?;
        let (outputs, copy_name, source) = (self.outputs.clone(), name.clone(), draft.path().to_owned());
        let copy = move || {
            let copy = outputs.draft(&copy_name)?;
            std::fs::copy(source, copy.path()).map(|_| copy).map_err(Outputs::unwritable)
        };
        self.keep(&name, blocking(copy).await??).await.map(|()| name)
    }

    /// Deletes results in the background as they grow old.
    pub fn keep_expiring(self: &Arc<Self>) {
        tasks::repeat(self, EXPIRY_INTERVAL, async |results| results.make_room(0).await);
        tasks::repeat(self, self.listing_interval(), async |results| {
            results.outputs.expire(FOLDER, results.max_age, is_upload).await
        });
    }

    pub fn listing_interval(&self) -> Duration {
        self.max_age.clamp(EXPIRY_INTERVAL, LISTING_INTERVAL)
    }

    /// Deletes what is too old, and then the oldest until `bytes` more would fit.
    async fn make_room(&self, bytes: u64) {
        let expired = |entry: &StoredUpload| entry.written.elapsed().is_ok_and(|age| age > self.max_age);
        let take_oldest = || {
            let Ledger { entries, bytes: total } = &mut *self.ledger.lock();
            entries
                .pop_front_if(|oldest| *total + bytes > self.max_bytes || expired(oldest))
                .inspect(|oldest| *total -= oldest.bytes)
        };
        while let Some(oldest) = take_oldest() {
            if let Err(why) = self.outputs.remove(&oldest.name).await {
                tracing::warn!("an expired upload cannot be deleted: {why}");
            }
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

async fn left_over(outputs: &Outputs) -> io::Result<Vec<StoredUpload>> {
    let entries =
        outputs.folder().join(FOLDER).list().await?.into_iter().filter(|file| is_upload(&file.name)).filter_map(
            |file| {
                Some(StoredUpload {
                    name: RelativePath::new(format!("{FOLDER}/{}", file.name)).ok()?,
                    written: file.modified,
                    bytes: file.length,
                })
            },
        );
    Ok(entries.collect())
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};

    use super::*;
    use crate::storage::{Location, ResultStore, Role};

    const HOUR: Duration = Duration::from_secs(3600);

    async fn start(folder: &Path, max_bytes: u64) -> Arc<ExpiringResults> {
        ExpiringResults::new(Outputs::new(Location::on_disk(folder)), HOUR, max_bytes).await.into()
    }

    /// Stores ten bytes.
    async fn store(results: &Arc<ExpiringResults>) -> PathBuf {
        let mut store = ResultStore::expiring(results);
        store.add(Role::Overlay, "-seg.png", vec![0; 10]).unwrap();
        store.commit().await.unwrap().get(Role::Overlay).unwrap().path().into()
    }

    #[tokio::test]
    async fn the_oldest_make_room_for_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let results = start(folder.path(), 25).await;
        let names = [store(&results).await, store(&results).await, store(&results).await];
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [false, true, true]);
    }

    #[tokio::test]
    async fn only_old_uploads_of_an_earlier_run_expire() {
        let folder = tempfile::tempdir().unwrap();
        let earlier = start(folder.path(), 1000).await;
        let [fresh, old] = [store(&earlier).await, store(&earlier).await];
        let others = ["a-seg.png".into(), "uploads/a-seg.png".into(), format!("uploads/{}.png", Uuid::new_v4()).into()];
        for path in others.iter().chain([&old]) {
            let file = std::fs::File::create(folder.path().join(path)).unwrap();
            file.set_modified(SystemTime::now() - 2 * HOUR).unwrap();
        }
        start(folder.path(), 1000).await.make_room(0).await;
        assert!(!folder.path().join(old).exists());
        assert!(others.iter().chain([&fresh]).all(|path| folder.path().join(path).exists()));
    }
}
