//! Which files seggate wrote, and from what. It decides what may be replaced, and what need not be made again.
//!
//! The mark is an extended attribute of the file, so it moves with it and clutters no folder. On a file system that
//! has none, it is a hidden file beside it. In a bucket it is in the object's metadata, which another writer does not keep.
//! So a label, which people correct and upload anew, has the hidden object beside it as well.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use seggate_vision::digest::sha256;
use seggate_vision::read_at::{ReadAt, Reader, on_disk};
use serde::{Deserialize, Serialize};

const ATTRIBUTE: &str = "user.seggate";
const SET_ASIDE: &str = "before-";
const LABEL_EXTENSIONS: [&str; 3] = ["txt", "json", "geojson"];
/// A small file is text, which may be corrected without a change of length. A larger one is compressed.
const MAX_QUICKLY_HASHED: u64 = 64 << 10;

#[derive(Clone, Deserialize, Serialize)]
pub struct Mark {
    /// What the file was made from, in the writer's own terms.
    pub recipe: String,
    #[serde(flatten)]
    fingerprint: Fingerprint,
    /// Whether someone else's file with the very same bytes was there before.
    pub(super) was_there: bool,
}

/// The file as it was written.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fingerprint {
    Sha256(String),
    Length(u64),
}

impl Mark {
    /// The mark of a file on a disk, unless it is missing or seggate did not write it. These functions all block.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let text = xattr::get(path, ATTRIBUTE).ok().flatten().or_else(|| fs::read(sidecar(path)).ok())?;
        Self::parse(&text).filter(|_| path.is_file())
    }

    /// As [`Self::of`], for a file that is still as it was written.
    pub(super) fn of_intact(path: &Path) -> Option<Self> {
        Self::of(path).filter(|mark| match &mark.fingerprint {
            Fingerprint::Sha256(then) => File::open(path).and_then(sha256).is_ok_and(|now| now == *then),
            Fingerprint::Length(then) => path.metadata().is_ok_and(|now| now.len() == *then),
        })
    }

    /// The mark of a file on a disk that holds nothing of anybody else's, and so may be replaced or removed.
    pub fn of_own(path: &Path) -> Option<Self> {
        Self::of_intact(path).filter(|mark| !mark.was_there)
    }

    /// Marks a recording, which was written in its place.
    pub fn put_on_recording(path: &Path) -> io::Result<()> {
        let fingerprint = Fingerprint::Length(path.metadata()?.len());
        Self { recipe: "a live stream".into(), fingerprint, was_there: false }.attach(path, path)
    }

    /// Removes the mark that may lie beside a file which has been removed.
    pub(super) fn remove_beside(path: &Path) {
        _ = fs::remove_file(sidecar(path));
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
            let open = |path: &Path| File::open(path).and_then(on_disk).ok();
            let is_plain_file = path.is_file() && !path.is_symlink();
            let files = is_plain_file.then(|| open(path).zip(open(draft))).flatten();
            self.was_there = files.is_some_and(|(earlier, draft)| have_same_bytes(&*earlier, &*draft));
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

/// This blocks.
pub(super) fn have_same_bytes(one: &dyn ReadAt, other: &dyn ReadAt) -> bool {
    let digest = |file: &dyn ReadAt| sha256(Reader::new(file)).ok();
    one.length() == other.length() && digest(one).is_some_and(|own| Some(own) == digest(other))
}

/// The name that a file gets when it is the `number`th to be set aside from `path`.
pub fn set_aside_name(path: &Path, number: u64) -> PathBuf {
    path.with_added_extension(format!("{SET_ASIDE}{number}"))
}

fn set_aside(path: &Path) -> io::Result<()> {
    let mut names = (1..).map(|number| set_aside_name(path, number));
    let kept = names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default();
    fs::rename(path, &kept).map(|()| warn_of_setting_aside(path, &kept))
}

pub(super) fn warn_of_setting_aside(path: &Path, kept: &Path) {
    tracing::warn!("{path:?} was written or changed by someone else, so it is kept as {kept:?}");
}

/// Whether this is the name that a file gets when it is set aside.
pub fn is_set_aside(path: &Path) -> bool {
    let number = path.extension().and_then(|extension| extension.to_str()?.strip_prefix(SET_ASIDE));
    number.is_some_and(|number| number.parse::<u64>().is_ok())
}

/// Where a bucket has a second copy of this result's mark, if the result is a label.
pub(super) fn sidecar_in_bucket(path: &Path) -> Option<PathBuf> {
    path.extension().is_some_and(|own| LABEL_EXTENSIONS.iter().any(|label| own == *label)).then(|| sidecar(path))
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
            assert_eq!((Mark::of(&path).is_some(), Mark::of_intact(&path).is_some()), (true, is_intact));
        }
    }
}
