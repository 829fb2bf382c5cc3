//! Which files are pictures or videos, going by their names, and which of them share a stem.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::bucket::Object;

/// These include some that seggate only refuses, so that such a file gets an error rather than silence.
const EXTENSIONS: [&str; 14] =
    ["jpg", "jpeg", "png", "webp", "tif", "tiff", "bmp", "gif", "jfif", "jpe", "mpo", "heic", "heif", "avif"];
const VIDEO_EXTENSIONS: [&str; 16] =
    ["mp4", "m4v", "mov", "mkv", "webm", "avi", "flv", "3gp", "ts", "mts", "m2ts", "mpg", "mpeg", "wmv", "ogv", "mxf"];
/// No more of a folder is listed for one picture.
const MAX_LISTED: usize = 10_000;
/// A first listing is short, since the keys that start with a stem may be a whole folder's.
const FIRST_LISTED_KEYS: usize = 16;
const MAX_LISTED_KEYS: usize = 1000;

pub fn has_picture_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// Only a file that is named as another kind of picture is taken not to be.
pub fn may_be_tiff(path: &Path) -> bool {
    !has_picture_extension(path)
        || path.extension().is_some_and(|own| own.eq_ignore_ascii_case("tif") || own.eq_ignore_ascii_case("tiff"))
}

pub fn has_video_extension(path: &Path) -> bool {
    path.extension().is_some_and(|own| VIDEO_EXTENSIONS.iter().any(|known| own.eq_ignore_ascii_case(known)))
}

/// The pictures that have this name with a usual extension added.
pub fn pictures_named(stem: &Path) -> impl Iterator<Item = PathBuf> {
    let extensions = EXTENSIONS.iter().flat_map(|known| [known.to_string(), known.to_uppercase()]);
    extensions.map(|extension| stem.with_added_extension(extension)).filter(|path| path.is_file())
}

/// Whether another file beside this one could claim the same results.
///
/// A folder may hold millions of files, so names are tried and not listed. Each kind of name looks for its own kind
/// and the commoner ones, and so of two namesakes the rarer always gives way.
pub(super) fn has_namesake(file: &Path) -> bool {
    let usual = || EXTENSIONS.iter().flat_map(|known| [known.to_string(), known.to_uppercase()]);
    match file.extension() {
        None => exists_with_any(file, usual()),
        Some(own) if usual().any(|usual| own == OsStr::new(&usual)) => exists_with_any(file, usual()),
        // A VRT is often named after the folder of its files, which is no rival.
        Some(own) if own.eq_ignore_ascii_case("vrt") => exists_with_any(file, usual()),
        Some(_) if has_picture_extension(file) => exists_with_any(file, EXTENSIONS.into_iter().flat_map(spellings)),
        // The results of a video have other names than those of a picture.
        Some(_) if has_video_extension(file) => exists_with_any(file, VIDEO_EXTENSIONS.into_iter().flat_map(spellings)),
        Some(_) => may_be_listed_twice(file),
    }
}

/// The names beside an object that are its stem, with or without a dot and more. Some others may be among them.
/// Gives `None` if a listing fails, or is too short to show them all.
pub(super) async fn names_with_stem_of(object: &Object) -> Option<Vec<String>> {
    let file = object.address();
    let stem = file.file_stem()?.to_str()?;
    let starting_with = |start: &str| object.at(file.with_file_name(start));
    let (mut names, is_complete) = starting_with(stem).names_starting_alike(FIRST_LISTED_KEYS).await.ok()?;
    // Keys are sorted, and the slash comes right after the dot.
    if is_complete || names.last().is_some_and(|name| *name > format!("{stem}/")) {
        return Some(names);
    }
    // Keys such as `a-0.png` come before `a.png`.
    let (dotted, is_complete) = starting_with(&format!("{stem}.")).names_starting_alike(MAX_LISTED_KEYS).await.ok()?;
    names.extend(dotted);
    is_complete.then_some(names)
}

/// In doubt it says yes, which is always safe.
pub(super) async fn has_namesake_in_bucket(object: &Object) -> bool {
    let file = object.address();
    let stem = file.file_stem().unwrap_or_default();
    let is_namesake = |other: &Path| {
        let is_rival =
            if has_video_extension(file) { has_video_extension(other) } else { has_picture_extension(other) };
        other.file_stem() == Some(stem)
            && other.file_name() != file.file_name()
            && (is_rival || other.extension().is_none())
    };
    names_with_stem_of(object).await.is_none_or(|names| names.iter().map(Path::new).any(is_namesake))
}

/// Whether another file has this one's stem, with one of these extensions or with none.
fn exists_with_any(file: &Path, extensions: impl Iterator<Item = String>) -> bool {
    let own = file.extension().unwrap_or_default();
    let others = extensions.chain([String::new()]).filter(|extension| own != OsStr::new(extension));
    others
        .map(|extension| file.with_extension(extension))
        .any(|other| other.is_file() && !is_other_spelling(&other, file))
}

/// Every mix of small and capital letters.
fn spellings(extension: &str) -> impl Iterator<Item = String> {
    (0..1 << extension.len()).map(move |capitals: u32| {
        let letter = |(index, c): (usize, char)| if capitals >> index & 1 == 1 { c.to_ascii_uppercase() } else { c };
        extension.char_indices().map(letter).collect()
    })
}

/// Says yes for a folder that cannot be listed whole, because a result that keeps its extension is always safe.
fn may_be_listed_twice(file: &Path) -> bool {
    let folder = Path::new(".").join(file.parent().unwrap_or(Path::new("")));
    let Ok(siblings) = folder.read_dir() else { return true };
    let names = siblings.flatten().map(|entry| PathBuf::from(entry.file_name()));
    names.enumerate().any(|(index, other)| {
        let shares_stem = [other.file_stem(), other.file_name()].contains(&file.file_stem());
        index == MAX_LISTED || (shares_stem && Some(other.as_os_str()) != file.file_name())
    })
}

/// Where the file system ignores case, `a.JPG` is `a.jpg` itself.
fn is_other_spelling(candidate: &Path, file: &Path) -> bool {
    candidate.as_os_str().eq_ignore_ascii_case(file) && same_file::is_same_file(candidate, file).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A listing would find the text file, and a listing to the end would find no namesake of the other.
    #[test]
    fn a_large_folder_is_never_listed_whole() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        std::fs::write(path("a.txt"), "").unwrap();
        (0..=MAX_LISTED).for_each(|number| std::fs::hard_link(path("a.txt"), path(&number.to_string())).unwrap());
        assert!(!has_namesake(&path("a.Jpg")));
        assert!(has_namesake(&path("b.dat")));
    }
}
