//! The pictures that the command's paths stand for.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::pipeline::{Input, unreadable};
use crate::storage::{self, FoundFile, RelativePath};
use crate::vision::looks_like_picture;

pub enum Item {
    StandardInput,
    File(FoundFile),
}

pub struct OpenedItem {
    pub input: Input,
    /// Its place in the input tree.
    pub name: RelativePath,
    /// What its results are named after.
    pub stem: RelativePath,
}

pub fn find(mut paths: Vec<PathBuf>, outputs: PathBuf) -> impl Iterator<Item = Item> + Send {
    let piped = paths.extract_if(.., |path| path == Path::new("-")).last().map(|_| Item::StandardInput);
    let in_place = paths.iter().any(|path| same_file::is_same_file(path, &outputs).unwrap_or(false));
    let wanted =
        move |found: &FoundFile| found.named || (is_picture(&found.path) && !(in_place && is_result(&found.path)));
    piped.into_iter().chain(storage::walk(paths, outputs).filter(wanted).map(Item::File))
}

/// Labels, notes and the like lie among pictures, and are no mistake.
fn is_picture(path: &Path) -> bool {
    let mut start = [0; 16];
    storage::has_picture_extension(path)
        || File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok_and(|()| looks_like_picture(&start))
}

fn is_result(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.as_encoded_bytes().ends_with(b"-seg"))
}

impl Item {
    pub fn file_id(&self) -> String {
        match self {
            Self::StandardInput => "-".into(),
            Self::File(found) => found.path.display().to_string(),
        }
    }

    /// This blocks.
    pub fn open(self) -> Result<OpenedItem> {
        let Self::File(FoundFile { path, name, .. }) = self else {
            return RelativePath::new("stdin").map(|name| OpenedItem {
                input: Input::StandardInput,
                stem: name.clone(),
                name,
            });
        };
        let opened = name.and_then(|name| {
            Ok(OpenedItem { input: Input::File(File::open(&path)?), stem: name.result_stem(&path), name })
        });
        opened.map_err(unreadable)
    }
}
