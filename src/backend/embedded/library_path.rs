//! Where ONNX Runtime's library is, if `--onnxruntime` is not given.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::{Path, PathBuf};

/// The library in seggate's own Python environment, or else the place where `scripts/install-onnxruntime` puts it.
pub fn usual() -> Option<PathBuf> {
    let installed =
        || Some(dirs::data_local_dir()?.join("seggate").join(format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}")));
    let program = std::env::current_exe().and_then(std::fs::canonicalize).ok();
    program.and_then(|program| beside_wheel(&program)).or_else(installed)
}

/// A wheel's program is in `bin`, and the packages are in `lib/python3.X/site-packages` or the like. Only a folder
/// that lists seggate counts, so that a copy from cargo never takes another project's library.
fn beside_wheel(program: &Path) -> Option<PathBuf> {
    let environment = program.parent()?.parent()?;
    let pythons = ["lib", "lib64"].into_iter().flat_map(|lib| entries(&environment.join(lib), "python"));
    let folders = pythons.flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)));
    let ours = folders.filter(|folder| entries(folder, "seggate-").next().is_some());
    ours.flat_map(|folder| entries(&folder.join("onnxruntime/capi"), "libonnxruntime.")).next()
}

/// The entries of `folder` whose names have this prefix.
fn entries(folder: &Path, start: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = std::fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        .map(|entry| entry.path())
}
