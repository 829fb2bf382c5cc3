//! The results of uploads, under `outputs/uploads/`, which expire.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use uuid::Uuid;

use super::draft::{Claim, Draft};
use super::outputs::Outputs;
use super::relative_path::RelativePath;
use crate::error::{Code, Result};
use crate::periodic;

const FOLDER: &str = "uploads";
const EXPIRY_INTERVAL: Duration = Duration::from_secs(1);
/// At least so often the folder is listed, for the results of other gateways that are gone.
const LISTING_INTERVAL: Duration = Duration::from_secs(300);
const EXTENSIONS: [&str; 8] = ["png", "jpg", "mp4", "csv", "txt", "json", "jsonl", "geojson"];

pub struct Uploads {
    outputs: Outputs,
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

impl Uploads {
    /// Takes charge of what earlier runs left.
    pub fn new(outputs: Outputs, max_age: Duration, max_bytes: u64) -> Self {
        let mut entries = left_over(&outputs).unwrap_or_default();
        entries.sort_by_key(|entry| entry.written);
        let ledger = Ledger { bytes: entries.iter().map(|entry| entry.bytes).sum(), entries: entries.into() };
        Self { outputs, max_age, max_bytes, ledger: Mutex::new(ledger) }
    }

    /// Stores a PNG under a name that nobody can guess.
    pub fn store(&self, png: &[u8]) -> Result<RelativePath> {
        self.store_as("png", png)
    }

    pub(super) fn store_as(&self, extension: &str, bytes: &[u8]) -> Result<RelativePath> {
        let (name, mut draft) = self.draft(extension)?;
        draft.write_all(bytes).map_err(Outputs::unwritable)?;
        self.keep(name, draft)
    }

    /// Such a name, and the draft of its file.
    pub fn draft(&self, extension: &str) -> Result<(RelativePath, Draft)> {
        let name = RelativePath::new(path(Uuid::new_v4(), extension))?;
        self.outputs.draft(&name).map(|draft| (name, draft))
    }

    /// The size of one result's files. It fails if they would not fit even alone.
    pub fn size_of<'a>(&self, drafts: impl IntoIterator<Item = &'a Draft>) -> Result<u64> {
        let lengths = drafts.into_iter().map(|draft| draft.path().metadata().map(|file| file.len()));
        let bytes = lengths.sum::<io::Result<u64>>().map_err(Outputs::unwritable)?;
        if bytes > self.max_bytes {
            let limit = self.max_bytes >> 20;
            return Err(Code::StorageFailed.because(format!("the result is over the {limit} MiB of --max-uploads-mib")));
        }
        Ok(bytes)
    }

    pub fn keep(&self, name: RelativePath, draft: Draft) -> Result<RelativePath> {
        let bytes = self.size_of([&draft])?;
        self.make_room(bytes);
        draft.keep(Claim::Unmarked).map_err(Outputs::unwritable)?;
        let mut ledger = self.ledger.lock();
        ledger.bytes += bytes;
        ledger.entries.push_back(StoredUpload { name: name.clone(), written: SystemTime::now(), bytes });
        Ok(name)
    }

    /// Deletes results in the background as they grow old.
    pub fn keep_expiring(self: &Arc<Self>) {
        periodic::repeat(self, EXPIRY_INTERVAL, async |uploads| {
            _ = tokio::task::spawn_blocking(move || uploads.make_room(0)).await;
        });
        periodic::repeat(self, self.listing_interval(), async |uploads| {
            _ = tokio::task::spawn_blocking(move || uploads.outputs.expire(FOLDER, uploads.max_age, is_upload)).await;
        });
    }

    pub fn listing_interval(&self) -> Duration {
        self.max_age.clamp(EXPIRY_INTERVAL, LISTING_INTERVAL)
    }

    /// Deletes what is too old, and then the oldest until `bytes` more would fit.
    fn make_room(&self, bytes: u64) {
        let expired = |entry: &StoredUpload| entry.written.elapsed().is_ok_and(|age| age > self.max_age);
        let take_oldest = || {
            let Ledger { entries, bytes: total } = &mut *self.ledger.lock();
            entries
                .pop_front_if(|oldest| *total + bytes > self.max_bytes || expired(oldest))
                .inspect(|oldest| *total -= oldest.bytes)
        };
        for oldest in std::iter::from_fn(take_oldest) {
            if let Err(why) = self.outputs.remove(&oldest.name) {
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

fn left_over(outputs: &Outputs) -> io::Result<Vec<StoredUpload>> {
    let entries = outputs.list(FOLDER)?.into_iter().filter(|file| is_upload(&file.name)).filter_map(|file| {
        Some(StoredUpload {
            name: RelativePath::new(format!("{FOLDER}/{}", file.name)).ok()?,
            written: file.modified,
            bytes: file.length,
        })
    });
    Ok(entries.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[test]
    fn the_oldest_make_room_for_the_newest() {
        let folder = tempfile::tempdir().unwrap();
        let uploads = Uploads::new(Outputs::new(folder.path().into()), HOUR, 25);
        let names = [(); 3].map(|()| uploads.store(&[0; 10]).unwrap());
        assert_eq!(names.map(|name| folder.path().join(name.path()).exists()), [false, true, true]);
    }

    #[test]
    fn old_uploads_of_an_earlier_run_expire_and_nothing_else_does() {
        let folder = tempfile::tempdir().unwrap();
        let start = || Uploads::new(Outputs::new(folder.path().into()), HOUR, 1000);
        let [fresh, old] = [(); 2].map(|()| start().store(b"png").unwrap().path().to_owned());
        let others = ["a-seg.png".into(), "uploads/a-seg.png".into(), format!("uploads/{}.png", Uuid::new_v4()).into()];
        for path in others.iter().chain([&old]) {
            let file = std::fs::File::create(folder.path().join(path)).unwrap();
            file.set_modified(SystemTime::now() - 2 * HOUR).unwrap();
        }
        start().make_room(0);
        assert!(!folder.path().join(old).exists());
        assert!(others.iter().chain([&fresh]).all(|path| folder.path().join(path).exists()));
    }
}
