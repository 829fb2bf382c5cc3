//! One model's folder in a Triton repository. Versions are added, and nothing that is there is lost.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::storage::write_whole;

const MODEL: &str = "model.onnx";
const CONFIG: &str = "config.pbtxt";
/// In each version's folder: the configuration that was written for it, by which later edits are known.
const OWN_CONFIG: &str = "generated.pbtxt";

/// The files of one version.
pub struct Version {
    pub model: bytes::Bytes,
    pub config: String,
    /// Weights that lie beside the model.
    pub external: Vec<PathBuf>,
}

pub struct RepositoryEntry(pub PathBuf);

impl RepositoryEntry {
    fn latest(&self) -> io::Result<u64> {
        let numbers = fs::read_dir(&self.0)?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<u32>().ok());
        Ok(numbers.max().unwrap_or(0).into())
    }

    fn folder(&self, number: u64) -> PathBuf {
        self.0.join(number.to_string())
    }

    /// The latest version's folder, if it has just these files.
    pub fn find(&self, version: &Version) -> Option<PathBuf> {
        let folder = self.folder(self.latest().ok()?);
        let holds = |name: &Path, bytes: &[u8]| fs::read(folder.join(name)).is_ok_and(|held| held == bytes);
        let holds_copy = |path: &PathBuf| {
            fs::read(path).is_ok_and(|bytes| holds(path.file_name().unwrap_or_default().as_ref(), &bytes))
        };
        let is_same = holds(MODEL.as_ref(), &version.model) && holds(OWN_CONFIG.as_ref(), version.config.as_bytes());
        (is_same && self.0.join(CONFIG).is_file() && version.external.iter().all(holds_copy)).then_some(folder)
    }

    /// Returns the new version's folder, which appears whole: Triton may be watching.
    pub fn add(&self, version: &Version) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.0)?;
        let draft = tempfile::tempdir_in(&self.0)?;
        fs::write(draft.path().join(MODEL), &version.model)?;
        fs::write(draft.path().join(OWN_CONFIG), &version.config)?;
        for path in &version.external {
            fs::copy(path, draft.path().join(path.file_name().unwrap_or_default()))?;
        }
        loop {
            let number = self.latest()? + 1;
            match fs::rename(draft.path(), self.folder(number)) {
                // Another run has just taken that number.
                Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty && self.latest()? >= number => {}
                renamed => {
                    return renamed
                        .and_then(|()| self.configure(&version.config, number))
                        .map(|()| self.folder(number));
                }
            }
        }
    }

    fn configure(&self, config: &str, number: u64) -> io::Result<()> {
        let path = self.0.join(CONFIG);
        let last_written = fs::read(self.folder(number - 1).join(OWN_CONFIG)).unwrap_or_default();
        match fs::read(&path) {
            // The tensors and names are as before, so any edits still hold.
            Ok(_) if last_written == config.as_bytes() => return Ok(()),
            Ok(current) if current != last_written && current != config.as_bytes() => {
                let kept = self.0.join(format!("{CONFIG}.before-{number}"));
                fs::write(&kept, current)?;
                tracing::warn!("{CONFIG} is written anew for this model; yours is kept as {}", kept.display());
            }
            Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
            _ => {}
        }
        write_whole(&path, None, |file| file.write_all(config.as_bytes()))
    }
}
