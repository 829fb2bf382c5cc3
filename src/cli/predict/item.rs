//! The pictures and videos that the command's paths stand for.

use std::path::{Path, PathBuf};

use super::shard::Shard;
use crate::cli::media::{Media, media_of};
use crate::storage::{self, BOXES_SUFFIX, FoundFile, Mark, PNG_SUFFIX};

/// A picture.
pub enum Item {
    StandardInput,
    File(FoundFile),
}

/// What a search comes upon besides its pictures.
#[derive(Default)]
pub struct Finds {
    pub videos: Vec<FoundFile>,
    pub earlier_results: u64,
}

/// Where a run looks, and where it writes.
#[derive(Clone)]
pub struct Search {
    pub paths: Vec<PathBuf>,
    pub outputs: PathBuf,
    pub dataset: Option<PathBuf>,
}

/// The pictures, one by one. `finds` is complete once they all have been taken.
pub fn find(Search { mut paths, outputs, dataset }: Search, finds: &mut Finds) -> impl Iterator<Item = Item> + Send {
    let written =
        dataset.iter().flat_map(|dataset| [dataset.clone(), dataset.join("images/train"), dataset.join("images/val")]);
    let written = written.chain([outputs.clone()]).collect();
    let piped = paths.extract_if(.., |path| path == Path::new("-")).last().map(|_| Item::StandardInput);
    let pictures = storage::walk(paths, written).filter_map(move |found| {
        let media = match media_of(&found) {
            media if found.named => media.unwrap_or(Media::Picture),
            // Labels, notes and the like lie among pictures, and are no mistake.
            media => media.filter(|_| !storage::is_set_aside(&found.path))?,
        };
        if !found.named && is_earlier_result(&found.path, &outputs) {
            finds.earlier_results += 1;
            return None;
        }
        if media == Media::Video {
            finds.videos.push(found);
            return None;
        }
        Some(Item::File(found))
    });
    piped.into_iter().chain(pictures)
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
