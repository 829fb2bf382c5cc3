//! Finds the files that a batch run's paths stand for.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::bucket::{Listed, Object, is_in_bucket};
use super::relative_path::RelativePath;
use super::spooled::Spooled;

/// A file that [`walk`] came upon, or a place that it could not read.
pub struct FoundFile {
    pub path: PathBuf,
    /// Its place below the folder that holds everything asked for.
    pub name: io::Result<RelativePath>,
    /// Whether it was asked for by name, and not just lying in a folder.
    pub named: bool,
    /// If it has been fetched, `path` leads to this copy.
    pub download: Option<Arc<Download>>,
}

pub struct Download {
    /// Its address, with no password and no query.
    pub address: String,
    pub _copy: Option<Spooled>,
}

impl FoundFile {
    pub fn new(path: PathBuf, name: io::Result<RelativePath>, named: bool) -> Self {
        Self { path, name, named, download: None }
    }

    /// What its line calls it.
    pub fn file_id(&self) -> String {
        self.download.as_ref().map_or_else(|| self.path.display().to_string(), |download| download.address.clone())
    }
}

/// Every file in `paths`, or under them in the order of their names. It holds one listing for each level.
/// Hidden files and folders are passed over, and so are the folders in `except` unless they are asked for.
pub fn walk(paths: Vec<PathBuf>, except: Vec<PathBuf>) -> impl Iterator<Item = FoundFile> + Send {
    let (in_buckets, on_disks): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| is_in_bucket(path));
    let is_mixed = !in_buckets.is_empty() && !on_disks.is_empty();
    walk_disks(on_disks, except.clone()).chain(walk_buckets(in_buckets, except, is_mixed))
}

/// With `is_mixed`, there are other files in the run, and names start with `s3` and the bucket to keep clear of theirs.
fn walk_buckets(
    mut paths: Vec<PathBuf>,
    except: Vec<PathBuf>,
    is_mixed: bool,
) -> impl Iterator<Item = FoundFile> + Send {
    paths.sort();
    paths.dedup_by(|inner, outer| inner.starts_with(outer));
    // Consoles make an empty object for each folder.
    let is_object = |path: &Path| {
        Object::at(path).and_then(|object| object.head()).is_ok_and(|head| head.is_some_and(|head| head.length > 0))
    };
    let roots: Vec<(bool, PathBuf)> = paths.into_iter().map(|path| (is_object(&path), path)).collect();
    let base =
        common_folder(roots.iter().filter_map(|(is_object, root)| if *is_object { root.parent() } else { Some(root) }));
    let found = move |path: PathBuf, named| {
        let place = if is_mixed {
            Path::new("s3").join(path.iter().skip(1).collect::<PathBuf>())
        } else {
            path.strip_prefix(&base).unwrap_or(&path).into()
        };
        FoundFile::new(path, RelativePath::new(place).map_err(io::Error::other), named)
    };
    roots.into_iter().flat_map(move |(is_object, root)| -> Box<dyn Iterator<Item = FoundFile> + Send> {
        if is_object {
            return Box::new(std::iter::once(found(root, true)));
        }
        let except: Vec<PathBuf> = except.iter().filter(|folder| !root.starts_with(folder)).cloned().collect();
        let found = found.clone();
        Box::new(objects_under(&root).filter_map(move |listed| match listed {
            Ok(Listed { name, length, .. }) => {
                let path = root.join(&name);
                let is_hidden = name.split('/').any(|part| part.starts_with('.'));
                let is_folder = length == 0 && path.extension().is_none();
                (!is_hidden && !is_folder && !except.iter().any(|folder| path.starts_with(folder)))
                    .then(|| found(path, false))
            }
            Err(cause) => Some(FoundFile::new(root.clone(), Err(cause), true)),
        }))
    })
}

/// A prefix with no object does not exist.
fn objects_under(prefix: &Path) -> Box<dyn Iterator<Item = io::Result<Listed>> + Send> {
    match Object::at(prefix).map(|prefix| prefix.list().peekable()) {
        Ok(mut objects) => match objects.peek() {
            Some(_) => Box::new(objects),
            None => Box::new(std::iter::once(Err(io::ErrorKind::NotFound.into()))),
        },
        Err(cause) => Box::new(std::iter::once(Err(cause))),
    }
}

fn common_folder<'a>(folders: impl Iterator<Item = &'a Path>) -> PathBuf {
    let base = folders.reduce(|base, folder| base.ancestors().find(|above| folder.starts_with(above)).unwrap_or(base));
    base.map(Path::to_owned).unwrap_or_default()
}

fn walk_disks(paths: Vec<PathBuf>, except: Vec<PathBuf>) -> impl Iterator<Item = FoundFile> + Send {
    let mut roots: Vec<(PathBuf, PathBuf)> = paths.into_iter().map(|path| (resolved(&path), path)).collect();
    // What lies inside another path is found there.
    roots.sort();
    roots.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer) && inner.exists());
    let folders = roots
        .iter()
        .filter(|(root, _)| root.exists())
        .filter_map(|(root, _)| if root.is_dir() { Some(root.as_path()) } else { root.parent() });
    let base = common_folder(folders);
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
                Some(FoundFile::new(entry.path().into(), name, entry.depth() == 0))
            }
            Ok(_) => None,
            Err(cause) => Some(FoundFile::new(cause.path().unwrap_or(&typed).into(), Err(cause.into()), true)),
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
