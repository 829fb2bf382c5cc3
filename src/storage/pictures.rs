//! Which files are pictures, going by their names, and finding them in folders.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::Name;

/// With those that seggate only refuses, so that such a file gets an error rather than silence.
const EXTENSIONS: [&str; 14] =
    ["jpg", "jpeg", "png", "webp", "tif", "tiff", "bmp", "gif", "jfif", "jpe", "mpo", "heic", "heif", "avif"];

pub fn has_picture_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Whether another file beside this one could claim the same results.
///
/// A folder may hold millions of files, so a picture with a usual extension only tries the other usual ones, and
/// none. A picture with any other extension lists the folder, and so always gives way.
pub(super) fn has_namesake(file: &Path) -> bool {
    let usual = || EXTENSIONS.iter().flat_map(|known| [known.to_string(), known.to_uppercase()]).chain([String::new()]);
    let own = file.extension();
    if own.is_none_or(|own| !own.is_empty() && usual().any(|usual| own == OsStr::new(&usual))) {
        let other = |candidate: PathBuf| candidate.is_file() && !is_other_spelling(&candidate, file);
        return usual()
            .filter(|usual| own.unwrap_or_default() != OsStr::new(usual))
            .map(|usual| file.with_extension(usual))
            .any(other);
    }
    let siblings = file.parent().and_then(|folder| Path::new(".").join(folder).read_dir().ok()).into_iter().flatten();
    siblings.flatten().map(|entry| PathBuf::from(entry.file_name())).any(|other| {
        Some(other.as_os_str()) != file.file_name()
            && [other.file_stem(), other.file_name()].contains(&file.file_stem())
    })
}

/// Where the file system ignores case, `a.JPG` is `a.jpg` itself.
fn is_other_spelling(candidate: &Path, file: &Path) -> bool {
    candidate.as_os_str().eq_ignore_ascii_case(file) && same_file::is_same_file(candidate, file).unwrap_or(false)
}

/// A file that [`walk`] came upon, or a place that it could not read.
pub struct Found {
    pub path: PathBuf,
    /// Its place below the folder that holds everything asked for.
    pub name: io::Result<Name>,
    /// Whether it was asked for by name, and not just lying in a folder.
    pub named: bool,
}

/// Every file in `paths`, or under them in the order of their names. It holds one listing for each level.
/// Hidden files and folders are passed over, and so is the folder `except` unless it is asked for.
pub fn walk(paths: Vec<PathBuf>, except: PathBuf) -> impl Iterator<Item = Found> + Send {
    let mut roots: Vec<(PathBuf, PathBuf)> = paths.into_iter().map(|path| (resolved(&path), path)).collect();
    // What lies inside another path is found there.
    roots.sort();
    roots.dedup_by(|(inner, _), (outer, _)| inner.starts_with(outer));
    let folders = roots
        .iter()
        .filter(|(root, _)| root.exists())
        .filter_map(|(root, _)| if root.is_dir() { Some(root.as_path()) } else { root.parent() });
    let base = folders.reduce(|base, folder| base.ancestors().find(|above| folder.starts_with(above)).unwrap_or(base));
    let base = base.map(Path::to_owned).unwrap_or_default();

    roots.into_iter().flat_map(move |(root, typed)| {
        let (below_base, except) = (root.strip_prefix(&base).unwrap_or(&root).to_owned(), except.clone());
        let wanted = move |entry: &walkdir::DirEntry| {
            let is_excepted =
                || entry.file_type().is_dir() && same_file::is_same_file(entry.path(), &except).unwrap_or(false);
            entry.depth() == 0 || !(entry.file_name().as_encoded_bytes().starts_with(b".") || is_excepted())
        };
        let entries = WalkDir::new(&typed).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted);
        entries.filter_map(move |entry| match entry {
            Ok(entry) if entry.file_type().is_file() || (entry.depth() == 0 && !entry.file_type().is_dir()) => {
                let name =
                    Name::new(below_base.join(entry.path().strip_prefix(&typed).ok()?)).map_err(io::Error::other);
                Some(Found { named: entry.depth() == 0, path: entry.into_path(), name })
            }
            Ok(_) => None,
            Err(cause) => {
                Some(Found { path: cause.path().unwrap_or(&typed).into(), name: Err(cause.into()), named: true })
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
