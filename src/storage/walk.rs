//! Finds the files that a batch run's paths stand for.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use seggate_engine::tasks::blocking;
use seggate_vision::error::{Error, Result, unreadable};
use walkdir::WalkDir;

use super::bucket::Object;
use super::disk::Listed;
use super::location::{Kind, Location};
use super::relative_path::RelativePath;
use super::spooled::Spooled;

/// A file that [`walk`] came upon, or a place that it could not read.
pub struct FoundFile {
    pub location: Location,
    /// Its place below the folder that holds everything asked for.
    pub name: io::Result<RelativePath>,
    /// Whether it was asked for by name, and not just lying in a folder.
    pub named: bool,
    /// If it has been fetched, `location` leads to this copy.
    pub download: Option<Arc<Download>>,
}

pub struct Download {
    /// Its address, with no password and no query.
    pub address: String,
    pub _copy: Option<Spooled>,
}

impl FoundFile {
    pub fn new(location: Location, name: io::Result<RelativePath>, named: bool) -> Self {
        Self { location, name, named, download: None }
    }

    /// Its `name`, or why its place cannot be read.
    pub fn place(&self) -> Result<RelativePath> {
        let copy = |cause: &io::Error| {
            Error::inside(cause).unwrap_or_else(|| unreadable(io::Error::new(cause.kind(), cause.to_string())))
        };
        self.name.as_ref().cloned().map_err(copy)
    }

    /// What its line calls it.
    pub fn file_id(&self) -> String {
        self.download.as_ref().map_or_else(|| self.location.to_string(), |download| download.address.clone())
    }
}

/// Every file in `paths`, or under them in the order of their names. It holds one listing for each level.
/// Hidden files and folders are passed over, and so are the folders in `except` unless they are asked for.
pub fn walk(paths: Vec<Location>, except: Vec<Location>) -> BoxStream<'static, FoundFile> {
    let (mut on_disks, mut in_buckets) = (Vec::new(), Vec::new());
    for Location(kind) in paths {
        match kind {
            Kind::Disk(disk) => on_disks.push(disk.path),
            Kind::Bucket(object) => in_buckets.push(object),
        }
    }
    let except: Vec<PathBuf> = except.iter().map(|folder| folder.path().into()).collect();
    let is_mixed = !in_buckets.is_empty() && !on_disks.is_empty();
    let from_disks = in_background(walk_disks(on_disks, except.clone()));
    from_disks.chain(stream::once(walk_buckets(in_buckets, except, is_mixed)).flatten()).boxed()
}

/// The paths that [`walk`] finds on a disk. Each step blocks.
pub fn files_on_disk(paths: Vec<PathBuf>) -> impl Iterator<Item = PathBuf> {
    walk_disks(paths, Vec::new()).map(|found| found.location.path().into())
}

/// Takes the items of an iterator that blocks, some at a time.
fn in_background<T: Send + 'static>(items: impl Iterator<Item = T> + Send + 'static) -> impl Stream<Item = T> {
    const AT_A_TIME: usize = 64;
    let some = stream::unfold(items, async |mut items| {
        let (some, items): (Vec<T>, _) =
            blocking(move || (items.by_ref().take(AT_A_TIME).collect(), items)).await.ok()?;
        (!some.is_empty()).then_some((stream::iter(some), items))
    });
    some.flatten()
}

/// With `is_mixed`, there are other files in the run, and names start with `s3` and the bucket to keep clear of theirs.
async fn walk_buckets(mut objects: Vec<Object>, except: Vec<PathBuf>, is_mixed: bool) -> BoxStream<'static, FoundFile> {
    objects.sort_by(|one, other| one.address().cmp(other.address()));
    objects.dedup_by(|inner, outer| inner.address().starts_with(outer.address()));
    let mut roots = Vec::new();
    for root in objects {
        // Consoles make an empty object for each folder.
        let is_object = root.head().await.is_ok_and(|head| head.is_some_and(|head| head.length > 0));
        roots.push((is_object, root));
    }
    let folders = roots
        .iter()
        .filter_map(|(is_object, root)| if *is_object { root.address().parent() } else { Some(root.address()) });
    let base = common_folder(folders);
    let found = move |object: Object, named| {
        let path = object.address();
        let place = if is_mixed {
            Path::new("s3").join(path.iter().skip(1).collect::<PathBuf>())
        } else {
            path.strip_prefix(&base).unwrap_or(path).into()
        };
        FoundFile::new(Location(Kind::Bucket(object)), RelativePath::new(place).map_err(io::Error::other), named)
    };
    let under_root = move |(is_object, root): (bool, Object)| {
        if is_object {
            return stream::iter([found(root, true)]).boxed();
        }
        let except: Vec<PathBuf> =
            except.iter().filter(|folder| !root.address().starts_with(folder)).cloned().collect();
        let (found, listing) = (found.clone(), objects_under(root.clone()));
        let wanted = move |listed| match listed {
            Ok(Listed { name, length, .. }) => {
                let path = root.address().join(&name);
                let is_hidden = name.split('/').any(|part| part.starts_with('.'));
                let is_folder = length == 0 && path.extension().is_none();
                let is_excepted = except.iter().any(|folder| path.starts_with(folder));
                (!is_hidden && !is_folder && !is_excepted).then(|| found(root.at(path), false))
            }
            Err(cause) => Some(FoundFile::new(Location(Kind::Bucket(root.clone())), Err(cause), true)),
        };
        listing.filter_map(move |listed| std::future::ready(wanted(listed))).boxed()
    };
    stream::iter(roots).flat_map(under_root).boxed()
}

/// A prefix with no object does not exist.
fn objects_under(prefix: Object) -> impl Stream<Item = io::Result<Listed>> {
    stream::once(prefix.list().into_future()).flat_map(|(first, rest)| {
        stream::iter([first.unwrap_or_else(|| Err(io::ErrorKind::NotFound.into()))]).chain(rest)
    })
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
                Some(FoundFile::new(Location::on_disk(entry.path()), name, entry.depth() == 0))
            }
            Ok(_) => None,
            Err(cause) => {
                Some(FoundFile::new(Location::on_disk(cause.path().unwrap_or(&typed)), Err(cause.into()), true))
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
