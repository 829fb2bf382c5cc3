//! The pictures that the command's paths stand for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::shard::Shard;
use crate::storage::{self, BOXES_SUFFIX, FoundFile, Mark, PNG_SUFFIX};
use crate::vision::looks_like_picture;

pub enum Item {
    StandardInput,
    File(FoundFile),
}

/// `on_earlier_result` is called for each picture that is passed over as the result of an earlier run.
pub fn find(
    mut paths: Vec<PathBuf>,
    outputs: PathBuf,
    mut on_earlier_result: impl FnMut() + Send,
) -> impl Iterator<Item = Item> + Send {
    let piped = paths.extract_if(.., |path| path == Path::new("-")).last().map(|_| Item::StandardInput);
    let files = storage::walk(paths, outputs.clone()).filter(move |found| {
        if found.named {
            return true;
        }
        if !is_picture(&found.path) {
            return false;
        }
        if is_earlier_result(&found.path, &outputs) {
            on_earlier_result();
            return false;
        }
        true
    });
    piped.into_iter().chain(files.map(Item::File))
}

/// Labels, notes and the like lie among pictures, and are no mistake.
fn is_picture(path: &Path) -> bool {
    let mut start = [0; 16];
    let mut starts_like_one =
        || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok_and(|()| looks_like_picture(&start));
    storage::has_picture_extension(path) || (!storage::is_set_aside(path) && starts_like_one())
}

/// A name alone proves nothing: `road-seg.png` may well be a user's own picture.
fn is_earlier_result(path: &Path, outputs: &Path) -> bool {
    if !path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-seg")) {
        return false;
    }
    let folder = path.parent().and_then(|folder| Path::new(".").join(folder).canonicalize().ok());
    let is_in_outputs =
        folder.zip(outputs.canonicalize().ok()).is_some_and(|(folder, outputs)| folder.starts_with(outputs));
    // The server leaves no mark, but it always writes a pair.
    let boxes = path.to_str().and_then(|path| Some(format!("{}{BOXES_SUFFIX}", path.strip_suffix(PNG_SUFFIX)?)));
    is_in_outputs && (Mark::of(path).is_some() || boxes.is_some_and(|boxes| Path::new(&boxes).is_file()))
}

impl Item {
    /// Standard input is each machine's own, so it is in every shard.
    pub fn is_in(&self, shard: Option<Shard>) -> bool {
        match self {
            Self::StandardInput => true,
            Self::File(found) => shard.is_none_or(|shard| shard.has(found)),
        }
    }

    pub fn file_id(&self) -> String {
        match self {
            Self::StandardInput => "-".into(),
            Self::File(found) => found.path.display().to_string(),
        }
    }
}
