//! The names of drafts, and the removal of those whose writer was killed.
//!
//! A writer holds a lock on its draft. A shared volume may not show one machine's locks to another, so the name also
//! says which machine it is from, and another machine's draft is left until it is old.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use same_file::Handle;
use seggate_vision::digest::sha256;
use walkdir::WalkDir;

const PREFIX: &str = ".seggate-";
/// A lock's file holds no data and names no machine, so it may go as soon as nobody holds it.
pub const LOCK_PREFIX: &str = ".seggate-lock-";
pub const SUFFIX: &str = ".part";
/// No writer leaves its draft unchanged for so long.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// Each job has a folder of its own, so a server forgets which folders it has swept once there are this many.
const MAX_REMEMBERED: usize = 10_000;

/// How the names of this machine's drafts start.
pub static OWN_PREFIX: LazyLock<String> = LazyLock::new(|| {
    format!("{PREFIX}{:.6}-", sha256(gethostname::gethostname().as_encoded_bytes()).unwrap_or_default())
});

/// Clears one folder, unless this process has done so before. This blocks.
pub fn sweep_once(folder: &Path) {
    static SWEPT: LazyLock<Mutex<HashSet<PathBuf>>> = LazyLock::new(Mutex::default);
    let mut swept = SWEPT.lock();
    if swept.len() >= MAX_REMEMBERED {
        swept.clear();
    }
    let is_new = swept.insert(folder.into());
    drop(swept);
    if is_new {
        sweep(folder, 1);
    }
}

/// Clears a folder down to this depth, at which 1 is its own files. This blocks.
pub fn sweep(folder: &Path, depth: usize) {
    for entry in WalkDir::new(folder).max_depth(depth).into_iter().flatten() {
        let name = entry.file_name().to_string_lossy();
        if name.starts_with(PREFIX) && name.ends_with(SUFFIX) && entry.file_type().is_file() {
            let may_go_at_once = name.starts_with(&*OWN_PREFIX) || name.starts_with(LOCK_PREFIX);
            _ = remove_if_abandoned(entry.path(), may_go_at_once);
        }
    }
}

fn remove_if_abandoned(path: &Path, may_go_at_once: bool) -> io::Result<()> {
    let file = File::options().write(true).open(path)?;
    let is_old = file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
    if !(may_go_at_once || is_old) {
        return Ok(());
    }
    file.try_lock()?;
    let locked = Handle::from_file(file)?;
    // A lock's name is used again and again, so it may lead to the next holder's file by now.
    if Handle::from_path(path)? == locked {
        fs::remove_file(path)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::storage::{Draft, Location};

    #[test]
    fn only_a_draft_that_nobody_writes_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let live = Draft::create(&Location::on_disk(folder.path().join("a.png"))).unwrap();
        let make = |name: &str, age: u64| {
            let path = folder.path().join(name);
            File::create(&path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age)).unwrap();
            path
        };
        let removed = [make(&format!("{}x{SUFFIX}", *OWN_PREFIX), 0), make(".seggate-other-x.part", 4000)];
        let kept = [make(".seggate-other-y.part", 60), make("film.part", 4000), live.path().into()];
        sweep(folder.path(), 1);
        assert!(kept.iter().all(|path| path.exists()) && !removed.iter().any(|path| path.exists()));
    }
}
