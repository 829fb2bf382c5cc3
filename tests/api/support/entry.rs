//! A model's entry in a repository of its own, to which a test adds versions.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::export::Export;
use super::{Triton, seggate};

pub struct Entry(TempDir);

impl Entry {
    pub const NAME: &str = "m";

    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder for the test's own files.
    pub fn scratch(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.scratch().join("models").join(Self::NAME).join(name)
    }

    pub fn add(&self, export: &Export, flags: &[&str]) -> String {
        self.add_file(&export.save(self.scratch()), flags)
    }

    /// Gives what `seggate package` says on standard error. Standard output must be a version's folder alone.
    #[track_caller]
    pub fn add_file(&self, file: &str, flags: &[&str]) -> String {
        let mut command = seggate(self.scratch());
        command.args(["package", file, "--name", Self::NAME, "--repository", "models"]).args(flags);
        let output = command.output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert!(output.status.success(), "{said}");
        assert!(self.scratch().join(printed.trim_end()).join("model.onnx").is_file(), "{printed}");
        said
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn config(&self) -> String {
        self.read("config.pbtxt")
    }

    pub fn edit(&self, change: impl FnOnce(String) -> String) {
        fs::write(self.path("config.pbtxt"), change(self.config())).unwrap();
    }

    /// The script changes the entry in place, so that it runs on Triton's Python backend.
    pub fn serve(&self) -> Triton {
        Triton::start(&["--repository", self.scratch().join("models").to_str().unwrap(), Self::NAME])
    }
}
