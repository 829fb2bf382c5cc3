//! `seggate._native`: the engine and the command, for the classes in python/seggate, which users call.

// This is not `forbid`, because the expansion of ndarray's `s!` allows it.
#![deny(unsafe_code)]

mod arrays;
mod errors;
mod found;
mod model;
mod runtime;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;
    use std::process::ExitCode;

    use pyo3::prelude::*;
    use seggate_engine::options::SETTINGS;

    #[pymodule_export]
    use super::errors::Error;
    #[pymodule_export]
    use super::found::Found;
    #[pymodule_export]
    use super::model::{Engine, Options, Pending, Results};

    /// The keywords of a model.
    #[pyfunction]
    fn setting_names() -> Vec<String> {
        seggate::embedding::keyword_names()
    }

    /// Those of a model's keywords whose values are paths.
    #[pyfunction]
    fn path_setting_names() -> Vec<String> {
        seggate::embedding::path_keyword_names()
    }

    /// The keywords of a call. A result's methods take the place of `format` and `overlay`.
    #[pyfunction]
    fn option_names() -> Vec<&'static str> {
        SETTINGS.iter().map(|setting| setting.name).filter(|name| !["format", "overlay"].contains(name)).collect()
    }

    /// Names the folder in which the package `onnxruntime` is installed.
    #[pyfunction]
    fn use_site_packages(folder: PathBuf) {
        seggate_engine::backend::use_site_packages(folder);
    }

    /// Runs the `seggate` command, and gives its exit status. The process must have no other thread yet.
    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        let status = py.detach(|| seggate::embedding::run_with(arguments));
        (0..=u8::MAX).find(|&code| ExitCode::from(code) == status).unwrap_or(1)
    }
}
