//! Which files seggate wrote, and from what. It decides what may be replaced, and what need not be made again.
//!
//! The mark is an extended attribute of the file, so it moves with it and clutters no folder. On a file system that
//! has none, it is a hidden file beside it. In a bucket it is in the object's metadata, which another writer does not keep.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bucket::{Object, is_in_bucket};
use super::digest::sha256;
use super::files;
use super::stored_file::Reader;

const ATTRIBUTE: &str = "user.seggate";
const SET_ASIDE: &str = "before-";
/// A small file is text, which may be corrected without a change of length. A larger one is compressed.
const MAX_QUICKLY_HASHED: u64 = 64 << 10;

#[derive(Deserialize, Serialize)]
pub struct Mark {
    /// What the file was made from, in the writer's own terms.
    pub recipe: String,
    #[serde(flatten)]
    fingerprint: Fingerprint,
    /// Whether someone else's file with the very same bytes was there before.
    pub(super) was_there: bool,
}

/// The file as it was written.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fingerprint {
    Sha256(String),
    Length(u64),
}

impl Mark {
    /// Gives `None` for a file that is missing, or that seggate did not write.
    pub fn of(path: &Path) -> Option<Self> {
        if is_in_bucket(path) {
            return Self::parse(&Object::at(path).ok()?.head().ok()??.mark?);
        }
        let text = xattr::get(path, ATTRIBUTE).ok().flatten().or_else(|| fs::read(sidecar(path)).ok())?;
        serde_json::from_slice(&text).ok().filter(|_| path.is_file())
    }

    /// As [`Self::of`], for a file that holds nothing of anybody else's, and so may be replaced or removed.
    pub fn of_own(path: &Path) -> Option<Self> {
        Self::of(path).filter(|mark| !mark.was_there && mark.is_intact(path))
    }

    /// Whether the file at `path` is still as it was written.
    pub fn is_intact(&self, path: &Path) -> bool {
        match &self.fingerprint {
            _ if is_in_bucket(path) => true,
            Fingerprint::Sha256(then) => File::open(path).and_then(sha256).is_ok_and(|now| now == *then),
            Fingerprint::Length(then) => path.metadata().is_ok_and(|now| now.len() == *then),
        }
    }

    /// Marks a recording, which was written in its place.
    pub fn put_on_recording(path: &Path) -> io::Result<()> {
        let fingerprint = Fingerprint::Length(path.metadata()?.len());
        Self { recipe: "a live stream".into(), fingerprint, was_there: false }.attach(path, path)
    }

    /// Deletes a file, and its mark if that lies beside it.
    pub fn remove_with_file(path: &Path) -> io::Result<()> {
        files::remove(path).inspect(|()| _ = fs::remove_file(sidecar(path)))
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        serde_json::from_slice(text).ok()
    }

    pub(super) fn new(draft: &Path, recipe: &str) -> io::Result<Self> {
        Ok(Self {
            recipe: recipe.into(),
            fingerprint: Fingerprint::Sha256(sha256(File::open(draft)?)?),
            was_there: false,
        })
    }

    pub(super) fn quick(draft: &Path) -> io::Result<Self> {
        match draft.metadata()?.len() {
            ..=MAX_QUICKLY_HASHED => Self::new(draft, "served"),
            length => Ok(Self { recipe: "served".into(), fingerprint: Fingerprint::Length(length), was_there: false }),
        }
    }

    /// Marks a `draft` that is about to become `path`. What lies there now is set aside, unless it is seggate's own.
    pub(super) fn claim(mut self, path: &Path, draft: &Path) -> io::Result<()> {
        if path.symlink_metadata().is_ok_and(|old| !old.is_dir()) && Mark::of_own(path).is_none() {
            self.was_there = !path.is_symlink() && have_same_bytes(path, draft);
            if !self.was_there {
                set_aside(path)?;
            }
        }
        self.attach(draft, path)
    }

    /// `file` has the name `path`, or is about to.
    fn attach(&self, file: &Path, path: &Path) -> io::Result<()> {
        let text = serde_json::to_vec(self)?;
        xattr::set(file, ATTRIBUTE, &text).or_else(|_| fs::write(sidecar(path), text))
    }
}

/// Whether both are regular files, with the same contents.
pub fn have_same_bytes(one: &Path, other: &Path) -> bool {
    let (Ok(one), Ok(other)) = (files::open(one), files::open(other)) else { return false };
    one.length() == other.length()
        && sha256(Reader::new(&*one)).is_ok_and(|own| sha256(Reader::new(&*other)).is_ok_and(|theirs| own == theirs))
}

/// The name that a file gets when it is the `number`th to be set aside from `path`.
pub fn set_aside_name(path: &Path, number: u64) -> PathBuf {
    path.with_added_extension(format!("{SET_ASIDE}{number}"))
}

pub(super) fn set_aside(path: &Path) -> io::Result<()> {
    let mut number = 1;
    let kept = loop {
        let candidate = set_aside_name(path, number);
        if !files::exists(&candidate)? {
            break candidate;
        }
        number += 1;
    };
    if is_in_bucket(path) {
        // A copy is enough, since the upload that follows replaces the original.
        Object::at(path)?.copy_to(&Object::at(&kept)?)?;
    } else {
        fs::rename(path, &kept)?;
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mark_beside_its_file_counts_as_one_on_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.txt");
        let mark = serde_json::json!({"recipe": "r", "sha256": sha256(&b"text"[..]).unwrap(), "was_there": false});
        fs::write(folder.path().join(".a.txt.seggate"), serde_json::to_vec(&mark).unwrap()).unwrap();
        assert!(Mark::of(&path).is_none());
        for (text, is_intact) in [("text", true), ("edited", false)] {
            fs::write(&path, text).unwrap();
            assert_eq!(Mark::of(&path).unwrap().is_intact(&path), is_intact);
        }
    }
}
