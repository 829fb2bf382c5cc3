//! Which files are pictures, going by their names, and which of them share a stem.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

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
