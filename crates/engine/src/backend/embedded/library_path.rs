//! Where ONNX Runtime's library is, if no setting names it, and the libraries that it needs for a GPU.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::cuda_libraries;

static SITE_PACKAGES: OnceLock<PathBuf> = OnceLock::new();

/// Names the folder in which the Python that runs seggate has the package `onnxruntime`. Only the first call counts.
pub fn use_site_packages(folder: PathBuf) {
    _ = SITE_PACKAGES.set(folder);
}

/// The library in seggate's own Python environment, or else the place where `scripts/install-onnxruntime` puts it.
pub fn usual() -> Option<PathBuf> {
    let installed =
        || Some(dirs::data_local_dir()?.join("seggate").join(format!("{DLL_PREFIX}onnxruntime{DLL_SUFFIX}")));
    SITE_PACKAGES.get().and_then(|folder| in_site_packages(folder)).or_else(installed)
}

/// Loads the CUDA and cuDNN libraries that were installed with this library of ONNX Runtime, so that its CUDA provider
/// finds them. Whatever is missing is left to the system's loader, whose error the provider then reports.
pub fn preload_cuda(onnxruntime_library: &Path) {
    for library in cuda_libraries::needed_by(onnxruntime_library) {
        if let Err(error) = ort::util::preload_dylib(&library) {
            tracing::warn!("cannot load {}: {:#}", library.display(), anyhow::Error::new(error));
        }
    }
}

fn in_site_packages(folder: &Path) -> Option<PathBuf> {
    gpu_library(folder).or_else(|| entries(&folder.join("onnxruntime/capi"), "libonnxruntime.").next())
}

/// The library of onnxruntime-gpu, which also runs on a CPU.
///
/// onnxruntime-gpu shares its folder with onnxruntime, and only versions tell the two libraries apart. At the same
/// version, installing or removing onnxruntime takes the GPU's library away. The size in the package's record shows so.
fn gpu_library(site_packages: &Path) -> Option<PathBuf> {
    const BEFORE_VERSION: &str = "onnxruntime/capi/libonnxruntime.so.";
    let mut packages = entries(site_packages, "onnxruntime_gpu-");
    let record = packages.find_map(|package| fs::read_to_string(package.join("RECORD")).ok())?;
    // Each line has a path, a hash and a size in bytes.
    let (version, hash_and_size) =
        record.lines().find_map(|line| line.strip_prefix(BEFORE_VERSION)?.split_once(','))?;
    let recorded_size: u64 = hash_and_size.split_once(',')?.1.parse().ok()?;
    let library = site_packages.join(format!("{BEFORE_VERSION}{version}"));
    if library.metadata().is_ok_and(|file| file.len() == recorded_size) {
        return Some(library);
    }
    tracing::warn!(
        "onnxruntime-gpu's library has been replaced or removed, so no GPU can be used; \
         `pip install --force-reinstall --no-deps onnxruntime-gpu=={version}` restores it"
    );
    None
}

/// The entries of `folder` whose names have this prefix.
fn entries(folder: &Path, start: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.filter(move |entry| entry.file_name().as_encoded_bytes().starts_with(start.as_bytes()))
        .map(|entry| entry.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPU_BUILD: &str = "for a GPU";

    /// The contents of the library that is chosen among these, by version, when onnxruntime-gpu 1.30.0 is installed.
    fn chosen(libraries: &[(&str, &str)]) -> Option<String> {
        let environment = tempfile::tempdir().unwrap();
        let site_packages = environment.path().join("lib/python3.12/site-packages");
        for folder in ["onnxruntime_gpu-1.30.0.dist-info", "onnxruntime/capi"] {
            fs::create_dir_all(site_packages.join(folder)).unwrap();
        }
        let record = format!("a.py,,\r\nonnxruntime/capi/libonnxruntime.so.1.30.0,sha256=x,{}\r\n", GPU_BUILD.len());
        fs::write(site_packages.join("onnxruntime_gpu-1.30.0.dist-info/RECORD"), record).unwrap();
        for (version, contents) in libraries {
            fs::write(site_packages.join(format!("onnxruntime/capi/libonnxruntime.so.{version}")), contents).unwrap();
        }
        in_site_packages(&site_packages).map(|library| fs::read_to_string(library).unwrap())
    }

    #[test]
    fn the_gpus_library_wins_over_older_and_newer_ones() {
        let libraries = [("1.20.0", "a"), ("1.24.4", "b"), ("1.30.0", GPU_BUILD), ("1.31.0", "c"), ("1.32.0", "d")];
        assert_eq!(chosen(&libraries).unwrap(), GPU_BUILD);
    }

    #[test]
    fn the_cpus_library_serves_when_the_gpus_is_gone() {
        assert_eq!(chosen(&[("1.32.0", "for a CPU only")]).unwrap(), "for a CPU only");
    }
}
