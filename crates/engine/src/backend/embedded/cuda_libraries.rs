//! The CUDA and cuDNN libraries from NVIDIA's wheels, which lie where the system's loader does not look.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

const PROVIDER: &str = "libonnxruntime_providers_cuda.so";
/// The provider names its dependencies near the start of its file, in the ELF string table.
const PROVIDER_HEAD_BYTES: u64 = 1 << 20;
/// Relative to ONNX Runtime's folder: where pip puts NVIDIA's wheels, and where `scripts/install-onnxruntime` does.
const ROOTS: [&str; 2] = ["../../nvidia", "seggate-cuda"];
/// The start of each library's name, and its folder in the wheels for CUDA 12. A library comes after its dependencies.
const CUDA_LIBRARIES: [(&str, &str); 6] = [
    ("libcudart.so.", "cuda_runtime"),
    ("libcublasLt.so.", "cublas"),
    ("libcublas.so.", "cublas"),
    ("libcurand.so.", "curand"),
    ("libcufft.so.", "cufft"),
    ("libnvrtc.so.", "cuda_nvrtc"),
];

/// The files to load, in order, for the CUDA provider that lies beside this library of ONNX Runtime.
///
/// Only the provider's own version of CUDA is taken, since PyTorch may have brought another. cuDNN finds its other
/// parts by itself.
pub fn needed_by(onnxruntime_library: &Path) -> Vec<PathBuf> {
    let Some(version) = cuda_version(&onnxruntime_library.with_file_name(PROVIDER)) else { return Vec::new() };
    // From CUDA 13 on, the wheels share one folder.
    let shared_folder = format!("cu{version}");
    let cuda = CUDA_LIBRARIES.map(|(name, own_folder)| (name, if version < 13 { own_folder } else { &shared_folder }));
    let find = |(name, folder): (&str, &str)| {
        let folders = ROOTS.map(|root| onnxruntime_library.with_file_name(root).join(folder).join("lib"));
        let mut files = folders.into_iter().flat_map(fs::read_dir).flatten().flatten();
        files.find(|file| file.file_name().to_string_lossy().starts_with(name)).map(|file| file.path())
    };
    cuda.into_iter().chain([("libcudnn.so.", "cudnn")]).filter_map(find).collect()
}

/// The major version of CUDA that the provider is linked with.
fn cuda_version(provider: &Path) -> Option<u32> {
    const NAME: &[u8] = b"libcublas.so.";
    let mut head = Vec::new();
    File::open(provider).ok()?.take(PROVIDER_HEAD_BYTES).read_to_end(&mut head).ok()?;
    let after_name = &head[memchr::memmem::find(&head, NAME)? + NAME.len()..];
    let digits = after_name.split(|byte| !byte.is_ascii_digit()).next()?;
    str::from_utf8(digits).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The libraries of two versions of CUDA, as when PyTorch and onnxruntime-gpu each bring their own.
    const WHEELS: [&str; 8] = [
        "cu13/lib/libcublas.so.13",
        "cu13/lib/libcublasLt.so.13",
        "cu13/lib/libcudart.so.13",
        "cu13/lib/libnvblas.so.13",
        "cublas/lib/libcublas.so.12",
        "cuda_runtime/lib/libcudart.so.12",
        "cudnn/lib/libcudnn.so.9",
        "cudnn/lib/libcudnn_ops.so.9",
    ];
    const FOR_CUDA_13: [&str; 4] = ["libcudart.so.13", "libcublasLt.so.13", "libcublas.so.13", "libcudnn.so.9"];

    /// The names that are found when ONNX Runtime is in `runtime`, and NVIDIA's wheels are in `wheels`.
    fn found(runtime: &str, wheels: &str, provider: Option<&str>) -> Vec<String> {
        let root = tempfile::tempdir().unwrap();
        let (runtime, wheels) = (root.path().join(runtime), root.path().join(wheels));
        fs::create_dir_all(&runtime).unwrap();
        let provider = provider.map(|contents| (runtime.join(PROVIDER), contents));
        for (path, contents) in WHEELS.map(|file| (wheels.join(file), "")).into_iter().chain(provider) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        let files = needed_by(&runtime.join("libonnxruntime.so"));
        files.iter().map(|file| file.file_name().unwrap().display().to_string()).collect()
    }

    #[test]
    fn a_provider_gets_the_libraries_of_its_own_cuda_with_dependencies_first() {
        let in_site_packages = |provider| found("onnxruntime/capi", "nvidia", Some(provider));
        assert_eq!(in_site_packages("\0libcublas.so.13\0"), FOR_CUDA_13);
        assert_eq!(in_site_packages("\0libcublas.so.12\0"), ["libcudart.so.12", "libcublas.so.12", "libcudnn.so.9"]);
    }

    #[test]
    fn the_install_scripts_folder_is_searched() {
        assert_eq!(found("a/b", "a/b/seggate-cuda", Some("\0libcublas.so.13\0")), FOR_CUDA_13);
    }

    #[test]
    fn nothing_is_loaded_without_a_cuda_provider() {
        for provider in [None, Some(""), Some("libcublas.so.")] {
            assert_eq!(found("onnxruntime/capi", "nvidia", provider), [""; 0]);
        }
    }
}
