//! Finds the files that a batch run's paths stand for.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::relative_path::RelativePath;

/// A file that [`walk`] came upon, or a place that it could not read.
pub struct FoundFile {
    pub path: PathBuf,
    /// Its place below the folder that holds everything asked for.
    pub name: io::Result<RelativePath>,
    /// Whether it was asked for by name, and not just lying in a folder.
    pub named: bool,
}

impl FoundFile {
    /// What its line calls it.
    pub fn file_id(&self) -> String {
        self.path.display().to_string()
    }
}

/// Every file in `paths`, or under them in the order of their names. It holds one listing for each level.
/// Hidden files and folders are passed over, and so are the folders in `except` unless they are asked for.
pub fn walk(paths: Vec<PathBuf>, except: Vec<PathBuf>) -> impl Iterator<Item = FoundFile> + Send {
    let mut roots: Vec<(PathBuf, PathBuf)> = paths.into_iter().map(|path| (resolved(&path), path)).collect();
    // What lies inside another path is found there.
    roots.sort();
    roots.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer) && inner.exists());
    let folders = roots
        .iter()
        .filter(|(root, _)| root.exists())
        .filter_map(|(root, _)| if root.is_dir() { Some(root.as_path()) } else { root.parent() });
    let base = folders.reduce(|base, folder| base.ancestors().find(|above| folder.starts_with(above)).unwrap_or(base));
    let base = base.map(Path::to_owned).unwrap_or_default();

    roots.into_iter().flat_map(move |(root, typed)| {
        let below_base = root.strip_prefix(&base).unwrap_or(&root).to_owned();
        let except = except.clone();
        let wanted = move |entry: &walkdir::DirEntry| {
            let is_this = |folder: &PathBuf| same_file::is_same_file(entry.path(), folder).unwrap_or(false);
            let is_excepted = || entry.file_type().is_dir() && except.iter().any(is_this);
            entry.depth() == 0 || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_excepted())
        };
        let entries = WalkDir::new(&typed).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted);
        entries.filter_map(move |entry| match entry {
            Ok(entry) if entry.file_type().is_file() || (entry.depth() == 0 && !entry.file_type().is_dir()) => {
                let name = RelativePath::new(below_base.join(entry.path().strip_prefix(&typed).ok()?))
                    .map_err(io::Error::other);
                Some(FoundFile { named: entry.depth() == 0, path: entry.into_path(), name })
            }
            Ok(_) => None,
            Err(cause) => {
                Some(FoundFile { path: cause.path().unwrap_or(&typed).into(), name: Err(cause.into()), named: true })
            }
        })
    })
}

/// An absolute path without `..`. A link to a file keeps its own name.
fn resolved(path: &Path) -> PathBuf {
    let (folder, file) = match (path.parent(), path.file_name()) {
        (Some(folder), Some(file)) if !path.is_dir() => (Path::new(".").join(folder), file),
        _ => (path.to_owned(), OsStr::new("")),
    };
    folder.canonicalize().map_or_else(|_| path.to_owned(), |folder| folder.join(file))
}
