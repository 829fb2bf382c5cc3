//! The pictures and videos that the command's paths stand for.

use std::io;
use std::path::{Path, PathBuf};

use futures_util::stream::{self, BoxStream, StreamExt};
use seggate_vision::Render;
use seggate_vision::geo::is_raster_sidecar;
use strum::VariantArray;

use crate::formats::recording_suffix;
use crate::runs::media::{Media, media_of};
use crate::runs::picture_file::STANDARD_INPUT;
use crate::storage::{self, BOXES_SUFFIX, FoundFile, Location, PNG_SUFFIX, RelativePath};

/// Where a run looks, and where it writes.
#[derive(Clone)]
pub struct Search {
    pub paths: Vec<Location>,
    pub outputs: Location,
    pub dataset: Option<PathBuf>,
}

/// What a search comes upon.
pub enum Find {
    Picture(FoundFile),
    Video(FoundFile),
    EarlierResult,
}

impl Search {
    /// The files one by one, with the `downloads` last.
    pub fn finds<'a>(self, downloads: BoxStream<'a, FoundFile>) -> BoxStream<'a, Find> {
        let Self { mut paths, outputs, dataset } = self;
        let in_dataset = |dataset: PathBuf| [dataset.join("images/train"), dataset.join("images/val"), dataset];
        let written =
            dataset.into_iter().flat_map(in_dataset).map(Location::on_disk).chain([outputs.clone()]).collect();
        let piped = paths.extract_if(.., |file| file.path() == STANDARD_INPUT).last();
        let piped = piped.map(|file| FoundFile::new(file, RelativePath::new("stdin").map_err(io::Error::other), true));
        let files =
            storage::walk(paths, written).chain(downloads).filter_map(move |found| classify(found, outputs.clone()));
        stream::iter(piped.map(Find::Picture)).chain(files).boxed()
    }
}

async fn classify(found: FoundFile, outputs: Location) -> Option<Find> {
    let path = found.location.path();
    let media = match media_of(&found.location).await {
        media if found.named => media.unwrap_or(Media::Picture),
        // Labels, notes and the like lie among pictures, and are no mistake.
        media => media.filter(|_| !storage::is_set_aside(path) && !is_raster_sidecar(path))?,
    };
    if !found.named && is_earlier_result(&found.location, &outputs).await {
        return Some(Find::EarlierResult);
    }
    Some(if media == Media::Video { Find::Video(found) } else { Find::Picture(found) })
}

/// A name alone proves nothing: `road-seg.png` may well be a user's own picture.
async fn is_earlier_result(file: &Location, outputs: &Location) -> bool {
    let path = file.path();
    let name = path.as_os_str().as_encoded_bytes();
    let is_recording = Render::VARIANTS.iter().any(|&render| name.ends_with(recording_suffix(render).as_bytes()));
    let is_named_so = is_recording || path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-seg"));
    if !is_named_so || !file.lies_in(outputs) {
        return false;
    }
    // The server of release 0.1.0 left no mark, but it always wrote a pair.
    let boxes = path.to_str().and_then(|path| Some(format!("{}{BOXES_SUFFIX}", path.strip_suffix(PNG_SUFFIX)?)));
    file.mark().await.is_some() || boxes.is_some_and(|boxes| Path::new(&boxes).is_file())
}
