//! The folder that a gateway's log is in. A log has one writer, which holds a lock on its folder.
//!
//! The gateway that runs cameras has `events/`, so that it finds their totals again. Any number of others may share the
//! outputs folder, and each takes the first free one of `events/jobs-1/`, `events/jobs-2/` and so on.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Context;
use seggate_vision::digest::sha256;

use crate::storage::Outputs;

const MAX_GATEWAYS: usize = 1024;

pub struct Place {
    pub folder: PathBuf,
    _lock: File,
}

impl Place {
    /// The folder that all the logs are under. A bucket can be neither appended to nor locked, so the events of its jobs
    /// wait in this machine's cache folder.
    pub fn root(outputs: &Outputs, has_cameras: bool) -> anyhow::Result<PathBuf> {
        let outputs = outputs.folder();
        if has_cameras || outputs.is_on_disk() {
            let why = "cameras keep their events in --outputs, which must be a folder and not a bucket";
            return Ok(outputs.require_disk(why)?.join("events"));
        }
        let cache =
            dirs::cache_dir().context("with --outputs in a bucket, events wait in the cache folder; set HOME")?;
        Ok(cache.join(format!("seggate/events-{:.16}", sha256(outputs.to_string().as_bytes())?)))
    }

    /// This blocks.
    pub fn take(root: &Path, has_cameras: bool) -> anyhow::Result<Self> {
        if has_cameras {
            let why = "another gateway runs cameras with the same --outputs; give each a folder of its own";
            return Self::lock(root.into())?.context(why);
        }
        let free = job_folders(root).find_map(|folder| Self::lock(folder).transpose());
        Ok(free.with_context(|| format!("{MAX_GATEWAYS} other gateways have the same --outputs"))??)
    }

    /// The logs of jobs whose gateways are gone. This blocks.
    pub fn abandoned(root: &Path) -> Vec<Self> {
        let folders = job_folders(root).take_while(|folder| folder.is_dir());
        folders.filter_map(|folder| Self::lock(folder).ok()?).collect()
    }

    /// Gives `None` if another gateway has the folder.
    pub fn lock(folder: PathBuf) -> io::Result<Option<Self>> {
        fs::create_dir_all(&folder)?;
        let lock = File::options().create(true).append(true).open(folder.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { folder, _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

fn job_folders(root: &Path) -> impl Iterator<Item = PathBuf> {
    (1..=MAX_GATEWAYS).map(|number| root.join(format!("jobs-{number}")))
}
