//! The pictures and videos that the command's paths stand for.

use std::io;
use std::path::{Path, PathBuf};

use strum::VariantArray;

use crate::formats::recording_suffix;
use crate::runs::media::{Media, media_of};
use crate::runs::picture_file::STANDARD_INPUT;
use crate::storage::{self, BOXES_SUFFIX, FoundFile, Mark, PNG_SUFFIX, RelativePath};
use crate::vision::Render;

/// What a search comes upon besides its pictures.
#[derive(Default)]
pub struct Finds {
    videos: Vec<FoundFile>,
    earlier_results: u64,
}

impl Finds {
    /// The videos to work on. It logs what the search has passed over.
    pub fn wanted_videos(self, also_from_folders: bool) -> Vec<FoundFile> {
        if let count @ 1.. = self.earlier_results {
            tracing::info!("passed over {count} files under --outputs that are results of earlier runs");
        }
        let (wanted, others): (Vec<_>, Vec<_>) =
            self.videos.into_iter().partition(|video| video.named || also_from_folders);
        match others.len() {
            0 => {}
            1 => tracing::warn!("passed over 1 video; --videos takes it too"),
            count => tracing::warn!("passed over {count} videos; --videos takes them too"),
        }
        wanted
    }
}

/// Where a run looks, and where it writes.
#[derive(Clone)]
pub struct Search {
    pub paths: Vec<PathBuf>,
    pub outputs: PathBuf,
    pub dataset: Option<PathBuf>,
}

/// The pictures, one by one. `finds` is complete once they all have been taken.
pub fn find(
    Search { mut paths, outputs, dataset }: Search,
    downloads: impl Iterator<Item = FoundFile> + Send,
    finds: &mut Finds,
) -> impl Iterator<Item = FoundFile> + Send {
    let written =
        dataset.iter().flat_map(|dataset| [dataset.clone(), dataset.join("images/train"), dataset.join("images/val")]);
    let written = written.chain([outputs.clone()]).collect();
    let piped = paths.extract_if(.., |path| path == Path::new(STANDARD_INPUT)).last();
    let piped = piped.map(|path| FoundFile::new(path, RelativePath::new("stdin").map_err(io::Error::other), true));
    let pictures = storage::walk(paths, written).chain(downloads).filter_map(move |found| {
        let media = match media_of(&found.path) {
            media if found.named => media.unwrap_or(Media::Picture),
            // Labels, notes and the like lie among pictures, and are no mistake.
            media => {
                media.filter(|_| !storage::is_set_aside(&found.path) && !storage::is_raster_sidecar(&found.path))?
            }
        };
        if !found.named && is_earlier_result(&found.path, &outputs) {
            finds.earlier_results += 1;
            return None;
        }
        if media == Media::Video {
            finds.videos.push(found);
            return None;
        }
        Some(found)
    });
    piped.into_iter().chain(pictures)
}

/// A name alone proves nothing: `road-seg.png` may well be a user's own picture.
fn is_earlier_result(path: &Path, outputs: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    let is_recording = Render::VARIANTS.iter().any(|&render| name.ends_with(recording_suffix(render).as_bytes()));
    if !is_recording && !path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-seg")) {
        return false;
    }
    if storage::is_in_bucket(path) {
        return path.starts_with(outputs) && Mark::of(path).is_some();
    }
    let folder = path.parent().and_then(|folder| Path::new(".").join(folder).canonicalize().ok());
    let is_in_outputs =
        folder.zip(outputs.canonicalize().ok()).is_some_and(|(folder, outputs)| folder.starts_with(outputs));
    // The server of release 0.1.0 left no mark, but it always wrote a pair.
    let boxes = path.to_str().and_then(|path| Some(format!("{}{BOXES_SUFFIX}", path.strip_suffix(PNG_SUFFIX)?)));
    is_in_outputs && (Mark::of(path).is_some() || boxes.is_some_and(|boxes| Path::new(&boxes).is_file()))
}
