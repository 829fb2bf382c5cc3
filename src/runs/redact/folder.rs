//! The `--outputs` folder of a redaction, which is about to be published.
//!
//! Nothing under a result's name may look safe and not be, and nothing of the user's may be lost. So what can be made
//! again is removed before the work starts, and anything else in a result's place makes that file fail.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use anyhow::ensure;

use crate::codec::Encoding;
use crate::error::{Code, Result};
use crate::runs::media::refuse_address;
use crate::runs::picture_file::STANDARD_INPUT;
use crate::storage::{self, Mark, Outputs, RelativePath, have_same_bytes, is_in_bucket, set_aside_name, sha256};
use crate::video::StreamAddress;

/// A result's recipe starts with this. In release 0.1.0 it had nothing else.
const REDACTED: &str = "redacted";

pub struct Folder {
    pub outputs: Outputs,
    /// A digest of the models and the options.
    settings: String,
}

/// The name of a result, which may be written.
#[derive(Clone)]
pub struct Place {
    pub name: RelativePath,
    /// Whether this very result lies there already.
    pub is_done: bool,
}

impl Folder {
    pub fn new(path: PathBuf, settings: &str) -> Self {
        Self { outputs: Outputs::new(path), settings: digest(settings.as_bytes()) }
    }

    /// What a result is marked with: digests of its original's path and contents, and of the settings. The mark
    /// travels with the file, so it tells nothing of them.
    pub fn recipe(&self, original: &Path, original_sha256: &str) -> String {
        [REDACTED, &path_digest(original), &digest(original_sha256.as_bytes()), &self.settings].join(" ")
    }

    /// Removes this original's results that other settings made, in any format, and plain copies of it. This blocks.
    pub fn withdraw_stale(&self, original: &Path, own_name: &RelativePath) -> Result<()> {
        let recipe = LazyCell::new(|| self.recipe(original, &contents_of(original)));
        let converted = [Encoding::Png, Encoding::Jpeg(1)].map(|encoding| converted_name(original, own_name, encoding));
        for name in converted.iter().chain([own_name]).filter(|name| self.outputs.open(name).is_ok()) {
            let path = self.outputs.path_of(name);
            let is_stale = match Mark::of_own(&path) {
                _ if path.is_symlink() || may_be_same_file(&path, original) => false,
                Some(mark) if mark.recipe == REDACTED => name == own_name,
                Some(mark) if have_one_original(&mark.recipe, &recipe) => mark.recipe != *recipe,
                _ => have_same_bytes(&path, original),
            };
            if is_stale {
                Mark::remove_with_file(&path).map_err(Outputs::unwritable)?;
            }
        }
        Ok(())
    }

    /// Fails if something else lies in the result's place. With an `encoding`, its name gets that extension. This blocks.
    pub fn place(&self, original: &Path, own_name: &RelativePath, encoding: Option<Encoding>) -> Result<Place> {
        if lies_in(original, self.outputs.folder()) {
            return Err(Code::BadOption.because("it is a link to a file in the --outputs folder"));
        }
        self.withdraw_stale(original, own_name)?;
        let name = encoding.map_or_else(|| own_name.clone(), |encoding| converted_name(original, own_name, encoding));
        let path = self.outputs.path_of(&name);
        let refuse =
            |why: String| Err(Code::StorageFailed.because(format!("{why}; move it away, or give another --outputs")));
        let set_aside = set_aside_name(&path, 1);
        if storage::exists(&set_aside).map_err(Outputs::unwritable)? {
            return refuse(format!("{set_aside:?} lies beside its result, and may not be redacted"));
        }
        if !storage::exists(&path).map_err(Outputs::unwritable)? {
            return Ok(Place { name, is_done: false });
        }
        match Mark::of_own(&path).map(|mark| mark.recipe) {
            Some(recipe) if recipe == self.recipe(original, &contents_of(original)) => {
                Ok(Place { name, is_done: true })
            }
            Some(recipe) if recipe.starts_with(REDACTED) => refuse(format!("{path:?} is the result of another file")),
            _ => refuse(format!("{path:?} is in its result's place, and is not as a redaction left it")),
        }
    }
}

/// An original is still the same if it has been edited, or if it has been moved.
fn have_one_original(recipe: &str, other: &str) -> bool {
    let [one, other]: [Vec<&str>; 2] = [recipe, other].map(|recipe| recipe.split(' ').collect());
    matches!((&one[..], &other[..]), ([REDACTED, path, contents, _], [_, other_path, other_contents, _]) if path == other_path || contents == other_contents)
}

/// A picture keeps its extension as well if it would otherwise get the name of another.
fn converted_name(original: &Path, own_name: &RelativePath, encoding: Encoding) -> RelativePath {
    let extensions: &[&str] = if encoding == Encoding::Png { &["png"] } else { &["jpg", "jpeg"] };
    let has = |extension: &&str| own_name.path().extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    if extensions.iter().any(has) {
        return own_name.clone();
    }
    own_name.result_stem(original).with_suffix(&format!(".{}", extensions[0]))
}

/// A pipe is left alone, because it can be read only once.
fn contents_of(original: &Path) -> String {
    storage::sha256_of(original).unwrap_or_default()
}

fn may_be_same_file(one: &Path, other: &Path) -> bool {
    if is_in_bucket(one) || is_in_bucket(other) {
        one == other
    } else {
        same_file::is_same_file(one, other).unwrap_or(true)
    }
}

fn path_digest(original: &Path) -> String {
    digest(original.canonicalize().unwrap_or_else(|_| original.into()).as_os_str().as_encoded_bytes())
}

fn digest(bytes: &[u8]) -> String {
    format!("{:.16}", sha256(bytes).unwrap_or_default())
}

/// Whether `path`, or what it links to, is in `folder` or is that folder.
fn lies_in(path: &Path, folder: &Path) -> bool {
    if is_in_bucket(folder) {
        return path.starts_with(folder);
    }
    let Ok(folder) = folder.canonicalize() else { return false };
    let own_place = path.parent().filter(|_| path.is_symlink()).map(|parent| Path::new(".").join(parent));
    own_place
        .iter()
        .map(AsRef::as_ref)
        .chain([path])
        .any(|place| place.canonicalize().is_ok_and(|place| place.starts_with(&folder)))
}

/// Results keep their names, so the outputs folder must hold no input. It may itself lie in a folder of inputs.
pub fn check_paths(paths: &[PathBuf], outputs: &Path) -> anyhow::Result<()> {
    for path in paths {
        let is_file = path != STANDARD_INPUT && StreamAddress::recognise(&path.to_string_lossy()).is_none();
        ensure!(is_file, "redact takes files and folders, and neither standard input nor a live stream");
        if !is_in_bucket(path) {
            refuse_address(path)?;
        }
        ensure!(
            !lies_in(path, outputs),
            "{path:?} lies in the --outputs folder, where results could take the place of their originals; give another"
        );
    }
    Ok(())
}
