//! Which files a batch run wrote, and from what. It decides what may be replaced, and what need not be made again.
//!
//! The mark is an extended attribute of the file, so it moves with it and clutters no folder. On a file system that
//! has none, it is a hidden file beside it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use digest_io::IoWrapper;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use xattr::FileExt;

const ATTRIBUTE: &str = "user.seggate";
const SET_ASIDE: &str = "before-";

#[derive(Deserialize, Serialize)]
pub struct Mark {
    /// What the file was made from, in the writer's own terms.
    pub recipe: String,
    /// The file's SHA-256 when it was written.
    sha256: String,
    /// Whether someone else's file with the very same bytes was there before.
    was_there: bool,
}

impl Mark {
    /// Gives `None` for a file that is missing, or that no batch run wrote.
    pub fn of(path: &Path) -> Option<Self> {
        let text = xattr::get(path, ATTRIBUTE).ok().flatten().or_else(|| fs::read(sidecar(path)).ok())?;
        serde_json::from_slice(&text).ok().filter(|_| path.is_file())
    }

    /// Whether the file at `path` is still as it was written.
    pub fn is_intact(&self, path: &Path) -> bool {
        File::open(path).and_then(sha256).is_ok_and(|now| now == self.sha256)
    }

    pub(super) fn new(draft: &Path, recipe: &str) -> io::Result<Self> {
        Ok(Self { recipe: recipe.into(), sha256: sha256(File::open(draft)?)?, was_there: false })
    }

    /// Marks a `draft` that is about to become `path`. What lies there now is set aside, unless a batch run wrote it
    /// and nobody has changed it since.
    pub(super) fn claim(mut self, path: &Path, draft: &File) -> io::Result<()> {
        let is_replaceable = Mark::of(path).is_some_and(|old| !old.was_there && old.is_intact(path));
        if !is_replaceable && path.symlink_metadata().is_ok_and(|old| !old.is_dir()) {
            self.was_there = path.is_file() && !path.is_symlink() && self.is_intact(path);
            if !self.was_there {
                set_aside(path)?;
            }
        }
        let text = serde_json::to_vec(&self)?;
        draft.set_xattr(ATTRIBUTE, &text).or_else(|_| fs::write(sidecar(path), text))
    }
}

fn set_aside(path: &Path) -> io::Result<()> {
    let mut number = 1;
    let kept = loop {
        let candidate = path.with_added_extension(format!("{SET_ASIDE}{number}"));
        if candidate.symlink_metadata().is_err() {
            break candidate;
        }
        number += 1;
    };
    fs::rename(path, &kept)?;
    tracing::warn!("{path:?} was written or changed by someone else, so it is kept as {kept:?}");
    Ok(())
}

/// Whether this is the name that a file gets when it is set aside.
pub fn is_set_aside(path: &Path) -> bool {
    let number = path.extension().and_then(|extension| extension.to_str()?.strip_prefix(SET_ASIDE));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

fn sidecar(path: &Path) -> PathBuf {
    path.with_file_name(OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".seggate".as_ref()]))
}

/// The SHA-256 of all that `reader` gives, in hexadecimal.
pub fn sha256(reader: impl Read) -> io::Result<String> {
    let mut hasher = IoWrapper(Sha256::new());
    io::copy(&mut BufReader::with_capacity(256 << 10, reader), &mut hasher)?;
    Ok(hex::encode(hasher.0.finalize()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_beside_its_file_counts_as_one_on_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.txt");
        let mark = Mark { recipe: "r".into(), sha256: sha256(&b"text"[..]).unwrap(), was_there: false };
        fs::write(folder.path().join(".a.txt.seggate"), serde_json::to_vec(&mark).unwrap()).unwrap();
        assert!(Mark::of(&path).is_none());
        for (text, is_intact) in [("text", true), ("edited", false)] {
            fs::write(&path, text).unwrap();
            assert_eq!(Mark::of(&path).unwrap().is_intact(&path), is_intact);
        }
    }
}
