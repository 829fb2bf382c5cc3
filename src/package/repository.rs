//! One model's folder in a Triton repository. Versions are added, and nothing that is there is lost.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::Context;
use seggate_engine::onnx::Onnx;
use seggate_vision::text::read_text;
use seggate_vision::{COMPACT_CANDIDATES, COMPACT_SCORES};

use super::pbtxt;
use super::update::Configs;
use crate::storage::{Claim, Draft, Location};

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
    fn numbers(&self) -> io::Result<impl Iterator<Item = u64>> {
        let names = fs::read_dir(&self.0)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        Ok(names.filter_map(|name| name.parse::<u32>().ok()).map(u64::from))
    }

    fn latest(&self) -> io::Result<u64> {
        Ok(self.numbers()?.max().unwrap_or(0))
    }

    fn folder(&self, number: u64) -> PathBuf {
        self.0.join(number.to_string())
    }

    /// Whether a compact version can be added with its class scores. All versions share the configuration's list of
    /// outputs, so an earlier one without scores would no longer load, and a `version_policy` may still serve it.
    pub fn allows_scores(&self) -> bool {
        let config = self.config_with_version_policy();
        config.is_none_or(|config| !config.contains(COMPACT_CANDIDATES) || config.contains(COMPACT_SCORES))
    }

    /// Whether a version can be added that batches where its export did not. All versions share `max_batch_size` too.
    pub fn allows_batch_axis(&self) -> bool {
        let batches = |model: Onnx| model.inputs().iter().all(|input| input.shape.first() == Some(&None));
        let latest = self.latest().ok().and_then(|number| self.model(number));
        self.config_with_version_policy().is_none() || latest.is_none_or(batches)
    }

    fn config_with_version_policy(&self) -> Option<String> {
        let config = read_text(&self.0.join(CONFIG)).ok()?;
        let has_policy = pbtxt::fields(&config)?.iter().any(|field| field.name == "version_policy");
        has_policy.then_some(config)
    }

    fn model(&self, number: u64) -> Option<Onnx> {
        Onnx::parse(fs::read(self.folder(number).join(MODEL)).ok()?.into()).ok()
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
    pub fn add(&self, version: &Version) -> anyhow::Result<PathBuf> {
        fs::create_dir_all(&self.0)?;
        let draft = tempfile::tempdir_in(&self.0)?;
        fs::write(draft.path().join(MODEL), &version.model)?;
        fs::write(draft.path().join(OWN_CONFIG), &version.config)?;
        for path in &version.external {
            fs::copy(path, draft.path().join(path.file_name().unwrap_or_default()))?;
        }
        loop {
            let number = self.latest()? + 1;
            // The configuration comes first, or Triton could load the new version with the old one's class names.
            self.configure(version, number)?;
            match fs::rename(draft.path(), self.folder(number)) {
                // Another run has just taken that number.
                Err(cause) if cause.kind() == ErrorKind::DirectoryNotEmpty && self.latest()? >= number => {}
                renamed => return Ok(renamed.map(|()| self.folder(number))?),
            }
        }
    }

    /// Gives each version its own metadata in the configuration, which release 0.1.0 did not.
    pub fn list_all_metadata(&self) -> anyhow::Result<()> {
        let configs = self.configs()?;
        match configs.with_all_metadata() {
            Some(config) if config != configs.current => self.write_config(&config),
            _ => Ok(()),
        }
    }

    fn configure(&self, version: &Version, number: u64) -> anyhow::Result<()> {
        let configs = self.configs()?;
        let update = configs.with_version(number, &version.config, self.has_tensors_of(number - 1, version));
        if let Some(loss) = update.loss {
            let kept = self.0.join(format!("{CONFIG}.before-{number}"));
            fs::copy(self.0.join(CONFIG), &kept)?;
            tracing::warn!("{CONFIG} has edits, and {loss}; yours is kept as {}", kept.display());
        }
        if update.config == configs.current { Ok(()) } else { self.write_config(&update.config) }
    }

    /// Class scores and the batch axis do not count: a model that gains them is still the same model.
    fn has_tensors_of(&self, number: u64, version: &Version) -> bool {
        let tensors = |model: Onnx| -> Vec<_> {
            let all = model.inputs().into_iter().chain(model.outputs());
            all.filter(|tensor| tensor.name != COMPACT_SCORES).map(|tensor| tensor.with_batch(None)).collect()
        };
        self.model(number)
            .is_some_and(|earlier| Some(tensors(earlier)) == Onnx::parse(version.model.clone()).ok().map(tensors))
    }

    fn configs(&self) -> anyhow::Result<Configs> {
        let path = self.0.join(CONFIG);
        let current = if path.try_exists()? { read_text(&path).context(CONFIG)? } else { String::new() };
        let generated = |number| (number, fs::read_to_string(self.folder(number).join(OWN_CONFIG)).ok());
        Ok(Configs { current, generated: self.numbers()?.map(generated).collect() })
    }

    fn write_config(&self, config: &str) -> anyhow::Result<()> {
        Ok(Draft::write_on_disk(&Location::on_disk(self.0.join(CONFIG)), config.as_bytes(), Claim::Unmarked)?)
    }
}
